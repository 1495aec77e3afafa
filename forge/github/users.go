package github

import (
	"context"
	"errors"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// GetCurrentUser returns the token's account. It uses GraphQL, because the REST endpoint rejects a job's token.
func (c *Client) GetCurrentUser(ctx context.Context) (forge.User, error) {
	return c.currentUser.GetUser(func() (forge.User, error) {
		var data struct{ Viewer actorNode }
		err := api.QueryGraphQL(ctx, c.httpClient, c.graphQLURL, `query { viewer { login databaseId } }`, nil, &data)
		return convertActor(data.Viewer), err
	})
}

// CanWrite reports whether user can push to the repository.
func (c *Client) CanWrite(ctx context.Context, user forge.User) (bool, error) {
	if user.Login == "" {
		return false, nil
	}
	level, _, err := c.rest.Repositories.GetPermissionLevel(ctx, c.owner, c.repo, url.PathEscape(user.Login))
	if errors.Is(err, forge.ErrNotFound) {
		return false, nil
	}
	// Compare the account IDs if user has one, because after a rename user.Login can belong to another account.
	isSameAccount := user.ID == 0 || user.ID == level.GetUser().GetID()
	return isSameAccount && (level.GetPermission() == "write" || level.GetPermission() == "admin"), err
}

func convertUser(user *gh.User) forge.User {
	return forge.User{ID: user.GetID(), Login: user.GetLogin(), Bot: user.GetType() == "Bot"}
}

// actorNode is an account in a GraphQL response.
type actorNode struct {
	Type       string `json:"__typename"`
	Login      string
	DatabaseID int64
}

// convertActor converts a GraphQL account to a [forge.User]. It appends "[bot]" to a bot's login, as the REST API does.
// GraphQL includes that suffix only for the viewer, which is the token's own account.
func convertActor(actor actorNode) forge.User {
	login, hasBotSuffix := strings.CutSuffix(actor.Login, "[bot]")
	isBot := hasBotSuffix || actor.Type == "Bot"
	if isBot {
		login += "[bot]"
	}
	return forge.User{ID: actor.DatabaseID, Login: login, Bot: isBot}
}
