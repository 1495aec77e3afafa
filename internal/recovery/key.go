package recovery

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// keyExtension ends the name of each private key file that [CreateKey] writes.
const keyExtension = ".key"

// Key is an age key pair.
type Key struct {
	// Public is the value for recovery_keys.
	Public string
	// Path is the private key's file.
	Path string
}

// CreateKey generates a key pair, and writes the private key with mode 0600 to a new file in directory.
// It refuses a directory inside checkout, where the private key could be committed.
func CreateKey(directory, checkout string) (Key, error) {
	if fsutil.IsPhysicallyWithin(checkout, directory) {
		return Key{}, fmt.Errorf("cannot create a recovery key in %s, which is inside the repository; "+
			"set SLUICE_HOME to a directory outside %s", directory, checkout)
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Key{}, fmt.Errorf("generating a recovery key: %w", err)
	}
	public := identity.Recipient().String()
	key := Key{Public: public, Path: filepath.Join(directory, public+keyExtension)}
	if err := writePrivateFile(key.Path, fmt.Appendf(nil, "# public key: %s\n%s\n", public, identity)); err != nil {
		return Key{}, fmt.Errorf("writing a recovery key: %w", err)
	}
	return key, nil
}

// ListKeyFiles returns the private keys that [CreateKey] wrote to directory, sorted by name.
func ListKeyFiles(directory string) []string {
	return fsutil.ListPathsWithSuffix(directory, keyExtension)
}

// FindOrCreateKey returns the first usable key in directory, in order of file name. If there is none, it creates one
// with [CreateKey], and isNew is true.
func FindOrCreateKey(directory, checkout string) (key Key, isNew bool, err error) {
	// Do not use existing keys from a directory inside checkout. CreateKey below returns the error for such a
	// directory.
	if !fsutil.IsPhysicallyWithin(checkout, directory) {
		for _, path := range ListKeyFiles(directory) {
			if public := readPublicKey(path); public != "" {
				return Key{Public: public, Path: path}, false, nil
			}
		}
	}
	key, err = CreateKey(directory, checkout)
	return key, true, err
}

// readPublicKey derives the public key from the private key in path. It returns "" if path holds no X25519 key.
func readPublicKey(path string) string {
	content, _ := os.ReadFile(path)
	identities, _ := age.ParseIdentities(bytes.NewReader(content))
	for _, identity := range identities {
		if x25519, isX25519 := identity.(*age.X25519Identity); isX25519 {
			return x25519.Recipient().String()
		}
	}
	return ""
}

func writePrivateFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
