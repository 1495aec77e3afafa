package recovery

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/fsutil"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	// formatVersion is the version of [Header].
	formatVersion = 1
	// headerKey is the name of the JSON member that a recovery file adds to the state. The engines ignore it, so the
	// output of "age --decrypt" is a state file that they can read.
	headerKey = "sluice_recovery"

	plainExtension     = ".tfstate"
	encryptedExtension = ".tfstate.age"
	agePrefix          = "age-encryption.org/"
)

// Header identifies the apply that produced a state.
type Header struct {
	Version int    `json:"version"`
	Root    string `json:"root"`
	// State is the identifier of the root's state in the ledger, and Location is where init found the state.
	State    string `json:"state"`
	Location string `json:"location,omitempty"`
	// Project is the directory of sluice.yml. It is set only for an apply that is not recorded in the ledger.
	Project string `json:"project,omitempty"`
	// Started is the ID of the apply's "started" record in the ledger, if there is one.
	Started string `json:"started,omitempty"`
	// Result is how the apply ended, apart from storing its state.
	Result  ledger.Result        `json:"result"`
	Unsaved *engine.UnsavedState `json:"unsaved"`
	// Addresses are resources that the plan changes, masked as they are in the ledger.
	Addresses []string `json:"addresses,omitempty"`
	// Output holds Unsaved.Content if that content is not a JSON object, as with a truncated state file.
	Output []byte `json:"output,omitempty"`
}

// File is a recovery file on disk.
type File struct {
	Path string
	// Digest is the SHA-256 of the stored file. The ledger records it, because age does not authenticate the sender.
	Digest    string
	Encrypted bool
}

// WriteEncrypted writes a recovery file with header and the state in header.Unsaved to the [ArtifactDirectory] of
// checkout, encrypted to publicKeys. No plaintext reaches the disk.
func WriteEncrypted(checkout string, header Header, publicKeys []string) (File, error) {
	var recipients []age.Recipient
	for _, key := range publicKeys {
		recipient, err := ParseRecipient(key)
		if err != nil {
			return File{}, err
		}
		recipients = append(recipients, recipient)
	}
	encrypted, err := age.EncryptReader(bytes.NewReader(encodeState(header)), recipients...)
	if err != nil {
		return File{}, err
	}
	content, err := io.ReadAll(encrypted)
	if err != nil {
		return File{}, err
	}
	directory := filepath.Join(checkout, ArtifactDirectory)
	file := File{
		Path:      filepath.Join(directory, newFileName(header)+encryptedExtension),
		Digest:    textutil.FormatSHA256(content),
		Encrypted: true,
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return File{}, err
	}
	// The file is world-readable, because the process that uploads artifacts can run as another user.
	if err := os.WriteFile(file.Path, content, 0o644); err != nil {
		return File{}, err
	}
	// A failure is ignored, because the state is already stored.
	_ = os.WriteFile(filepath.Join(directory, ".gitignore"), []byte("*\n"), 0o644)
	return file, nil
}

// WritePlain writes a recovery file with header and the state in header.Unsaved to directory, unencrypted and with mode
// 0600. directory must not be uploaded as an artifact.
func WritePlain(directory string, header Header) (File, error) {
	content := encodeState(header)
	file := File{
		Path:   filepath.Join(directory, newFileName(header)+plainExtension),
		Digest: textutil.FormatSHA256(content),
	}
	if err := writePrivateFile(file.Path, content); err != nil {
		return File{}, err
	}
	return file, nil
}

// FindPlain returns the paths of the files that [WritePlain] wrote to directory with a header whose [Header.Project] is
// project and whose [Header.State] is state.
func FindPlain(directory, project, state string) []string {
	var paths []string
	for _, path := range fsutil.ListPathsWithSuffix(directory, plainExtension) {
		if strings.Contains(filepath.Base(path), hashSubject(project, state)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// ReadFile reads the recovery file at path. It returns the header, with the state in Unsaved.Content, and a description
// of the file. It calls loadIdentities for the private keys only if the file is encrypted.
func ReadFile(path string, loadIdentities func() ([]age.Identity, error)) (Header, File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Header{}, File{}, err
	}
	isEncrypted := bytes.HasPrefix(content, []byte(agePrefix))
	file := File{Path: path, Digest: textutil.FormatSHA256(content), Encrypted: isEncrypted}
	if file.Encrypted {
		identities, err := loadIdentities()
		if err != nil {
			return Header{}, file, err
		}
		if content, err = decryptContent(content, identities); err != nil {
			return Header{}, file, fmt.Errorf("decrypting %s: %w", path, err)
		}
	}
	header, err := decodeState(content)
	if err != nil {
		return Header{}, file, fmt.Errorf("%s: %w", path, err)
	}
	return header, file, nil
}

func decryptContent(content []byte, identities []age.Identity) ([]byte, error) {
	plaintext, err := age.Decrypt(bytes.NewReader(content), identities...)
	if _, isWrongKey := errors.AsType[*age.NoIdentityMatchError](err); isWrongKey {
		return nil, errors.New("the file is not encrypted to this key; " +
			"set --identity to the private key of a signer or of an entry in recovery_keys")
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plaintext)
}

// encodeState returns the state header.Unsaved.Content, with header added as the member headerKey.
func encodeState(header Header) []byte {
	header.Version = formatVersion
	var members map[string]json.RawMessage
	if json.Unmarshal(header.Unsaved.Content, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
		header.Output = header.Unsaved.Content
	}
	// Both values can always be encoded, so Marshal cannot fail.
	members[headerKey], _ = json.Marshal(header)
	content, _ := json.MarshalIndent(members, "", "  ")
	return append(content, '\n')
}

// decodeState is the inverse of [encodeState].
func decodeState(content []byte) (Header, error) {
	var members map[string]json.RawMessage
	var header Header
	err := errors.Join(json.Unmarshal(content, &members), json.Unmarshal(members[headerKey], &header))
	if header.Version > formatVersion {
		return header, fmt.Errorf("the recovery file has format version %d, which is too new; upgrade sluice",
			header.Version)
	}
	if err != nil || header.Unsaved == nil {
		// Do not include err, because the JSON decoder's error can quote secrets from the state.
		return header, errors.New("not a recovery file; use the file that is named in the log of the failed apply")
	}
	if header.Output != nil {
		header.Unsaved.Content = header.Output
		return header, nil
	}
	delete(members, headerKey)
	header.Unsaved.Content, err = json.MarshalIndent(members, "", "  ")
	return header, err
}

// newFileName returns a unique name, without an extension, for the recovery file with header. The name has only
// characters that every forge accepts in an artifact.
func newFileName(header Header) string {
	root := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9_]+`).ReplaceAllString(header.Root, "-"), "-")
	name := fmt.Sprintf("%.80s-%s-%.8s", root, hashSubject(header.Project, header.State), ledger.NewID())
	return strings.TrimPrefix(name, "-")
}

// hashSubject returns a short hash of project and state. It is part of a recovery file's name, so that [FindPlain] can
// find the file without reading it.
func hashSubject(project, state string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(project+"\x00"+state)))
}
