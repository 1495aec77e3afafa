// Package gitlab is the forge client for GitLab.com and self-managed GitLab.
//
// [Client] has the same methods and behaviour as the other forges' clients, and is safe for concurrent use. It requires
// a personal, project or group access token, because CI_JOB_TOKEN cannot write notes.
package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

const pageSize = 100

// Client accesses one project.
type Client struct {
	rest        *gl.Client
	httpClient  *http.Client
	serverURL   string
	project     string
	currentUser api.UserCache
}

// New returns a client for the project config.Repository. It sends no request.
func New(config forge.Config) (*Client, error) {
	httpClient, baseURL, err := api.NewClient(config, describePermission)
	if err != nil {
		return nil, err
	}
	// httpClient already adds the token, retries requests and waits for rate limits. The library's own retries are
	// disabled, because they would repeat a POST.
	rest, err := gl.NewAuthSourceClient(gl.Unauthenticated{},
		gl.WithBaseURL(baseURL), gl.WithHTTPClient(httpClient), gl.WithoutRetries(), gl.WithCustomLimiter(noLimiter{}))
	if err != nil {
		return nil, err
	}
	serverURL := strings.TrimSuffix(baseURL, "/api/v4")
	return &Client{rest: rest, httpClient: httpClient, serverURL: serverURL, project: config.Repository}, nil
}

// describePermission returns the token scope and the role that a request requires. They are the same for all requests.
func describePermission(*http.Request) string {
	return "the api scope and the Developer role (Maintainer for pipelines and statuses on a protected branch)"
}

// noLimiter is a [gl.RateLimiter] that never delays a request.
type noLimiter struct{}

func (noLimiter) Wait(context.Context) error { return nil }

// queryProject adds $project to variables, runs the GraphQL query, and decodes its data into result.
func (c *Client) queryProject(ctx context.Context, query string, variables api.Variables, result any) error {
	variables["project"] = c.project
	return api.QueryGraphQL(ctx, c.httpClient, c.serverURL+"/api/graphql", query, variables, result)
}

// getJSON requests the resource at path, which is relative to the project, with the query parameters, and decodes it
// into result. Callers use it for parameters and fields that the GitLab library lacks.
func (c *Client) getJSON(ctx context.Context, path string, parameters, result any) (*gl.Response, error) {
	path = "projects/" + gl.PathEscape(c.project) + "/" + path
	request, err := c.rest.NewRequest(http.MethodGet, path, parameters, []gl.RequestOptionFunc{gl.WithContext(ctx)})
	if err != nil {
		return nil, err
	}
	return c.rest.Do(request, result)
}

// listJSON returns the items of all pages of the list at path, which is relative to the project. Callers use it where
// the GitLab library's method has no pagination. resourceName names the list in errors.
func (c *Client) listJSON[T any](ctx context.Context, resourceName, path string) ([]T, error) {
	return listAllPages(resourceName, func(page gl.ListOptions) ([]T, *gl.Response, error) {
		var items []T
		response, err := c.getJSON(ctx, path, &page, &items)
		return items, response, err
	})
}

// listAllPages calls fetchPage for each page of a list, and returns all the items. fetchPage wraps a list method of the
// GitLab library. resourceName names the list in errors.
func listAllPages[T any](resourceName string, fetchPage func(gl.ListOptions) ([]T, *gl.Response, error)) ([]T, error) {
	return api.ListAllPages(resourceName, func(page int) ([]T, bool, error) {
		items, response, err := fetchPage(gl.ListOptions{Page: int64(page), PerPage: pageSize})
		if err != nil {
			return nil, false, err
		}
		return items, response.NextPage != 0, nil
	})
}

// getThreadURL returns the URL of thread's web page.
func (c *Client) getThreadURL(thread forge.Thread) string {
	collection := "issues"
	if thread.PullRequest {
		collection = "merge_requests"
	}
	return fmt.Sprintf("%s/%s/-/%s/%d", c.serverURL, c.project, collection, thread.Number)
}

// convertTime returns the value of timestamp, or the zero time if timestamp is nil.
func convertTime(timestamp *time.Time) time.Time {
	if timestamp == nil {
		return time.Time{}
	}
	return *timestamp
}
