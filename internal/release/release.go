package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// jobTarget is the platform of the forges' hosted runners.
const jobTarget target = "linux/amd64"

var versionPattern = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// release describes the release to build.
type release struct {
	version string
	// baseURL is where the files will be published. It may be empty.
	baseURL       string
	outputDir     string
	targets       []target
	maxBinarySize int
}

// createRelease builds every target and writes the files to r.outputDir. If a build fails, it writes nothing.
func (r release) createRelease() error {
	if err := r.validateFlags(); err != nil {
		return err
	}
	if r.baseURL == "" {
		fmt.Fprintln(os.Stderr, `release: URL is not set, so "sluice init" will write "install: path", and CI jobs `+
			"will need sluice on their PATH; set URL to make them download this release")
	}
	r.version = strings.TrimPrefix(r.version, "v")
	files, err := r.buildFiles()
	if err != nil {
		return err
	}
	checksums := formatChecksums(files)
	fmt.Printf("%s", checksums)
	files["SHA256SUMS"] = checksums
	return replaceReleaseFiles(r.outputDir, files)
}

func (r release) validateFlags() error {
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("%q is not a version; tag the commit, or set one such as VERSION=v1.2.3", r.version)
	}
	if r.baseURL != "" && !isPlainHTTPURL(r.baseURL) {
		return errors.New("URL is invalid: it must have the form https://host/path, " +
			"without credentials, query, quotes or spaces")
	}
	return nil
}

// isPlainHTTPURL reports whether address is an HTTP or HTTPS URL without credentials, query, fragment, quotes or
// spaces.
func isPlainHTTPURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(address, `?#'" `) {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}

// buildFiles returns the content of the release's archives and of the job binary, by file name.
//
// "sluice init" pins the checksum of the binary for jobTarget, but a binary cannot contain its own checksum. That
// binary is therefore built first, and the others embed its checksum. The jobTarget binary is also published without an
// archive, so that the pinned checksum is that of the executable itself, which it can compute at run time.
func (r release) buildFiles() (map[string][]byte, error) {
	commonMembers, err := loadCommonMembers()
	if err != nil {
		return nil, err
	}
	jobFile := r.getBaseName(jobTarget)
	linkerVariables := []string{"main.version=" + r.version}
	if r.baseURL != "" {
		linkerVariables = append(linkerVariables, "main.jobURL="+strings.TrimRight(r.baseURL, "/")+"/"+jobFile)
	}
	jobBinary, err := r.buildBinary(jobTarget, linkerVariables)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{jobFile: jobBinary}
	linkerVariables = append(linkerVariables, fmt.Sprintf("main.jobSHA256=%x", sha256.Sum256(jobBinary)))
	for _, platform := range r.targets {
		binary := jobBinary
		if platform != jobTarget {
			binary, err = r.buildBinary(platform, linkerVariables)
			if err != nil {
				return nil, err
			}
		}
		notices, err := platform.collectLicenseNotices()
		if err != nil {
			return nil, err
		}
		members := append([]archiveMember{{"THIRD_PARTY_NOTICES", 0o644, notices}}, commonMembers...)
		name, archive, err := r.createArchive(platform, binary, members)
		if err != nil {
			return nil, err
		}
		files[name] = archive
	}
	return files, nil
}

// getBaseName returns the name of platform's archive without its extension.
func (r release) getBaseName(platform target) string {
	return "sluice_" + r.version + "_" + strings.ReplaceAll(string(platform), "/", "_")
}

// formatChecksums returns the output of sha256sum for files, sorted by name.
func formatChecksums(files map[string][]byte) []byte {
	var checksums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return checksums
}

// replaceReleaseFiles deletes an earlier release's files from dir and writes files, so that dir can be published
// unchanged.
func replaceReleaseFiles(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	errs := []error{err}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sluice_") {
			errs = append(errs, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return errors.Join(errs...)
}
