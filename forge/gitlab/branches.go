package gitlab

import (
	"context"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
)

// GetBranch returns the settings of the branch with the given name.
func (c *Client) GetBranch(ctx context.Context, name string) (forge.Branch, error) {
	branch, _, err := c.rest.Branches.GetBranch(c.project, name, gl.WithContext(ctx))
	if err != nil {
		return forge.Branch{}, err
	}
	return forge.Branch{Protected: branch.Protected}, nil
}
