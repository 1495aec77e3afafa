package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
)

// GetBranch returns the settings of the branch with the given name.
func (c *Client) GetBranch(ctx context.Context, name string) (forge.Branch, error) {
	// Build the request here, because go-github's GetBranch calls the transport directly and so bypasses the HTTP
	// client's redirect policy.
	path := fmt.Sprintf("repos/%s/%s/branches/%s", c.owner, c.repo, url.PathEscape(name))
	request, err := c.rest.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return forge.Branch{}, err
	}
	var branch gh.Branch
	_, err = c.rest.Do(request, &branch)
	return forge.Branch{Protected: branch.GetProtected()}, err
}
