// Package sshsig signs and verifies approvals with SSH keys.
//
// A signed approval is a standard SSH signature of a [Statement], which "ssh-keygen -Y verify -n sluice" accepts.
package sshsig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace is the SSH signature namespace of approvals. It prevents a git or file signature from being used as an
// approval, and an approval from being used as such a signature.
const Namespace = "sluice"

// statementFormat is part of every signature and evidence ID on existing ledgers, so it must not change.
const statementFormat = `sluice seal 1
repository %+q
op %+q
gate %+q
request %+q
digest %+q
approver %+q
signed %s
expires %s
reason %+q
`

// Statement holds every value that a signature covers.
type Statement struct {
	Repository string
	Op         string
	Gate       string
	// Request is the request's random ID, so a signature cannot be made in advance or reused for a later request.
	Request  string
	Digest   string
	Approver string
	Signed   time.Time
	Expires  time.Time
	Reason   string
}

// Bytes returns the text that is signed. The values are quoted, so that none can inject another field.
func (s Statement) Bytes() []byte {
	return fmt.Appendf(nil, statementFormat, s.Repository, s.Op, s.Gate, s.Request, s.Digest, s.Approver,
		s.Signed.UTC().Format(time.RFC3339Nano), s.Expires.UTC().Format(time.RFC3339Nano), s.Reason)
}

// ID returns the evidence ID of an approval that signs s. The ID is a hash of the statement and not of the signature,
// because with some algorithms anyone can derive a second valid signature from the first.
func (s Statement) ID() string { return fmt.Sprintf("seal:%.16x", sha256.Sum256(s.Bytes())) }

// Sign returns the armored signature of s.
func (s Statement) Sign(signer ssh.Signer) (string, error) {
	signature, err := sshsig.Sign(bytes.NewReader(s.Bytes()), signer, sshsig.HashSHA512, Namespace)
	if err != nil {
		return "", fmt.Errorf("signing the approval: %w", err)
	}
	return string(sshsig.Armor(signature)), nil
}

// Verify checks that armored is a signature of s, and returns its public key. The caller must look up the key's owner
// with [Signers.ListPrincipals].
func (s Statement) Verify(armored string) (ssh.PublicKey, error) {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return nil, err
	}
	err = sshsig.Verify(bytes.NewReader(s.Bytes()), signature, signature.PublicKey, signature.HashAlgorithm, Namespace)
	return signature.PublicKey, err
}
