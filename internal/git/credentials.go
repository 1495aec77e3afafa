package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/origin"
)

// tokenUser is the user name that is sent with a token. Its value is arbitrary, because GitHub, GitLab and Forgejo all
// accept a token as the password of any user.
const tokenUser = "x-access-token"

// credentialHelper is a git credential helper that prints the user name and password from two environment variables.
// Their names do not contain "GIT_", because git-lfs copies such variables to its error logs in the git directory.
const credentialHelper = `!f() { test "$1" != get || ` +
	`printf 'username=%s\npassword=%s\n' "$SLUICE_ORIGIN_USER" "$SLUICE_ORIGIN_PASSWORD"; }; f`

// configEntry is one setting that git receives through its environment.
type configEntry struct{ key, value string }

// formatConfigEnv returns the GIT_CONFIG_* environment variables that pass entries to git. The entries are numbered
// after any that Sluice's own environment already sets, so those stay in effect.
func formatConfigEnv(entries ...configEntry) []string {
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	var env []string
	for _, entry := range entries {
		env = append(env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, entry.key),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, entry.value))
		count++
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
}

// parseHTTPURL parses address. It returns nil unless address is a valid HTTP or HTTPS URL.
func parseHTTPURL(address string) *url.URL {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil
	}
	return parsed
}

// Authenticate makes the later git commands of r send token with their requests to the host of originURL, and to no
// other host. It does nothing unless originURL is an HTTP or HTTPS URL.
func (r *Repo) Authenticate(originURL, token string) {
	address := parseHTTPURL(originURL)
	if address == nil {
		return
	}
	key := fmt.Sprintf("http.%s://%s/.extraheader", address.Scheme, address.Host)
	header := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(tokenUser+":"+token))
	// Set key to an empty value first. That removes any header that the checkout step configured, because GitHub
	// rejects a request with two Authorization headers.
	r.env = append(r.env, formatConfigEnv(configEntry{key, ""}, configEntry{key, header})...)
	r.env = append(r.env, disablePrompts)
	r.token = token
}

// downloader runs the git commands that download submodules and LFS objects, whose URLs come from the repository's
// content. It offers origin's credentials through a credential helper for origin's scheme, host and port. Unlike an
// extra header, a helper's credentials are not sent after a redirect to another host.
type downloader struct {
	originURL string
	// environments has one environment for each credential, in the order to try them.
	environments [][]string
}

// newDownloader returns a downloader that tries, in order, the token of [Repo.Authenticate], the credentials in
// origin's URL, and the user's own git configuration. A repository from [Repo.OpenExport] uses the downloader of the
// repository that it was exported from.
func (r *Repo) newDownloader(ctx context.Context) downloader {
	if r.inheritedDownloader != nil {
		return *r.inheritedDownloader
	}
	originURL := r.GetOriginURL(ctx)
	var environments [][]string
	if address := parseHTTPURL(originURL); address != nil {
		if r.token != "" {
			environments = append(environments, formatCredentialEnv(address, tokenUser, r.token))
		}
		// Also try the credentials in the URL, because GitLab puts its job token there, and that token can read
		// projects that the forge token cannot.
		if address.User != nil {
			password, _ := address.User.Password()
			environments = append(environments, formatCredentialEnv(address, address.User.Username(), password))
		}
	}
	// The last attempt has only the user's own configuration, such as an SSH key or a credential helper.
	var userEnv []string
	if r.Disposable {
		userEnv = []string{disablePrompts}
	}
	return downloader{originURL: originURL, environments: append(environments, userEnv)}
}

// formatCredentialEnv returns the environment variables that make git authenticate to the host of address with user and
// password. They also rewrite the SSH addresses of that host to the scheme of address.
func formatCredentialEnv(address *url.URL, user, password string) []string {
	baseURL := address.Scheme + "://" + address.Host
	env := formatConfigEnv(
		// Disable the user's credential helpers with an empty value, because they would store the password.
		configEntry{"credential." + baseURL + ".helper", ""},
		configEntry{"credential." + baseURL + ".helper", credentialHelper},
		// Rewrite SSH addresses to baseURL, because .gitmodules often has them, and a CI job has no SSH key.
		configEntry{"url." + baseURL + "/.insteadOf", "git@" + address.Hostname() + ":"},
		configEntry{"url." + baseURL + "/.insteadOf", "ssh://git@" + address.Hostname() + "/"},
	)
	return append(env, "SLUICE_ORIGIN_USER="+user, "SLUICE_ORIGIN_PASSWORD="+password, disablePrompts)
}

// runCommand runs git with args in dir, and returns its standard output. env is added to git's environment. It tries
// each credential in turn until the command succeeds. If all attempts fail, it returns the error of the first one.
func (d downloader) runCommand(
	ctx context.Context, dir, stdin string, env []string, args ...string,
) ([]byte, error) {
	var firstErr error
	for _, credentialEnv := range d.environments {
		repo := (&Repo{Dir: dir, env: credentialEnv}).withEnv(env...)
		output, err := repo.runCommand(ctx, strings.NewReader(stdin), args...)
		if err == nil {
			return output, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if gitErr, ok := errors.AsType[*Error](firstErr); ok {
		gitErr.Stderr = origin.RedactText(gitErr.Stderr, d.originURL)
	}
	return nil, firstErr
}
