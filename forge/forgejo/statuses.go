package forgejo

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// SetStatus adds status to commit.
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	return api.SetStatus(ctx, c, commit, status, func(status forge.Status) error {
		_, _, err := c.newSDK(ctx).CreateStatus(c.owner, c.repo, commit, gitea.CreateStatusOption{
			Context:     status.Context,
			State:       gitea.StatusState(status.State),
			Description: status.Description,
			TargetURL:   status.URL,
		})
		return err
	})
}

// ListStatuses returns the statuses of commit whose context is name, oldest first.
func (c *Client) ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error) {
	statuses, err := c.listAllStatuses(ctx, commit)
	statuses = slices.DeleteFunc(statuses, func(status *gitea.Status) bool { return status.Context != name })
	return api.MapSlice(statuses, func(status *gitea.Status) forge.Status {
		return forge.Status{
			Context:     status.Context,
			State:       api.ParseStatusState(string(status.State)),
			Description: status.Description,
			URL:         status.TargetURL,
			CreatedAt:   status.Created,
		}
	}), err
}

// GetLatestChecks returns the newest status on commit for each status name, keyed by that name. Forgejo also reports
// each job as a status.
func (c *Client) GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error) {
	statuses, err := c.listAllStatuses(ctx, commit)
	history := api.MapSlice(statuses, func(status *gitea.Status) forge.Status {
		state := api.ParseCheckState(string(status.State))
		return forge.Status{Context: status.Context, State: state, CreatedAt: status.Created}
	})
	return api.SelectLatestStatuses(history), err
}

// listAllStatuses returns all statuses of commit, whatever their context (the status name), oldest first.
func (c *Client) listAllStatuses(ctx context.Context, commit string) ([]*gitea.Status, error) {
	statuses, err := listAllPages("statuses", func(page gitea.ListOptions) ([]*gitea.Status, *gitea.Response, error) {
		// Sort by index. The default sort key is a time in whole seconds, and if two statuses have the same time,
		// pagination can skip one of them.
		path := fmt.Sprintf("commits/%s/statuses?sort=highestindex&page=%d&limit=%d",
			url.PathEscape(commit), page.Page, page.PageSize)
		var items []*gitea.Status
		response, err := c.getJSON(ctx, path, &items)
		return items, response, err
	})
	slices.SortFunc(statuses, func(left, right *gitea.Status) int { return cmp.Compare(left.ID, right.ID) })
	return statuses, err
}
