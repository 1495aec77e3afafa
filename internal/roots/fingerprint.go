package roots

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// The digests and map keys of this file are stored in the ledger and with saved plans, so they must not change.

// ComputeInputDigest hashes the root's settings, and the paths and blobs that it is known to read.
func (r *Root) ComputeInputDigest() string { return textutil.FormatSHA256(r.encodeInputs()) }

// ComputeFingerprint returns a hash of everything in the repository that can affect the root. It covers the same data
// as [Root.ComputeInputDigest] and, if the root reads an unknown path, every file that this path may refer to. While
// the fingerprint stays the same, no change in the repository affects the root.
func (r *Root) ComputeFingerprint() string {
	return textutil.FormatSHA256(append(r.encodeInputs(), r.inputs.GetUnknownReadDigest()...))
}

// encodeInputs returns the bytes that [Root.ComputeInputDigest] hashes: the digest of the root's files, followed by its
// settings.
func (r *Root) encodeInputs() []byte {
	encoded := r.inputs.ComputeDigest()
	for _, setting := range r.settings {
		encoded = append(encoded, setting.name+"\x00"+setting.value+"\x00"...)
	}
	return encoded
}

// ComputeInputHashes returns a hash of each file and setting that the root reads. The root must be loaded from a work
// tree. The keys are descriptions such as "the file app/main.tf". The result also covers files that git ignores, so it
// is valid only on this machine and must not be stored in the ledger.
func (r *Root) ComputeInputHashes() map[string]string {
	const filePrefix, settingPrefix = "the file ", "the setting "
	hashes := map[string]string{}
	for _, entry := range r.inputs.ListKnownEntries() {
		hashes[filePrefix+entry.Path] = entry.ID
	}
	lockFile := path.Join(r.Path, inputs.LockFile)
	for _, name := range slices.Concat(r.ListUncommittedInputs(), r.listAllVarFilePaths(), []string{lockFile}) {
		if content, err := os.ReadFile(filepath.Join(r.inputs.Dir(), name)); err == nil {
			hashes[filePrefix+name] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
	}
	for _, setting := range r.settings {
		hashes[settingPrefix+setting.name] = fmt.Sprintf("%x", sha256.Sum256([]byte(setting.value)))
	}
	return hashes
}
