package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const (
	fakeProgram = "the program"
	// signedVersion is newer than the first signed version of every program.
	signedVersion = "1.9.3"
)

func TestConcurrentRunsShareOneDownload(t *testing.T) {
	tofu := testenv.RequireTool(t, "tofu")
	program, err := os.ReadFile(tofu)
	requireNoError(t, err)
	version := GetProgramVersion(t.Context(), tofu)
	mirror := startMirror(t, "tofu", version, program)
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			path, err := EnsureProgram(t.Context(), mirror.Options, "tofu", version)
			if info, _ := os.Stat(path); err != nil || info.Size() != int64(len(program)) {
				t.Errorf("EnsureProgram returned %q, %v; expected the complete program", path, err)
			}
		})
	}
	runs.Wait()
	path, err := EnsureProgram(t.Context(), mirror.Options, "tofu", "v"+version)
	requireNoError(t, err)
	if actual := GetProgramVersion(t.Context(), path); actual != version || mirror.downloadCount.Load() != 1 {
		t.Errorf("%s has version %q after %d downloads, expected %q after 1",
			path, actual, mirror.downloadCount.Load(), version)
	}
}

func TestEveryAssetFormatIsInstalled(t *testing.T) {
	for name, isSigned := range map[string]bool{
		"terraform": true, "terragrunt": true, "choudoufu": false, "conftest": false,
	} {
		mirror := startMirror(t, name, "1.2.3-rc1", []byte(fakeProgram))
		mirror.setChecksums(t, strings.ReplaceAll(mirror.checksums, "  choudoufu", "  ./choudoufu"))
		var progress strings.Builder
		mirror.Progress = &progress
		path, err := EnsureProgram(t.Context(), mirror.Options, name, "1.2.3-rc1")
		requireNoError(t, err)
		if actual, _ := os.ReadFile(path); string(actual) != fakeProgram {
			t.Errorf("%s contains %q, expected %q", path, actual, fakeProgram)
		}
		reportsNoSignature := strings.Contains(progress.String(), "no OpenPGP signature")
		if !strings.HasPrefix(progress.String(), "Downloading "+name) || reportsNoSignature == isSigned {
			t.Errorf("%s: the progress output is %q, and isSigned is %t", name, &progress, isSigned)
		}
	}
}

func TestProgramOnPathIsUsedOnlyForItsVersion(t *testing.T) {
	// terragrunt is omitted, because conda-forge's build does not print its version.
	for _, name := range []string{"tofu", "terraform", "conftest"} {
		programOnPath := testenv.RequireTool(t, name)
		mirror := startMirror(t, name, "0.0.1", []byte("older"))
		t.Setenv("PATH", filepath.Dir(programOnPath))
		versionOnPath := GetProgramVersion(t.Context(), programOnPath)
		if versionOnPath == "" {
			t.Fatalf("%s printed no version", programOnPath)
		}
		for version, expected := range map[string]string{
			"": programOnPath, versionOnPath: programOnPath, "0.0.1": filepath.Join(mirror.Dir, name, "0.0.1", name),
		} {
			if actual, err := EnsureProgram(t.Context(), mirror.Options, name, version); actual != expected {
				t.Errorf("%s %q: EnsureProgram returned %q, %v; expected %q", name, version, actual, err, expected)
			}
		}
	}
}

func TestFailedDownloadsAreRetried(t *testing.T) {
	mirror := startMirror(t, "tofu", signedVersion, []byte(fakeProgram))
	mirror.injectFault = func(requestNumber int32, response http.ResponseWriter) bool {
		switch requestNumber {
		case 1:
			response.Header().Set("Content-Length", "1000")
			fmt.Fprint(response, "a truncated body")
		case 2:
			response.Header().Set("Retry-After", "0")
			response.WriteHeader(http.StatusTooManyRequests)
		}
		return requestNumber <= 2
	}
	_, err := EnsureProgram(t.Context(), mirror.Options, "tofu", signedVersion)
	if err != nil || mirror.downloadCount.Load() != 3 {
		t.Errorf("the error is %v after %d downloads, expected none after 3", err, mirror.downloadCount.Load())
	}
}

