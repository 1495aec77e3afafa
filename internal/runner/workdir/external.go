package workdir

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/fsutil"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// modTimeTolerance allows for the coarse clock from which the kernel takes file times.
const modTimeTolerance = 20 * time.Millisecond

// ExternalFile is a file that a plan wrote through an absolute path, and that is therefore outside the root's working
// directory.
type ExternalFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	// IsHashInPlan means that the plan contains a hash of this content, which proves that the plan saw it.
	IsHashInPlan bool `json:"-"`
}

// IsUnchanged reports whether the file still has the content that it had after the plan.
func (f ExternalFile) IsUnchanged() bool {
	sum, err := fsutil.HashFile(f.Path)
	return err == nil && hex.EncodeToString(sum) == f.SHA256
}

// FindExternalFiles returns the files that planJSON names and that were written since start. It looks in the
// checkout and in the directories where builds keep temporary files.
func (c *Checkout) FindExternalFiles(planJSON []byte, start time.Time) []ExternalFile {
	home, _ := os.UserHomeDir() // On an error home is "", which the loop skips.
	var paths []string
	for _, directory := range []string{c.top, os.TempDir(), "/tmp", "/var/tmp", os.Getenv("RUNNER_TEMP"), home} {
		if filepath.IsAbs(directory) && filepath.Dir(directory) != directory {
			paths = append(paths, findPathsBelow(planJSON, filepath.ToSlash(filepath.Clean(directory)))...)
		}
	}
	var files []ExternalFile
	for _, path := range textutil.SortUnique(paths) {
		info, err := os.Stat(path)
		isWritten := err == nil && info.Mode().IsRegular() && info.ModTime().After(start.Add(-modTimeTolerance))
		if !isWritten || c.mustShare(path) || fsutil.IsWithin(c.pool.parent, fsutil.ResolveLinks(path)) {
			continue
		}
		sums, err := computeProviderHashes(path)
		if err != nil {
			continue
		}
		isHashInPlan := slices.ContainsFunc(sums, func(sum []byte) bool {
			return bytes.Contains(planJSON, hex.AppendEncode(nil, sum)) ||
				bytes.Contains(planJSON, base64.StdEncoding.AppendEncode(nil, sum))
		})
		files = append(files, ExternalFile{Path: path, SHA256: hex.EncodeToString(sums[0]), IsHashInPlan: isHashInPlan})
	}
	return files
}

// findPathsBelow returns each substring of the JSON document that may be a path below directory.
func findPathsBelow(document []byte, directory string) []string {
	var paths []string
	for {
		_, rest, found := bytes.Cut(document, []byte(directory+"/"))
		if !found {
			return paths
		}
		// A path inside a shell command ends at a space, but a path that is a whole JSON string may contain spaces.
		// Both candidates are returned.
		for _, terminators := range []string{"\"\\ ';|&<>()", "\"\\"} {
			if end := bytes.IndexAny(rest, terminators); end > 0 {
				paths = append(paths, directory+"/"+string(rest[:end]))
			}
		}
		document = rest
	}
}

// computeProviderHashes returns the SHA-256 of the file at path, followed by the other hashes that providers report.
func computeProviderHashes(path string) ([][]byte, error) {
	sha256Hash, sha1Hash, md5Hash := sha256.New(), sha1.New(), md5.New()
	err := fsutil.StreamFile(path, io.MultiWriter(sha256Hash, sha1Hash, md5Hash))
	return [][]byte{sha256Hash.Sum(nil), sha1Hash.Sum(nil), md5Hash.Sum(nil)}, err
}
