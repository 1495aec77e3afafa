// Package action detects the CI job that Sluice runs in, and implements its runner's protocol: the forge, the event,
// the tokens, and log commands and step outputs.
//
// It also works outside CI, where the event is the zero value and the log is plain text. A [Job] writes the text that
// it is given in such a way that the runner never executes that text as a runner command.
package action

import (
	"io"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/forge"
)

// Job is the CI job that Sluice runs in. It is safe for concurrent use.
type Job struct {
	// Forge is empty outside CI.
	Forge forge.Kind
	Event forge.Event

	getenv func(string) string
	// mu prevents writes to log, or to a runner's file, from interleaving.
	mu  sync.Mutex
	log io.Writer
}

// Detect returns the job that the environment variables of getenv describe. The job writes its log to log.
func Detect(getenv func(string) string, log io.Writer) (*Job, error) {
	job := &Job{Forge: detectForge(getenv), getenv: getenv, log: log}
	var err error
	switch job.Forge {
	case forge.GitLab:
		job.Event, err = readGitLabEvent(getenv)
	case forge.GitHub, forge.Forgejo:
		job.Event, err = readActionsEvent(job.Forge, getenv)
	}
	if err != nil {
		return nil, err
	}
	return job, nil
}

// detectForge returns the forge that runs the job, according to the environment variables of getenv. It returns ""
// outside CI.
func detectForge(getenv func(string) string) forge.Kind {
	hasGitHubVariables := getenv("GITHUB_ACTIONS") == "true"
	// Forgejo also sets GitHub's variables, and its older runners set only those.
	isOldForgejo := hasGitHubVariables && strings.HasSuffix(getenv("GITHUB_API_URL"), "/api/v1")
	switch {
	case getenv("FORGEJO_ACTIONS") == "true", getenv("GITEA_ACTIONS") == "true", isOldForgejo:
		return forge.Forgejo
	case hasGitHubVariables:
		return forge.GitHub
	case getenv("GITLAB_CI") == "true":
		return forge.GitLab
	}
	return ""
}

// usesActionsProtocol reports whether the runners of kind implement the protocol of GitHub Actions.
func usesActionsProtocol(kind forge.Kind) bool { return kind == forge.GitHub || kind == forge.Forgejo }
