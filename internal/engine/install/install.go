// Package install finds or downloads the programs that a job needs: tofu, terraform, choudoufu, terragrunt and
// conftest.
//
// A download is installed only if it matches the vendor's checksum file. If the vendor signs that file, it must also
// have a valid signature by the vendor's embedded key. Installation is atomic, also with concurrent processes.
//
// A mirror serves the vendors' files under their original names, at MIRROR/NAME/VERSION/FILE. For Linux on amd64, the
// download, the checksum file and the suffix of its signature file are:
//
//	tofu/1.11.5/tofu_1.11.5_linux_amd64.zip                tofu_1.11.5_SHA256SUMS       .gpgsig
//	terraform/1.15.5/terraform_1.15.5_linux_amd64.zip      terraform_1.15.5_SHA256SUMS  .sig
//	terragrunt/1.0.6/terragrunt_linux_amd64                SHA256SUMS                   .gpgsig
//	choudoufu/0.22.0/choudoufu_v0.22.0_linux_amd64.tar.gz  SHA256SUMS
//	conftest/0.68.0/conftest_0.68.0_Linux_x86_64.tar.gz    checksums.txt
//
// Not every checksum file is signed, so a mirror must use https unless it is on a loopback address.
package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	versionTimeout   = 30 * time.Second
	lockPollInterval = 100 * time.Millisecond
)

// Options configure [EnsureProgram].
type Options struct {
	// Dir is the installation directory. Each program is stored at NAME/VERSION/NAME below it.
	Dir string
	// Mirror is a base URL that replaces the vendors' download sites.
	Mirror string
	// Progress receives progress messages. It may be nil.
	Progress io.Writer

	// publicKey replaces the vendor's key in tests.
	publicKey string
}

var versionPattern = textutil.LazyPattern(`\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?`)

// ParseExactVersion returns text without a leading "v", or "" if text is not one exact version.
func ParseExactVersion(text string) string {
	version := strings.TrimPrefix(text, "v")
	if versionPattern().FindString(version) != version {
		return ""
	}
	return version
}

// EnsureProgram returns the path of the program name at version. It downloads the program unless that version is
// already installed or on PATH. An empty version selects the program on PATH.
func EnsureProgram(ctx context.Context, options Options, name, version string) (path string, err error) {
	programOnPath, lookErr := exec.LookPath(name)
	isOnPath := lookErr == nil
	if version == "" {
		if !isOnPath {
			return "", fmt.Errorf("%s is not on PATH; install it, or set its version in sluice.yml to download it",
				name)
		}
		return programOnPath, nil
	}
	exactVersion := ParseExactVersion(version)
	if exactVersion == "" {
		return "", fmt.Errorf("%s: %q is not an exact version; set one such as 1.11.5 in sluice.yml", name, version)
	}
	release, isDownloadable := findRelease(name, exactVersion, runtime.GOOS, runtime.GOARCH)
	path = filepath.Join(options.Dir, name, exactVersion, release.executable)
	switch {
	case isDownloadable && isInstalled(path):
		return path, nil
	case isOnPath && GetProgramVersion(ctx, programOnPath) == exactVersion:
		return programOnPath, nil
	case !isDownloadable:
		return "", fmt.Errorf("%s %s is not on PATH, and only tofu, terraform, choudoufu, terragrunt and conftest "+
			"can be downloaded; install it first", name, exactVersion)
	}
	if options.Mirror != "" {
		release.baseURL = strings.TrimRight(options.Mirror, "/") + "/" + name + "/" + exactVersion
	}
	release.publicKey = cmp.Or(options.publicKey, release.publicKey)
	if err := installRelease(ctx, release, path, cmp.Or(options.Progress, io.Discard)); err != nil {
		return "", fmt.Errorf("installing %s %s: %w", name, exactVersion, err)
	}
	return path, nil
}

// GetProgramVersion returns the version that "program --version" prints, where program is a name or a path. It returns
// "" if the program is missing or prints no version.
func GetProgramVersion(ctx context.Context, program string) string {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Env = append(environ.FilterForEngine(os.Environ(), nil), "CHECKPOINT_DISABLE=1")
	cmd.WaitDelay = time.Second
	output, _ := cmd.Output()
	return versionPattern().FindString(string(output))
}

func isInstalled(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// installRelease downloads, verifies and extracts release in a temporary directory, and renames the executable to path.
func installRelease(ctx context.Context, release release, path string, progress io.Writer) error {
	versionDir := filepath.Dir(path)
	if err := os.MkdirAll(filepath.Dir(versionDir), 0o755); err != nil {
		return err
	}
	lock := flock.New(versionDir + "_lock")
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return err
	}
	defer lock.Close()
	if isInstalled(path) {
		return nil // Another process installed it while this one waited for the lock.
	}
	tempDir := versionDir + "_partial"
	defer os.RemoveAll(tempDir)
	if err := os.MkdirAll(tempDir, 0o755); err != nil {
		return err
	}
	if err := downloadRelease(ctx, release, tempDir, progress); err != nil {
		return err
	}
	executable := filepath.Join(tempDir, release.executable)
	if err := extractExecutable(filepath.Join(tempDir, release.assetFile), executable); err != nil {
		return fmt.Errorf("extracting %s: %w", release.assetFile, err)
	}
	if err := os.MkdirAll(versionDir, 0o755); err != nil {
		return err
	}
	return os.Rename(executable, path)
}
