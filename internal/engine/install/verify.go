package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	// maxMetadataSize limits a checksum or signature file.
	maxMetadataSize = 1 << 20
	// maxProgramSize limits an asset, and the executable extracted from it.
	maxProgramSize = 1 << 30
)

// downloadRelease saves release.assetFile in dir. It fails unless the file matches the verified checksum file.
func downloadRelease(ctx context.Context, release release, dir string, progress io.Writer) error {
	baseURL, err := url.Parse(release.baseURL)
	if err != nil {
		// Do not wrap err, because it would quote the URL's password.
		return errors.New("SLUICE_MIRROR is not a URL; correct or unset it")
	}
	fmt.Fprintf(progress, "Downloading %s from %s\n", release.assetFile, baseURL.Host)
	source := downloader{baseURL: baseURL, dir: dir, progress: progress}
	checksums, err := downloadChecksums(ctx, source, release)
	if err != nil {
		return err
	}
	expected, found := findChecksum(checksums, release.assetFile)
	if !found {
		return fmt.Errorf("%s does not list %s; check that this version has a build for this platform",
			release.checksumFile, release.assetFile)
	}
	actual, err := source.downloadFile(ctx, release.assetFile, maxProgramSize)
	if err == nil && !strings.EqualFold(actual, expected) {
		return fmt.Errorf("%s has SHA-256 %s, but %s lists %s; nothing was installed; "+
			"try again, and if SLUICE_MIRROR is set, check that it serves the vendor's files unchanged",
			release.assetFile, actual, release.checksumFile, expected)
	}
	return err
}

// downloadChecksums returns the content of release.checksumFile, after verifying its signature if release has one.
func downloadChecksums(ctx context.Context, source downloader, release release) (string, error) {
	checksums, err := downloadMetadata(ctx, source, release.checksumFile)
	if errors.Is(err, errNotFound) {
		return "", fmt.Errorf("%w; check the version that is set in sluice.yml", err)
	}
	if err != nil {
		return "", err
	}
	if release.signatureFile == "" {
		fmt.Fprintf(source.progress, "%s has no OpenPGP signature for this version; verifying only the checksum\n",
			release.checksumFile)
		return string(checksums), nil
	}
	signature, err := downloadMetadata(ctx, source, release.signatureFile)
	if err != nil {
		return "", fmt.Errorf("downloading the signature: %w; if SLUICE_MIRROR is set, add the vendor's %s to it",
			err, release.signatureFile)
	}
	if err := verifySignature(release.publicKey, checksums, signature); err != nil {
		return "", fmt.Errorf("verifying %s with %s: %w; nothing was installed; check that SLUICE_MIRROR serves the "+
			"vendor's files unchanged, or upgrade sluice if the vendor has a new key",
			release.checksumFile, release.signatureFile, err)
	}
	return string(checksums), nil
}

// downloadMetadata returns the content of the checksum or signature file name.
func downloadMetadata(ctx context.Context, source downloader, name string) ([]byte, error) {
	if _, err := source.downloadFile(ctx, name, maxMetadataSize); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(source.dir, name))
}

// findChecksum returns the checksum of the file name in checksums, which has the format of sha256sum's output.
func findChecksum(checksums, name string) (checksum string, found bool) {
	for line := range strings.Lines(checksums) {
		fields := strings.Fields(line)
		// Strip a leading "./", and the "*" with which sha256sum marks a file that it read in binary mode.
		if len(fields) == 2 && strings.TrimPrefix(strings.TrimPrefix(fields[1], "*"), "./") == name {
			return fields[0], true
		}
	}
	return "", false
}
