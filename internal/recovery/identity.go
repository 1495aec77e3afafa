package recovery

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
)

// PassphraseFunc prompts the user for the passphrase of the private key at path.
type PassphraseFunc func(path string) ([]byte, error)

// LoadIdentities reads the private keys in paths, which are age identity files or SSH private keys. readPassphrase may
// be nil, in which case a key that needs a passphrase is an error.
func LoadIdentities(paths []string, readPassphrase PassphraseFunc) ([]age.Identity, error) {
	var identities []age.Identity
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		parsed, err := parseIdentities(path, content, readPassphrase)
		if err != nil {
			return nil, fmt.Errorf("reading the private key %s: %w", path, err)
		}
		identities = append(identities, parsed...)
	}
	return identities, nil
}

// parseIdentities parses content, which was read from path, as an age identity file or an SSH private key. For an
// encrypted SSH key, readPassphrase is not called until the key is needed to decrypt a file.
func parseIdentities(path string, content []byte, readPassphrase PassphraseFunc) ([]age.Identity, error) {
	if !bytes.Contains(content, []byte("-----BEGIN ")) {
		identities, err := age.ParseIdentities(bytes.NewReader(content))
		if err != nil {
			// Do not include err, because the age library's error can quote a line of the private key file.
			return nil, errors.New("the file is neither an age identity file nor an SSH private key; " +
				"use the private key's file, not the public key's")
		}
		return identities, nil
	}
	identity, err := agessh.ParseIdentity(content)
	if passphraseErr, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if readPassphrase == nil || passphraseErr.PublicKey == nil {
			return nil, errors.New("the key needs a passphrase; run the command at a terminal, " +
				"with a key in OpenSSH format")
		}
		identity, err = agessh.NewEncryptedSSHIdentity(passphraseErr.PublicKey, content, func() ([]byte, error) {
			return readPassphrase(path)
		})
	}
	return []age.Identity{identity}, err
}
