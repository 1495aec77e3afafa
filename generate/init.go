package generate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/ops/spec"
)

// InitOptions overrides the values that [Init] would detect.
type InitOptions struct {
	Forge  forge.Kind
	Binary spec.Binary
	// Source is the git URL that jobs build sluice from.
	Source string
	// Ref is a ref of Source. Init pins the commit that it currently resolves to. Default: HEAD.
	Ref string
	// Release is the binary that jobs download if Source is empty.
	Release Release
	// Approvers lists the logins that may approve. Forgejo requires at least one.
	Approvers []string
}

// Release identifies the released sluice binary that jobs download. The zero value means that there is none.
type Release struct {
	URL string
	// SHA256 is the checksum of the file at URL. It is empty if that file is the running executable, because an
	// executable cannot contain its own checksum.
	SHA256 string
}

// Init creates a sluice.yml in dir and generates its workflows. It validates everything before it writes to the
// repository. It also creates a recovery key under SLUICE_HOME if none exists.
func Init(ctx context.Context, dir string, initOptions InitOptions) (*Report, error) {
	if existingDir, err := spec.FindDirectory(dir); err == nil {
		return nil, fmt.Errorf(`%s already has a %s; edit it and run "sluice generate"`, existingDir, spec.FileName)
	} else if !errors.Is(err, spec.ErrNotFound) {
		return nil, err
	}
	project, err := checkout.OpenWithSpec(ctx, dir, &spec.Spec{})
	if err != nil {
		return nil, err
	}
	options, err := detectOptions(ctx, project, initOptions.Forge)
	if err != nil {
		return nil, errors.New("cannot detect the forge from the URL of origin; add --forge github, gitlab or forgejo")
	}
	// Require approvers on Forgejo. Without them, nobody could approve the first apply, or even a later change that
	// adds approvers.
	if options.Forge == forge.Forgejo && len(initOptions.Approvers) == 0 {
		return nil, errors.New("a job on Forgejo cannot query who has write access; " +
			"add --approver with the comma-separated logins that may approve")
	}
	starter := detectPrograms(ctx, dir, initOptions.Binary)
	starter.Forge = options.Forge
	starter.DefaultBranch = options.DefaultBranch
	starter.Approvers = initOptions.Approvers
	if starter.Install, err = resolveInstall(ctx, project.Repo, initOptions); err != nil {
		return nil, err
	}
	recoveryKey, recoveryStep, err := prepareRecoveryKey(project.Repo.Dir)
	if err != nil {
		return nil, err
	}
	starter.RecoveryKey = recoveryKey

	report, err := writeInitialFiles(project, options, RenderStarter(starter))
	if err != nil {
		return nil, err
	}
	if starter.Install.URL != "" {
		const platformStep = "The jobs download sluice for Linux on amd64. For other runners, " +
			"set install.url and install.sha256 to their archive in the release's SHA256SUMS."
		report.Steps = slices.Insert(report.Steps, 0, platformStep)
	}
	report.Steps = append(report.Steps, recoveryStep)
	report.Warnings = append(report.Warnings, summarizeLintFindings(ctx, project)...)
	return report, nil
}

// writeInitialFiles sets project.Spec from specContent. It then writes the workflows, sluice.yml and, on GitLab, a
// .gitlab-ci.yml if there is none. The Steps of the returned report are the full checklist.
func writeInitialFiles(project *checkout.Project, options Options, specContent []byte) (*Report, error) {
	var err error
	if project.Spec, err = spec.Parse(spec.FileName, specContent); err != nil {
		return nil, err
	}
	report, err := syncProject(project, options, (*Output).Write)
	if err != nil {
		return nil, err
	}
	generator := newGenerator(project.Spec, options)
	files := []File{{Path: project.GetRepositoryPath(spec.FileName), Content: specContent}}
	_, err = os.Lstat(project.GetDiskPath(gitLabUserFile))
	if options.Forge == forge.GitLab && errors.Is(err, fs.ErrNotExist) {
		content := fmt.Appendf(nil, "include:\n  - local: %s\n", generator.getGitLabFilePath())
		files = append(files, File{Path: gitLabUserFile, Content: content})
	}
	for i, file := range files {
		if err := os.WriteFile(project.GetDiskPath(file.Path), file.Content, 0o644); err != nil {
			return nil, err
		}
		report.Changes = slices.Insert(report.Changes, i, newChange(Create, file.Path, "", file.Content))
	}
	report.Steps = generator.removeCompletedSteps(os.DirFS(project.Repo.Dir), BuildChecklist(project.Spec, options))
	return report, nil
}

// resolveInstall returns the install setting for options. The result is "install: path" if options has neither a Source
// nor a Release.
func resolveInstall(ctx context.Context, repo *git.Repo, options InitOptions) (spec.Install, error) {
	switch {
	case options.Source != "":
		if hasHTTPCredentials(options.Source) {
			return spec.Install{}, errors.New(
				"--source has credentials, which would be committed; use a URL without them")
		}
		commit, err := repo.ResolveRemoteRef(ctx, options.Source, cmp.Or(options.Ref, "HEAD"))
		if err != nil {
			return spec.Install{}, fmt.Errorf("--source: %w", err)
		}
		return spec.Install{Source: options.Source, Ref: commit}, nil
	case options.Ref != "":
		return spec.Install{}, errors.New("--ref requires --source; add --source, or remove --ref")
	case options.Release.URL != "" && options.Release.SHA256 == "":
		checksum, err := hashRunningExecutable()
		return spec.Install{URL: options.Release.URL, SHA256: checksum}, err
	case options.Release.URL != "":
		return spec.Install{URL: options.Release.URL, SHA256: options.Release.SHA256}, nil
	}
	return spec.Install{}, nil
}

func hasHTTPCredentials(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	return err == nil && parsed.User != nil && strings.HasPrefix(parsed.Scheme, "http")
}

// hashRunningExecutable returns the hexadecimal SHA-256 checksum of the running executable.
func hashRunningExecutable() (string, error) {
	executablePath, err := os.Executable()
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(executablePath)
	return fmt.Sprintf("%x", sha256.Sum256(content)), err
}

// prepareRecoveryKey finds the user's recovery key, or creates one. It returns the public key for a new sluice.yml, and
// the checklist step that tells the user to back up the private key.
func prepareRecoveryKey(checkoutDir string) (publicKey, checklistStep string, err error) {
	directories, err := home.Load()
	if err != nil {
		return "", "", err
	}
	key, isNew, err := recovery.FindOrCreateKey(directories.RecoveryDir, checkoutDir)
	if err != nil {
		return "", "", err
	}
	format := "recovery_keys has your existing key. Check that a password manager has a copy of %s."
	if isNew {
		format = "Copy the new private recovery key %s to a password manager, and never commit it."
	}
	return key.Public, fmt.Sprintf(format, key.Path) + " It decrypts a state that the backend refuses.", nil
}
