// Package github is the forge client for github.com and GitHub Enterprise Server.
//
// [Client] has the same methods and behaviour as the other forges' clients, and is safe for concurrent use. It depends
// on version 2022-11-28 of the REST API, which is go-github's default: version 2026-03-10 removes merge_commit_sha.
package github

import (
	"context"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

const pageSize = 100

// Client accesses one repository.
type Client struct {
	rest        *gh.Client
	httpClient  *http.Client
	graphQLURL  string
	owner, repo string
	currentUser api.UserCache
}

// New returns a client for config.Repository. It sends no request.
func New(config forge.Config) (*Client, error) {
	httpClient, baseURL, err := api.NewClient(config, describePermission)
	if err != nil {
		return nil, err
	}
	// Disable go-github's rate-limit check. It would fail a request, whereas httpClient waits for the limit to reset.
	rest, err := gh.NewClient(gh.WithHTTPClient(httpClient), gh.WithURLs(&baseURL, nil), gh.WithDisableRateLimitCheck())
	if err != nil {
		return nil, err
	}
	owner, repo, _ := strings.Cut(config.Repository, "/")
	// Enterprise Server serves REST at /api/v3 and GraphQL at /api/graphql.
	graphQLURL := strings.TrimSuffix(baseURL, "/v3") + "/graphql"
	return &Client{rest: rest, httpClient: httpClient, graphQLURL: graphQLURL, owner: owner, repo: repo}, nil
}

// describePermission returns the workflow permission that request requires.
func describePermission(request *http.Request) string {
	level := "write"
	if request.Method == http.MethodGet {
		level = "read"
	}
	_, path, _ := strings.Cut(request.URL.Path, "/repos/")
	segments := strings.Split(path, "/")
	// The first two segments are the repository's owner and name.
	for _, segment := range segments[min(2, len(segments)):] {
		switch segment {
		case "actions", "statuses":
			return segment + ": " + level
		case "issues":
			return "issues: " + level + ", or pull-requests: " + level + " for a pull request"
		case "pulls":
			if request.Method == http.MethodPost {
				return "pull-requests: write, and the repository must allow GitHub Actions to create pull requests"
			}
			return "pull-requests: " + level
		}
	}
	return "contents: read"
}

// queryRepository adds $owner and $name to variables, runs the GraphQL query, and decodes its data into result.
func (c *Client) queryRepository(ctx context.Context, query string, variables api.Variables, result any) error {
	variables["owner"], variables["name"] = c.owner, c.repo
	return api.QueryGraphQL(ctx, c.httpClient, c.graphQLURL, query, variables, result)
}

// listAllPages calls fetchPage for each page of a list, and returns all the items. fetchPage wraps a list method of
// go-github. resourceName names the list in errors.
func listAllPages[T any](resourceName string, fetchPage func(gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	return api.ListAllPages(resourceName, func(page int) ([]T, bool, error) {
		items, response, err := fetchPage(gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, false, err
		}
		return items, strings.Contains(response.Header.Get("Link"), `rel="next"`), nil
	})
}
