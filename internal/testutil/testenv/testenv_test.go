package testenv

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func assertContains(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q is not in:\n%s", substring, text)
		}
	}
}

func TestCheckout(t *testing.T) {
	t.Parallel()
	checkout := NewCheckout(t, map[string]string{"a/main.tf": "one"})
	checkout.WriteFiles(map[string]string{"a/main.tf": "two"})
	commit := checkout.Commit("Change it")
	checkout.Push()
	if actual := checkout.Clone("--depth=1").RunGit("log", "--format=%H"); actual != commit {
		t.Errorf("a shallow clone has %q, expected only %s", actual, commit)
	}
}

func TestGitea(t *testing.T) {
	t.Parallel()
	gitea := StartGitea(t)
	author, reader := gitea.CreateUser("author"), gitea.CreateUser("reader")
	gitea.CallAPI(author, http.MethodPost, "/user/repos", map[string]any{"name": "infra", "private": true}, nil)
	checkout := NewCheckoutWithOrigin(t, gitea.GetCloneURL(author, "author/infra"), map[string]string{"main.tf": ""})
	assertContains(t, checkout.RunGit("ls-remote", "origin", "main"), checkout.RunGit("rev-parse", "HEAD"))
	status, _ := gitea.SendRequest(reader, http.MethodGet, "/repos/author/infra", nil)
	if status != http.StatusNotFound {
		t.Errorf("another user gets %d for a private repository", status)
	}
	if author.Login != "author" || author.ID == reader.ID {
		t.Errorf("the accounts are %+v and %+v", author, reader)
	}
}

func TestEnginesStoreStateInS3(t *testing.T) {
	t.Parallel()
	for engine, startStore := range map[string]func(testing.TB) *S3{"tofu": StartMinIO, "terraform": StartMoto} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			RequireProvider(t, "random")
			store := startStore(t)
			dir, env := t.TempDir(), NewEngineEnv(t)
			store.CreateBucket("state")
			backend := store.FormatBackendBlock("state", "app.tfstate")
			writeFile(t, filepath.Join(dir, "main.tf"), backend+`resource "random_pet" "name" {}`)
			RunTool(t, dir, env, engine, "init")
			RunTool(t, dir, env, engine, "apply", "-auto-approve")
			_, state := store.SendRequest(http.MethodGet, "/state/app.tfstate", nil)
			assertContains(t, string(state), "random_pet")
		})
	}
}

func TestAWSProviderReachesMoto(t *testing.T) {
	t.Parallel()
	moto, dir, env := StartMoto(t), t.TempDir(), NewEngineEnv(t)
	writeFile(t, filepath.Join(dir, "main.tf"), moto.FormatProviderBlock()+`data "aws_caller_identity" "self" {}
output "account" { value = data.aws_caller_identity.self.account_id }`)
	RunTool(t, dir, env, "tofu", "init")
	assertContains(t, RunTool(t, dir, env, "tofu", "plan", "-no-color"), `account = "123456789012"`)
}
