//go:build unix

package fsutil_test

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createLinkedDirectory creates a directory, and a symbolic link to it in the same parent.
func createLinkedDirectory(t *testing.T) (directory, link string) {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	directory, link = filepath.Join(parent, "directory"), filepath.Join(parent, "link")
	requireNoError(t, errors.Join(os.Mkdir(directory, 0o755), os.Symlink(directory, link)))
	return directory, link
}

func TestIsWithin(t *testing.T) {
	for _, test := range []struct {
		directory, path string
		expected        bool
	}{
		{"/repo", "/repo", true},
		{"/repo", "/repo/app/main.tf", true},
		{"/", "/repo", true},
		{"/repo", "/repo/..data", true},
		{"/repo", "/repository", false},
		{"/repo", "/repo/../other", false},
		{"/repo/app", "/repo", false},
		{"/repo", "repo", false},
	} {
		if actual := fsutil.IsWithin(test.directory, test.path); actual != test.expected {
			t.Errorf("IsWithin(%q, %q) = %t, expected %t", test.directory, test.path, actual, test.expected)
		}
	}
}

func TestIsPhysicallyWithinFollowsLinks(t *testing.T) {
	directory, link := createLinkedDirectory(t)
	requireNoError(t, os.Symlink("..", filepath.Join(directory, "outside")))
	for path, expected := range map[string]bool{
		link:                             true,
		link + "/missing/file":           true,
		directory + "/outside/missing":   false,
		filepath.Dir(directory):          false,
		directory + "-with-another-name": false,
	} {
		if actual := fsutil.IsPhysicallyWithin(directory, path); actual != expected {
			t.Errorf("IsPhysicallyWithin(%q, %q) = %t, expected %t", directory, path, actual, expected)
		}
	}
}

func TestResolveLinksKeepsMissingElements(t *testing.T) {
	directory, link := createLinkedDirectory(t)
	for _, suffix := range []string{"", "/missing", "/missing/file"} {
		if actual := fsutil.ResolveLinks(link + suffix); actual != directory+suffix {
			t.Errorf("ResolveLinks(%q) = %q, expected %q", link+suffix, actual, directory+suffix)
		}
	}
}

func TestCopyFileSetsModeAndNeverOverwrites(t *testing.T) {
	directory := t.TempDir()
	source, target := filepath.Join(directory, "source.txt"), filepath.Join(directory, "target.sh")
	requireNoError(t, fsutil.CreateFile(source, strings.NewReader("content"), 0o600))
	requireNoError(t, fsutil.CopyFile(source, target, 0o777))
	if err := fsutil.CopyFile(source, target, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("copying over a file returned %v, expected %v", err, fs.ErrExist)
	}

	info, err := os.Stat(target)
	requireNoError(t, err)
	sum, err := fsutil.HashFile(target)
	requireNoError(t, err)
	if expectedSum := sha256.Sum256([]byte("content")); info.Mode() != 0o777 || !slices.Equal(sum, expectedSum[:]) {
		t.Errorf("the copy has mode %#o and hash %x, expected 0777 and %x", info.Mode(), sum, expectedSum)
	}
	if actual := fsutil.ListPathsWithSuffix(directory, ".sh"); !slices.Equal(actual, []string{target}) {
		t.Errorf("ListPathsWithSuffix returned %q, expected only %q", actual, target)
	}
}
