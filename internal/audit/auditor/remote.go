package auditor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// readRemoteProject fetches the listed project into a temporary repository, and fills audited from it.
func readRemoteProject(
	ctx context.Context, session *runner.Session, listed spec.Project, audited *audit.Project,
) error {
	token, err := selectToken(session.Project, listed)
	if err != nil {
		return err
	}
	scratchDirectory, err := os.MkdirTemp("", "sluice-audit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratchDirectory)
	remote, err := checkout.OpenRemote(ctx, scratchDirectory, listed.URL, listed.Dir)
	if err != nil {
		return err
	}
	defer remote.Close()
	if token != "" {
		session.Masks.Add(token)
		remote.Repo.Authenticate(listed.URL, token)
	}
	remote.ForgeKind = cmp.Or(listed.Forge, guessForge(session.Project, listed.URL))

	reports := cmp.Or(listed.Reports, session.Project.Spec.Reports)
	err = projectReader{session, remote, reports}.readProject(ctx, audited)
	switch {
	case err == nil || audited.Ledger != result.AuditLedgerUnreadable:
		return err
	case listed.TokenEnv != "":
		return fmt.Errorf("%w\ncheck the project's url, and that the token in %s can read it", err, listed.TokenEnv)
	}
	return fmt.Errorf("%w\ncheck the project's url; if it is private, set token_env to a variable that holds its token",
		err)
}

// selectToken returns the token for fetching listed, a remote project, or "" if git should use its own credentials. The
// token comes from the variable listed.TokenEnv if that is configured. Otherwise a CI job uses its own token, but only
// if listed is on the same server as local.
func selectToken(local *checkout.Project, listed spec.Project) (string, error) {
	if listed.TokenEnv != "" {
		token := strings.TrimSpace(os.Getenv(listed.TokenEnv))
		if token == "" {
			return "", fmt.Errorf("%s is not set; set that variable to a token that can read the repository",
				listed.TokenEnv)
		}
		return token, nil
	}
	if !local.Event.InCI() || !isSameServer(local.Origin, listed.URL) {
		return "", nil
	}
	config, err := local.Job.GetForgeConfig(local.ForgeKind, local.Origin)
	return config.Token, err
}

// guessForge returns the kind of forge that hosts address, or "" if it is unknown.
func guessForge(local *checkout.Project, address string) forge.Kind {
	if isSameServer(local.Origin, address) {
		return local.ForgeKind
	}
	remote, err := origin.Parse(address)
	if err != nil {
		return ""
	}
	kind, _ := remote.GuessForge()
	return kind
}

// isSameServer reports whether two repository addresses have the same scheme, host and port.
func isSameServer(firstAddress, secondAddress string) bool {
	first, firstErr := origin.Parse(firstAddress)
	second, secondErr := origin.Parse(secondAddress)
	return firstErr == nil && secondErr == nil && first.Scheme == second.Scheme && first.Host == second.Host
}
