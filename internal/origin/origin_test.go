package origin

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

func expectForgeConfig(t *testing.T, address, apiURLOverride string, expectedKind forge.Kind, expected forge.Config) {
	t.Helper()
	remote, err := Parse(address)
	if err != nil {
		t.Errorf("Parse(%q): %v", address, err)
		return
	}
	if kind, _ := remote.GuessForge(); kind != expectedKind {
		t.Errorf("%q is on %q, expected %q", address, kind, expectedKind)
	}
	if actual := remote.GetForgeConfig(expectedKind, apiURLOverride); actual != expected {
		t.Errorf("%q has the configuration %+v, expected %+v", address, actual, expected)
	}
}

func TestGetForgeConfigDerivesTheAPIURL(t *testing.T) {
	for kind, apiURLs := range map[forge.Kind]map[string]string{
		forge.GitHub: {
			"https://github.com/acme/infra.git":             "https://api.github.com",
			"https://bot:secret@GitHub.com/acme/infra/\r\n": "https://api.github.com",
			"git@github.com:acme/infra.git":                 "https://api.github.com",
			"ssh://git@ssh.github.com:443/acme/infra":       "https://api.github.com",
			"acme@acme.ghe.com:acme/infra.git":              "https://api.acme.ghe.com",
			"https://github.example.com:8443/acme/infra":    "https://github.example.com:8443/api/v3",
		},
		forge.GitLab: {"ssh://git@gitlab-eu.example.com:2222/acme/infra.git": "https://gitlab-eu.example.com/api/v4"},
		forge.Forgejo: {
			"git@codeberg.org:/acme/infra.git":      "https://codeberg.org/api/v1",
			"http://gitea:3000/code/acme/infra.git": "http://gitea:3000/code/api/v1",
		},
	} {
		for address, apiURL := range apiURLs {
			expectForgeConfig(t, address, "", kind, forge.Config{APIURL: apiURL, Repository: "acme/infra"})
		}
	}
}

func TestGetForgeConfigSeparatesGitLabGroupsFromTheBasePath(t *testing.T) {
	expectForgeConfig(t, "gitlab.com:acme/cloud/infra.git", "", forge.GitLab,
		forge.Config{APIURL: "https://gitlab.com/api/v4", Repository: "acme/cloud/infra"})
	const apiURL = "https://gitlab.example.com/code/api/v4"
	for address, repository := range map[string]string{
		"https://gitlab.example.com/code/acme/infra": "acme/infra",
		"git@gitlab.example.com:acme/cloud/infra":    "acme/cloud/infra",
	} {
		expectForgeConfig(t, address, apiURL, forge.GitLab, forge.Config{APIURL: apiURL, Repository: repository})
	}
}

func TestGuessForgeFindsNoneForAnUnknownHost(t *testing.T) {
	if kind, found := (Remote{Host: "git.example.com"}).GuessForge(); found {
		t.Errorf("the forge is %q, expected none", kind)
	}
}

func TestParseRejectsAddressesWithoutAForge(t *testing.T) {
	for _, address := range []string{
		"", "/srv/git/infra.git", "../a:b/c", `C:\git\infra`, "C:/git/infra", "file:///srv/git/infra",
		"https://github.com/infra", "https:///acme/infra", "https://bot:secret@host:port/acme/infra",
	} {
		if remote, err := Parse(address); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("Parse(%q) = %+v, %v; expected an error without the password", address, remote, err)
		}
	}
}
