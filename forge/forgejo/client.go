// Package forgejo is the forge client for Forgejo and Gitea.
//
// [Client] has the same methods and behaviour as the other forges' clients, and is safe for concurrent use.
package forgejo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

const pageSize = 50

// Client accesses one repository.
type Client struct {
	httpClient  *http.Client
	serverURL   string
	owner, repo string
	currentUser api.UserCache
}

// New returns a client for config.Repository. It sends no request.
func New(config forge.Config) (*Client, error) {
	httpClient, baseURL, err := api.NewClient(config, describePermission)
	if err != nil {
		return nil, err
	}
	owner, repo, _ := strings.Cut(config.Repository, "/")
	serverURL := strings.TrimSuffix(baseURL, "/api/v1")
	return &Client{httpClient: httpClient, serverURL: serverURL, owner: owner, repo: repo}, nil
}

// describePermission returns the access level and token scopes that request requires.
func describePermission(request *http.Request) string {
	if strings.HasSuffix(request.URL.Path, "/permission") {
		return "admin rights on the repository"
	}
	if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "/pulls") {
		return "write access and the scope write:repository; " +
			"in a private repository, set SLUICE_TOKEN to an account's token, not the job's"
	}
	return "write access to the repository, and the scopes read:user, write:issue and write:repository"
}

// newSDK returns a Gitea SDK client that uses ctx. The SDK stores the context in its client, so each API call needs a
// new client.
func (c *Client) newSDK(ctx context.Context) *gitea.Client {
	// Ignore the error, because none of these options can fail. Pass an empty version to disable the version check,
	// which misreads Forgejo's versions.
	client, _ := gitea.NewClient(c.serverURL,
		gitea.SetHTTPClient(c.httpClient), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return client
}

// getEndpointURL returns the API URL of path, which is relative to the repository.
func (c *Client) getEndpointURL(path string) string {
	return fmt.Sprintf("%s/api/v1/repos/%s/%s/%s", c.serverURL, url.PathEscape(c.owner), url.PathEscape(c.repo), path)
}

// getJSON requests the resource at path, which is relative to the repository, and decodes it into result. Callers use
// it for query parameters and fields that the SDK lacks. In the returned response, only Header is set.
func (c *Client) getJSON(ctx context.Context, path string, result any) (*gitea.Response, error) {
	header, err := api.GetJSON(ctx, c.httpClient, c.getEndpointURL(path), result)
	return &gitea.Response{Response: &http.Response{Header: header}}, err
}

// listAllPages calls fetchPage for each page of a list, and returns all the items. fetchPage wraps a list method of the
// SDK. resourceName names the list in errors.
//
// It detects the last page from X-Total-Count, because some lists have no Link header. A page with fewer than pageSize
// items need not be the last: the server's maximum page size may be smaller, and the server omits other users' pending
// reviews.
func listAllPages[T any](
	resourceName string, fetchPage func(gitea.ListOptions) ([]T, *gitea.Response, error),
) ([]T, error) {
	receivedCount := 0
	return api.ListAllPages(resourceName, func(page int) ([]T, bool, error) {
		items, response, err := fetchPage(gitea.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, false, err
		}
		receivedCount += len(items)
		hasNext := len(items) > 0
		if totalCount, err := strconv.Atoi(response.Header.Get("X-Total-Count")); err == nil {
			hasNext = page*pageSize < totalCount || (len(items) > 0 && receivedCount < totalCount)
		}
		return items, hasNext, nil
	})
}