func TestCancellationStopsRetries(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	mirror := startMirror(t, "tofu", signedVersion, []byte(fakeProgram))
	mirror.injectFault = func(_ int32, response http.ResponseWriter) bool {
		cancel()
		response.WriteHeader(http.StatusBadGateway)
		return true
	}
	_, err := EnsureProgram(ctx, mirror.Options, "tofu", signedVersion)
	if !errors.Is(err, context.Canceled) || mirror.downloadCount.Load() != 1 {
		t.Errorf("the error is %v after %d downloads, expected a cancellation after 1",
			err, mirror.downloadCount.Load())
	}
}

// expectFailedInstall checks that EnsureProgram fails with expectedError, without the mirror's password, and leaves no
// file other than a lock file.
func expectFailedInstall(t *testing.T, mirror *fakeMirror, name, version, expectedError string) {
	t.Helper()
	_, err := EnsureProgram(t.Context(), mirror.Options, name, version)
	if err == nil || !strings.Contains(err.Error(), expectedError) || strings.Contains(err.Error(), "password") {
		t.Errorf("the error is %v, expected one with %q and without the password", err, expectedError)
	}
	requireNoError(t, filepath.WalkDir(filepath.Dir(mirror.Dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, "_lock") {
			t.Errorf("%s: %s was not removed", expectedError, path)
		}
		return err
	}))
}

func TestFaultyMirrorInstallsNothing(t *testing.T) {
	replaceResponse := func(header, value string, status int) func(*fakeMirror) {
		return func(mirror *fakeMirror) {
			mirror.injectFault = func(_ int32, response http.ResponseWriter) bool {
				response.Header().Set(header, value)
				response.WriteHeader(status)
				return true
			}
		}
	}
	for expectedError, modifyMirror := range map[string]func(*fakeMirror){
		"but tofu_1.9.3_SHA256SUMS lists": func(mirror *fakeMirror) { mirror.asset = append(mirror.asset, 0) },

		"does not list":     func(mirror *fakeMirror) { mirror.setChecksums(t, "<html>") },
		"limit of 1 MiB":    func(mirror *fakeMirror) { mirror.checksums += strings.Repeat(" ", maxMetadataSize) },
		"limit of 1024 MiB": replaceResponse("Content-Length", strconv.Itoa(maxProgramSize+1), http.StatusOK),
		"503":               replaceResponse("Retry-After", "0", http.StatusServiceUnavailable),
		"must use https":    func(mirror *fakeMirror) { mirror.Mirror = t.TempDir() },
		"not a URL":         func(mirror *fakeMirror) { mirror.Mirror += "%" },

		"add the vendor's tofu_1.9.3_SHA256SUMS.gpgsig": func(mirror *fakeMirror) { mirror.signature = nil },

		"invalid signature":    func(mirror *fakeMirror) { mirror.checksums += "\n" },
		"expected a signature": func(mirror *fakeMirror) { mirror.signature = []byte{} },
		"unknown entity": func(mirror *fakeMirror) {
			mirror.signature = newSigningKey(t, packet.Config{}).signText(t, mirror.checksums)
		},
		"by the key E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80": func(mirror *fakeMirror) { mirror.publicKey = "" },
	} {
		mirror := startMirror(t, "tofu", signedVersion, []byte(fakeProgram))
		modifyMirror(mirror)
		expectFailedInstall(t, mirror, "tofu", signedVersion, expectedError)
	}
}

func TestInvalidRequestInstallsNothing(t *testing.T) {
	for _, test := range []struct{ name, version, expectedError string }{
		{"tofu", "1.9.4", "check the version"},
		{"tofu", signedVersion + "/../..", "not an exact version"},
		{"tofu", "", "set its version"},
		{"tflint", signedVersion, "install it first"},
	} {
		mirror := startMirror(t, "tofu", signedVersion, []byte(fakeProgram))
		expectFailedInstall(t, mirror, test.name, test.version, test.expectedError)
	}
}
