package testenv

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	giteaAdmin    = "operator"
	giteaPassword = "password-for-tests"
	giteaConfig   = `WORK_PATH = %s
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
DEFAULT_ACTIONS_URL = self
[log]
LEVEL = Warn
`
)

// GiteaServer is a real Gitea. It has no runner, so workflows stay queued.
type GiteaServer struct {
	// URL has no trailing slash. APIURL is URL followed by /api/v1.
	URL, APIURL string
	// Admin is the site administrator.
	Admin Account

	t testing.TB
}

// Account is a Gitea user, with a token that has every scope.
type Account struct {
	ID           int64
	Login, Token string
}

// StartGitea starts an empty Gitea.
func StartGitea(t testing.TB) *GiteaServer {
	t.Helper()
	program := RequireTool(t, "gitea")
	dir := createServerDir(t)
	baseURL := &url.URL{Scheme: "http", Host: findFreeAddress(t)}
	server := &GiteaServer{URL: baseURL.String(), APIURL: baseURL.String() + "/api/v1", t: t}
	configFile := filepath.Join(dir, "app.ini")
	writeFile(t, configFile, fmt.Sprintf(giteaConfig, dir, baseURL.Hostname(), baseURL.Port(), server.URL))
	newCommand := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--config", configFile}, args...)...)
		cmd.Dir = dir
		cmd.Env = append([]string{"PATH=" + getSearchPath(), "HOME=" + dir, "USER=nobody"}, lazyGCEnv...)
		cmd.SysProcAttr = newUnprivilegedAttributes() // Gitea refuses to run as root.
		return cmd
	}
	startServer(t, newCommand("web"), server.URL+"/api/healthz")
	output, err := newCommand("admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", giteaAdmin, "--password", giteaPassword, "--email", giteaAdmin+"@example.invalid",
	).CombinedOutput()
	if err != nil {
		t.Fatalf("creating Gitea's administrator: %v\n%s", err, output)
	}
	server.Admin = server.createToken(giteaAdmin)
	return server
}

// CreateUser creates an account without administrator rights, whose email address is LOGIN@example.invalid.
func (g *GiteaServer) CreateUser(login string) Account {
	g.t.Helper()
	g.CallAPI(g.Admin, http.MethodPost, "/admin/users", map[string]any{
		"username": login, "email": login + "@example.invalid",
		"password": giteaPassword, "must_change_password": false,
	}, nil)
	return g.createToken(login)
}

// createToken returns the account of the user login, with a new token.
func (g *GiteaServer) createToken(login string) Account {
	g.t.Helper()
	body := map[string]any{"name": "tests", "scopes": []string{"all"}}
	request := g.newRequest(http.MethodPost, "/users/"+login+"/tokens", body)
	request.SetBasicAuth(login, giteaPassword) // This endpoint does not accept a token.
	var token struct{ SHA1 string }
	g.requireSuccess(request, &token)
	account := Account{Token: token.SHA1}
	g.CallAPI(account, http.MethodGet, "/user", nil, &account)
	return account
}

// GetCloneURL returns the URL of repository, which is owner/name, with the token of account in it.
func (g *GiteaServer) GetCloneURL(account Account, repository string) string {
	g.t.Helper()
	address, err := url.Parse(g.URL + "/" + repository + ".git")
	requireNoError(g.t, err)
	address.User = url.UserPassword(account.Login, account.Token)
	return address.String()
}

// CallAPI sends body as JSON to a path below /api/v1, and decodes the response into result. Either may be nil.
// It fails the test unless the status is 2xx.
func (g *GiteaServer) CallAPI(account Account, method, path string, body, result any) {
	g.t.Helper()
	g.requireSuccess(account.authorizeRequest(g.newRequest(method, path, body)), result)
}

// SendRequest sends body as JSON to a path below /api/v1, and returns the response's status and body. Unlike
// [GiteaServer.CallAPI], it does not fail the test on an error status.
func (g *GiteaServer) SendRequest(account Account, method, path string, body any) (status int, response []byte) {
	g.t.Helper()
	return sendRequest(g.t, account.authorizeRequest(g.newRequest(method, path, body)))
}

func (a Account) authorizeRequest(request *http.Request) *http.Request {
	request.Header.Set("Authorization", "token "+a.Token)
	return request
}

func (g *GiteaServer) newRequest(method, path string, body any) *http.Request {
	g.t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		requireNoError(g.t, json.NewEncoder(&encoded).Encode(body))
	}
	request, err := http.NewRequest(method, g.APIURL+path, &encoded)
	requireNoError(g.t, err)
	request.Header.Set("Content-Type", "application/json")
	return request
}

// requireSuccess sends request, and decodes the response into result unless that is nil.
func (g *GiteaServer) requireSuccess(request *http.Request, result any) {
	g.t.Helper()
	status, response := sendRequest(g.t, request)
	if status/100 != 2 {
		g.t.Fatalf("%s %s: %d %s", request.Method, request.URL.Path, status, response)
	}
	if result != nil {
		requireNoError(g.t, json.Unmarshal(response, result))
	}
}
