package action

import (
	"context"
	"errors"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CreateCredentials signs the job's later steps in to the cloud providers that auth configures. It writes OIDC token
// files in dir, and returns the environment variables to export.
//
// If the job has already signed in, CreateCredentials ignores dir and reuses the token directory of the earlier
// sign-in, because "sluice run" renews the tokens in that directory. Outside CI and for a pull request from a fork,
// CreateCredentials fails if auth configures any provider.
func (j *Job) CreateCredentials(ctx context.Context, auth spec.Auth, dir string) (env []string, err error) {
	files := oidc.TokenFiles{Source: j.RequestIDToken, Dir: dir, RunID: j.Event.RunID}
	return files.SignIn(ctx, auth, j.getenv)
}

// RequestIDToken returns an OIDC token for audience, and masks the token in the job's log. It fails outside CI and for
// a pull request from a fork.
func (j *Job) RequestIDToken(ctx context.Context, audience string) (string, error) {
	var source oidc.TokenSource
	switch {
	case j.Event.Fork:
		return "", errors.New("a pull request from a fork gets no cloud role; push the branch to this repository")
	case j.Forge == forge.GitHub:
		source = oidc.NewRunnerTokenSource(j.getenv, "id-token: write")
	case j.Forge == forge.Forgejo:
		source = oidc.NewRunnerTokenSource(j.getenv, "enable-openid-connect: true")
	case j.Forge == forge.GitLab:
		source = oidc.NewVariableTokenSource(j.getenv)
	default:
		return "", errors.New("only a CI job can request an OIDC token; outside CI, sign in to the cloud yourself")
	}
	token, err := source(ctx, audience)
	j.MaskSecret(token)
	return token, err
}
