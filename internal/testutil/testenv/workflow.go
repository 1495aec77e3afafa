package testenv

import (
	"cmp"
	"embed"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

//go:embed fakes
var fakeActions embed.FS

// newFakeActionEnv returns the variables that the actions in fakes/ read.
func newFakeActionEnv(t testing.TB, checkout *Checkout, workflow Workflow, artifactsDir string) []string {
	t.Helper()
	origin := checkout.Origin
	if workflow.ServerURL != "" {
		origin = workflow.ServerURL + "/" + workflow.Repository
	}
	buildCache, moduleCache, _ := strings.Cut(RunTool(t, "", initialEnv, "go", "env", "GOCACHE", "GOMODCACHE"), "\n")
	return []string{
		"FAKE_ACTION_ORIGIN=" + origin,
		"FAKE_ACTION_ARTIFACTS=" + artifactsDir,
		"FAKE_ACTION_GO=GOCACHE=" + buildCache + "\nGOMODCACHE=" + moduleCache,
		"FAKE_ACTION_AWS=AWS_ACCESS_KEY_ID=" + AccessKey + "\nAWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
}

// adaptedWorkflow is a workflow that act can run on the host.
type adaptedWorkflow struct {
	source string
	// platforms and actionDirs are the values of act's --platform and --local-repository flags.
	platforms, actionDirs map[string]string
}

// adaptWorkflow parses the workflow source, and rewrites the features that act lacks: containers, OIDC, and Forgejo's
// full URLs in "uses". extraActions is [Workflow.Actions].
func adaptWorkflow(t testing.TB, source []byte, extraActions map[string]string) adaptedWorkflow {
	t.Helper()
	var document yaml.Node
	requireNoError(t, yaml.Unmarshal(source, &document))
	if len(document.Content) == 0 {
		t.Fatal("the workflow is empty")
	}
	dir := t.TempDir()
	requireNoError(t, os.CopyFS(dir, fakeActions))
	adapted := adaptedWorkflow{platforms: map[string]string{}, actionDirs: map[string]string{}}
	oidcVariables := StartOIDCServer(t)
	workflow := document.Content[0]
	workflowOIDC := removeKey(workflow, "enable-openid-connect")
	for _, job := range findValue(workflow, "jobs").Content {
		if job.Kind != yaml.MappingNode {
			continue
		}
		removeKey(job, "container")
		adapted.platforms[getRunnerLabel(job)] = "-self-hosted"
		hasForgejoOIDC := cmp.Or(removeKey(job, "enable-openid-connect"), workflowOIDC) == "true"
		if hasForgejoOIDC || hasIDTokenPermission(workflow, job) {
			addJobEnv(job, oidcVariables)
		}
		for _, step := range findValue(job, "steps").Content {
			adapted.replaceAction(t, findValue(step, "uses"), filepath.Join(dir, "fakes"), extraActions)
		}
	}
	encoded, err := yaml.Marshal(&document)
	requireNoError(t, err)
	adapted.source = string(encoded)
	return adapted
}

// getRunnerLabel returns the first label in the runs-on of job.
func getRunnerLabel(job *yaml.Node) string {
	label := findValue(job, "runs-on")
	if len(label.Content) > 0 {
		label = label.Content[0]
	}
	return cmp.Or(label.Value, "ubuntu-latest")
}

func hasIDTokenPermission(workflow, job *yaml.Node) bool {
	permissions := findValue(job, "permissions")
	if permissions.IsZero() {
		permissions = findValue(workflow, "permissions")
	}
	return findValue(permissions, "id-token").Value == "write"
}

// replaceAction records in a.actionDirs the local directory, from extraActions or fakesDir, that replaces the action in
// a step's uses node. It also removes the scheme and host from a full URL in that node.
func (a adaptedWorkflow) replaceAction(t testing.TB, uses *yaml.Node, fakesDir string, extraActions map[string]string) {
	t.Helper()
	if uses.IsZero() || strings.HasPrefix(uses.Value, "./") {
		return
	}
	if _, hostAndPath, isURL := strings.Cut(uses.Value, "://"); isURL {
		_, uses.Value, _ = strings.Cut(hostAndPath, "/")
	}
	name, _, _ := strings.Cut(uses.Value, "@")
	// Forgejo publishes its own copies of some of GitHub's actions.
	dir := cmp.Or(extraActions[name], filepath.Join(fakesDir, strings.Replace(name, "forgejo/", "actions/", 1)))
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("the action %s has no fake; add its directory to Workflow.Actions", name)
	}
	a.actionDirs[uses.Value] = dir
}

func addJobEnv(job *yaml.Node, variables map[string]string) {
	newScalar := func(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
	env := findValue(job, "env")
	if env.IsZero() {
		env.Kind = yaml.MappingNode
		job.Content = append(job.Content, newScalar("env"), env)
	}
	for name, value := range variables {
		env.Content = append(env.Content, newScalar(name), newScalar(value))
	}
}

// findValue returns the value of key in mapping, or a zero node.
func findValue(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}

// removeKey removes key from mapping, and returns the text of its value.
func removeKey(mapping *yaml.Node, key string) string {
	value := findValue(mapping, key)
	if i := slices.Index(mapping.Content, value); i > 0 {
		mapping.Content = slices.Delete(mapping.Content, i-1, i+1)
	}
	return value.Value
}
