package sshsig

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// OpenKey returns the signer for the key file at path. For a public key, or a private key with a passphrase, the
// signer uses ssh-agent. Call closeSigner after signing.
func OpenKey(path string) (signer ssh.Signer, closeSigner func(), err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	signer, err = ssh.ParsePrivateKey(content)
	if err == nil {
		return signer, func() {}, nil
	}
	if passphraseErr, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && passphraseErr.PublicKey != nil {
		return openAgentKey(path, passphraseErr.PublicKey)
	}
	if publicKey, _, _, _, publicKeyErr := ssh.ParseAuthorizedKey(content); publicKeyErr == nil {
		return openAgentKey(path, publicKey)
	}
	return nil, nil, fmt.Errorf("%s: %w; give a private key, or the .pub file of a key in ssh-agent", path, err)
}

// openAgentKey returns ssh-agent's signer for publicKey. path is used only in errors.
func openAgentKey(path string, publicKey ssh.PublicKey) (ssh.Signer, func(), error) {
	connection, err := net.Dial("unix", os.Getenv("SSH_AUTH_SOCK"))
	if err != nil {
		return nil, nil, fmt.Errorf("connecting to ssh-agent for the key %s: %w; start it and run ssh-add", path, err)
	}
	closeConnection := func() { connection.Close() }
	signers, err := agent.NewClient(connection).Signers()
	for _, signer := range signers {
		if isSameKey(signer.PublicKey(), publicKey) {
			return signer, closeConnection, nil
		}
	}
	closeConnection()
	return nil, nil, errors.Join(fmt.Errorf("ssh-agent does not have the key %s; add it with ssh-add", path), err)
}

func isSameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
