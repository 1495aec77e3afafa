package forgejo

import (
	"context"

	"github.com/sluice-ci/sluice/forge"
)

// GetBranch returns the settings of the branch with the given name.
func (c *Client) GetBranch(ctx context.Context, name string) (forge.Branch, error) {
	branch, _, err := c.newSDK(ctx).GetRepoBranch(c.owner, c.repo, name)
	if err != nil {
		return forge.Branch{}, err
	}
	return forge.Branch{Protected: branch.Protected}, nil
}
