package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/origin"
)

// Export writes the files of commit into a new repository in dir. The new repository has commit as its HEAD, shares
// the objects of r and has the same origin, so a [Completer] can fetch its submodules and Git LFS objects.
func (r *Repo) Export(ctx context.Context, commit, dir string) error {
	gitDir := filepath.Join(dir, ".git")
	sharedDir, err := r.runText(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	objectFormat, err := r.runText(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	if _, err := r.runText(ctx, "init", "--quiet", "--template=", "--object-format="+objectFormat, dir); err != nil {
		return err
	}
	// Write the files with r and not with the new repository, because only the configuration of r has filters such as
	// git-crypt.
	writer := r.withEnv("GIT_INDEX_FILE="+filepath.Join(gitDir, "index"), skipSmudge)
	fullIndexOptions := []string{"-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"}
	for _, args := range [][]string{
		{"read-tree", commit},
		{"checkout-index", "--all", "--prefix=" + dir + string(os.PathSeparator)},
	} {
		if _, err := writer.runText(ctx, slices.Concat(fullIndexOptions, args)...); err != nil {
			return err
		}
	}
	for name, line := range map[string]string{
		"objects/info/alternates": filepath.Join(sharedDir, "objects"), "shallow": commit, "HEAD": commit,
	} {
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(line+"\n"), 0o600); err != nil {
			return err
		}
	}
	return r.configureExport(ctx, &Repo{Dir: dir}, sharedDir)
}

// configureExport writes the git configuration of exported, the repository that [Repo.Export] created. It sets the
// origin URL to that of r, without credentials, and the Git LFS store to the one in sharedDir.
func (r *Repo) configureExport(ctx context.Context, exported *Repo, sharedDir string) error {
	settings := map[string]string{"lfs.storage": filepath.Join(sharedDir, "lfs")}
	if address := r.GetOriginURL(ctx); address != "" {
		settings["remote.origin.url"] = r.resolveRelativeAddress(origin.StripCredentials(address))
	}
	for key, value := range settings {
		if _, err := exported.runText(ctx, "config", "--", key, value); err != nil {
			return err
		}
	}
	return nil
}

// OpenExport returns the repository that [Repo.Export] wrote to dir, with this repository's credentials.
func (r *Repo) OpenExport(ctx context.Context, dir string) *Repo {
	downloader := r.newDownloader(ctx)
	return &Repo{Dir: dir, Disposable: true, env: downloader.environments[0], inheritedDownloader: &downloader}
}

// resolveRelativeAddress returns the absolute path for a remote address that is an existing path relative to r.Dir. It
// returns any other address unchanged.
func (r *Repo) resolveRelativeAddress(address string) string {
	absolute := filepath.Join(r.Dir, address)
	if _, err := os.Stat(absolute); err == nil && !filepath.IsAbs(address) {
		return absolute
	}
	return address
}
