package gitlab

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
)

// GetCurrentUser returns the token's account.
func (c *Client) GetCurrentUser(ctx context.Context) (forge.User, error) {
	return c.currentUser.GetUser(func() (forge.User, error) {
		user, _, err := c.rest.Users.CurrentUser(gl.WithContext(ctx))
		if err != nil {
			return forge.User{}, err
		}
		return newUser(user.ID, user.Username), nil
	})
}

// CanWrite reports whether user is an active member with at least the Developer role, directly or through a group.
func (c *Client) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	if user.ID == 0 {
		ids, err := c.findUserIDs(ctx, []string{user.Login})
		if len(ids) == 0 {
			return false, err
		}
		user.ID = ids[0]
	}
	member, _, err := c.rest.ProjectMembers.GetInheritedProjectMember(c.project, user.ID, gl.WithContext(ctx))
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return member.State == "active" && member.AccessLevel >= gl.DeveloperPermissions, nil
}

// findUserIDs returns the account ID of each of logins. It skips a login that has no account.
func (c *Client) findUserIDs(ctx context.Context, logins []string) ([]int64, error) {
	var ids []int64
	for _, login := range logins {
		users, _, err := c.rest.Users.ListUsers(&gl.ListUsersOptions{Username: &login}, gl.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if len(users) == 1 && strings.EqualFold(users[0].Username, login) {
			ids = append(ids, users[0].ID)
		}
	}
	return ids, nil
}

// botLoginPattern matches the logins that GitLab generates for access tokens and service accounts. Notes and approvals
// have no field that marks a bot.
var botLoginPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((project|group)_\d+_bot|service_account_)`)
})

func newUser(id int64, login string) forge.User {
	return forge.User{ID: id, Login: login, Bot: botLoginPattern().MatchString(login)}
}

func convertUser(user *gl.BasicUser) forge.User {
	if user == nil {
		return forge.User{}
	}
	return newUser(user.ID, user.Username)
}
