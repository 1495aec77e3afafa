package main

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestValidateFlags(t *testing.T) {
	for _, test := range []struct {
		version, baseURL string
		isValid          bool
	}{
		{"v1.2.3", "", true},
		{"1.2.3-rc.1", "https://downloads.example.com/sluice/", true},
		{"", "", false},
		{"1a2b3c4", "", false},
		{"v1.2.3", "downloads.example.com/sluice", false},
		{"v1.2.3", "ftp://downloads.example.com/sluice", false},
		{"v1.2.3", "https://user:password@downloads.example.com", false},
		{"v1.2.3", "https://downloads.example.com/sluice?token=1", false},
		{"v1.2.3", "https://downloads.example.com/two words", false},
	} {
		err := release{version: test.version, baseURL: test.baseURL}.validateFlags()
		if (err == nil) != test.isValid {
			t.Errorf("%+v: the error is %v", test, err)
		}
	}
}

func TestArchiveDoesNotDependOnMemberOrder(t *testing.T) {
	members := []archiveMember{
		{"completions/sluice.bash", 0o644, []byte("script")},
		{"LICENSE", 0o644, []byte("terms")},
	}
	config := release{version: "1.2.3"}
	for platform, expectedName := range map[target]string{
		"linux/arm64": "sluice_1.2.3_linux_arm64.tar.gz", "windows/amd64": "sluice_1.2.3_windows_amd64.zip",
	} {
		name, first, err := config.createArchive(platform, []byte("binary"), members)
		requireNoError(t, err)
		if name != expectedName {
			t.Errorf("the archive for %s is %s, expected %s", platform, name, expectedName)
		}
		slices.Reverse(members)
		_, second, err := config.createArchive(platform, []byte("binary"), members)
		requireNoError(t, err)
		if !bytes.Equal(first, second) {
			t.Errorf("%s changes with the order of its members", name)
		}
	}
}

func TestWindowsArchiveHasAnExecutableInOneDirectory(t *testing.T) {
	_, content, err := release{version: "1.2.3"}.createArchive("windows/amd64", []byte("binary"), nil)
	requireNoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	requireNoError(t, err)
	const expected = "sluice_1.2.3_windows_amd64/sluice.exe"
	if member := archive.File[0]; member.Name != expected || member.Mode() != 0o755 {
		t.Errorf("the member is %s with mode %s, expected %s with mode 0755", member.Name, member.Mode(), expected)
	}
}

func TestReplaceReleaseFilesRemovesOnlyEarlierReleases(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "dist")
	requireNoError(t, replaceReleaseFiles(dir, map[string][]byte{"sluice_1.0.0_linux_amd64": nil, "notes.md": nil}))
	requireNoError(t, replaceReleaseFiles(dir, map[string][]byte{"sluice_2.0.0_linux_amd64": nil}))
	entries, err := os.ReadDir(dir)
	requireNoError(t, err)
	var actual []string
	for _, entry := range entries {
		actual = append(actual, entry.Name())
	}
	if expected := []string{"notes.md", "sluice_2.0.0_linux_amd64"}; !slices.Equal(actual, expected) {
		t.Errorf("the directory has %q, expected %q", actual, expected)
	}
}
