package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	// maxPointerSize is from the Git LFS specification.
	maxPointerSize = 1024
	skipSmudge     = "GIT_LFS_SKIP_SMUDGE=1"
	// pathsPerPull keeps the command line below the limit of every system.
	pathsPerPull = 100
)

var (
	lfsPointer = textutil.LazyPattern(`\Aversion https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n` +
		`(?:ext-.*\n)*oid sha256:[0-9a-f]{64}\r?\nsize (\d+)\s*\z`)
	// patternSyntax matches what the --include option of git-lfs would not read literally.
	patternSyntax = textutil.LazyPattern(`[,*?\[\]\\\s!#]`)
)

// parsePointerSize parses data as a Git LFS pointer, and returns the size of the object that it points to. isPointer is
// false if data is not a pointer.
func parsePointerSize(data []byte) (size int64, isPointer bool) {
	if len(data) >= maxPointerSize {
		return 0, false
	}
	match := lfsPointer().FindSubmatch(data)
	if match == nil {
		return 0, false
	}
	size, err := strconv.ParseInt(string(match[1]), 10, 64)
	return size, err == nil
}

// isPointerOnDisk reports whether the work tree's file at the path name contains a Git LFS pointer.
func (r *Repo) isPointerOnDisk(name string) bool {
	file := filepath.Join(r.Dir, name)
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || info.Size() >= maxPointerSize {
		return false
	}
	data, _ := readFromDisk(file) // Ignore the error: the engine reports an unreadable file later.
	_, isPointer := parsePointerSize(data)
	return isPointer
}

// selectLFSPaths returns each item of paths that has the git attribute filter=lfs. A file without that attribute is an
// ordinary file even if it contains a pointer, because a complete clone would not replace it either.
func (r *Repo) selectLFSPaths(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	output, err := r.runCommand(ctx, joinRecords(paths), "check-attr", "-z", "--stdin", "filter")
	var selected []string
	for fields := range slices.Chunk(slices.Collect(splitRecords(output)), 3) { // PATH, "filter", VALUE
		if len(fields) == 3 && fields[2] == "lfs" {
			selected = append(selected, fields[0])
		}
	}
	return selected, err
}

// pullLFSObjects downloads the Git LFS objects for the pointer files at paths, and replaces the pointers with them. Git
// LFS does not overwrite a file that contains anything other than a pointer.
func (r *Repo) pullLFSObjects(ctx context.Context, downloader downloader, paths []string) error {
	if _, err := r.runText(ctx, "lfs", "version"); err != nil {
		return errors.New("git-lfs is not installed")
	}
	// Install the LFS filter if git has none configured. Without the filter, git-lfs does not write the files, and git
	// would report them as modified.
	if filter, _ := r.runText(ctx, "config", "--get", "filter.lfs.clean"); filter == "" {
		if _, err := r.runText(ctx, "lfs", "install", "--local", "--skip-repo"); err != nil {
			return err
		}
	}
	var errs []error
	for chunk := range slices.Chunk(paths, pathsPerPull) {
		var patterns []string
		for _, name := range chunk {
			patterns = append(patterns, "/"+patternSyntax().ReplaceAllString(name, "?"))
		}
		include := "--include=" + strings.Join(patterns, ",")
		_, err := downloader.runCommand(ctx, r.Dir, "", nil, "lfs", "pull", include, "--exclude=")
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// resolveLFSPointer returns the Git LFS object that data points to, where data is the content of the file at the path
// name. A configuration file in LFS therefore has the same content in a commit and in any work tree. If data is not an
// LFS pointer, it returns data unchanged. It also returns data if the object cannot be downloaded, because a
// [Completer] later reports an error for each root that reads the file.
func (r *Repo) resolveLFSPointer(ctx context.Context, name string, data []byte) ([]byte, error) {
	size, isPointer := parsePointerSize(data)
	if !isPointer {
		return data, nil
	}
	if selected, err := r.selectLFSPaths(ctx, []string{name}); err != nil || len(selected) == 0 {
		return data, err
	}
	if size > MaxFileSize {
		return nil, ErrTooLarge
	}
	object, err := r.newDownloader(ctx).runCommand(ctx, r.Dir, string(data), []string{"GIT_LFS_SKIP_SMUDGE=0"},
		"-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude=", "lfs", "smudge", "--", name)
	if err != nil {
		return data, ctx.Err()
	}
	return object, nil
}
