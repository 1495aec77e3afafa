// Package origin parses a git remote's URL into the forge and repository that it refers to.
//
// It does no I/O. A credential in the URL appears in no [Remote] and in no error.
package origin

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// Remote is the web address of a repository.
type Remote struct {
	// Scheme is "http" if the remote's URL has that scheme, and otherwise "https".
	Scheme string
	// Host includes the port only for an http or https URL.
	Host string
	// Repository is the URL's whole path, without ".git".
	Repository string
}

var errNotForgeURL = errors.New(
	"origin is not a forge's address; set its URL to one such as https://host/owner/name or git@host:owner/name")

// webHosts maps the alternative hosts that serve SSH on port 443 to the hosts of their forges.
var webHosts = map[string]string{"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}

// Parse parses address, which is an https, http, ssh or git URL, or has the scp-like form user@host:path.
func Parse(address string) (Remote, error) {
	parsed, err := url.Parse(convertSCPToURL(strings.TrimSpace(address)))
	if err != nil {
		return Remote{}, errNotForgeURL // Do not wrap err, because it contains the URL's credentials.
	}
	remote := Remote{
		Scheme:     parsed.Scheme,
		Host:       strings.ToLower(parsed.Host),
		Repository: strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git"),
	}
	switch parsed.Scheme {
	case "https", "http":
	case "ssh", "git+ssh", "git":
		remote.Scheme = "https"
		remote.Host = strings.TrimSuffix(remote.Host, ":"+parsed.Port())
	default:
		return Remote{}, errNotForgeURL
	}
	if webHost, found := webHosts[remote.Host]; found {
		remote.Host = webHost
	}
	if remote.Host == "" || !strings.Contains(remote.Repository, "/") {
		return Remote{}, errNotForgeURL
	}
	return remote, nil
}

// convertSCPToURL converts host:path to an ssh URL, and returns any other address unchanged. As in git, an address with
// a slash before the colon, or with a drive letter, is a local path.
func convertSCPToURL(address string) string {
	host, path, found := strings.Cut(address, ":")
	if !found || len(host) < 2 || strings.Contains(host, "/") || strings.HasPrefix(path, "//") {
		return address
	}
	return "ssh://" + host + "/" + path
}

// GuessForge infers the forge from the words in r.Host, such as "gitlab" in gitlab.example.com. The leftmost known word
// decides. found is false if the host has no known word.
func (r Remote) GuessForge() (kind forge.Kind, found bool) {
	isSeparator := func(character rune) bool { return strings.ContainsRune(".-:", character) }
	for word := range strings.FieldsFuncSeq(r.Host, isSeparator) {
		switch word {
		case "github", "ghe":
			return forge.GitHub, true
		case "gitlab":
			return forge.GitLab, true
		case "forgejo", "gitea", "codeberg":
			return forge.Forgejo, true
		}
	}
	return "", false
}

// IsGitHubCloud reports whether GitHub hosts the repository, as opposed to a GitHub Enterprise Server.
func (r Remote) IsGitHubCloud() bool {
	return r.Host == "github.com" || strings.HasSuffix(r.Host, ".ghe.com")
}

// GetForgeConfig returns the API URL and the repository's name on a forge of the given kind. A non-empty apiURL
// overrides the default API URL.
func (r Remote) GetForgeConfig(kind forge.Kind, apiURL string) forge.Config {
	segments := strings.Split(r.Repository, "/")
	// The forge may be served under a base path, which precedes owner/name. GitLab's groups can be nested, so on GitLab
	// only apiURL shows where the base path ends.
	basePathLength := len(segments) - 2
	if kind == forge.GitLab {
		basePathLength = countGitLabBaseSegments(segments, apiURL)
	}
	serverURL := strings.Join(append([]string{r.Scheme + "://" + r.Host}, segments[:basePathLength]...), "/")
	config := forge.Config{Repository: strings.Join(segments[basePathLength:], "/")}
	switch {
	case apiURL != "":
		config.APIURL = apiURL
	case kind == forge.GitLab:
		config.APIURL = serverURL + "/api/v4"
	case kind == forge.Forgejo:
		config.APIURL = serverURL + "/api/v1"
	case r.IsGitHubCloud():
		config.APIURL = "https://api." + r.Host
	default:
		config.APIURL = serverURL + "/api/v3"
	}
	return config
}

// countGitLabBaseSegments returns the number of leading items of segments, the parts of a repository's path, that form
// the server's base path. It takes the base path from apiURL, such as "gitlab" in https://host/gitlab/api/v4. It
// returns 0 if segments do not start with that base path.
func countGitLabBaseSegments(segments []string, apiURL string) int {
	urlParts := strings.Split(strings.TrimSuffix(apiURL, "/api/v4"), "/")
	basePath := urlParts[min(3, len(urlParts)):] // The first three are "https:", "" and the host.
	if len(basePath) > len(segments)-2 || !slices.Equal(basePath, segments[:len(basePath)]) {
		return 0
	}
	return len(basePath)
}
