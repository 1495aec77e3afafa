package forgejo

import (
	"context"
	"errors"
	"slices"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
)

// actionsUserID is the ID of the virtual account that every job's token belongs to.
const actionsUserID = -2

var writeAccessModes = []gitea.AccessMode{gitea.AccessModeWrite, gitea.AccessModeAdmin, gitea.AccessModeOwner}

// GetCurrentUser returns the token's account.
func (c *Client) GetCurrentUser(ctx context.Context) (forge.User, error) {
	return c.currentUser.GetUser(func() (forge.User, error) {
		user, _, err := c.newSDK(ctx).GetMyUserInfo()
		return convertUser(user), err
	})
}

// CanWrite reports whether user can push to the repository. Only an admin's token can query another user's permission;
// with any other token, the error is [forge.ErrForbidden].
func (c *Client) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	if user.Login == "" || user.ID < 0 {
		return false, nil
	}
	access, _, err := c.newSDK(ctx).CollaboratorPermission(c.owner, c.repo, user.Login)
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	if access == nil {
		return false, err
	}
	// Compare the account IDs if user has one, because after a rename user.Login can belong to another account.
	isSameAccount := user.ID == 0 || user.ID == convertUser(access.User).ID
	return isSameAccount && slices.Contains(writeAccessModes, access.Permission), nil
}

func convertUser(user *gitea.User) forge.User {
	if user == nil {
		return forge.User{}
	}
	return forge.User{ID: user.ID, Login: user.UserName, Bot: user.ID == actionsUserID}
}
