// Package recovery stores a state that a backend refused, so that it outlives the job.
//
// The copy that a job uploads is encrypted with age. The job holds only public keys, and cannot read it back.
package recovery

import (
	"errors"
	"fmt"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
)

// ArtifactDirectory is where a job writes encrypted states, relative to the top of the checkout.
// GitLab uploads artifacts only from inside the checkout.
const ArtifactDirectory = ".sluice-recovery"

// ParseRecipient parses key, one public key to which the age library can encrypt. It accepts a native "age1" key
// (X25519 or post-quantum), an ssh-ed25519 key, or an ssh-rsa key of at least 2048 bits. The error never quotes key,
// which may be a private key that was pasted by mistake.
func ParseRecipient(key string) (age.Recipient, error) {
	key = strings.TrimSpace(key)
	switch {
	case strings.Contains(strings.ToUpper(key), "AGE-SECRET-KEY-"), strings.Contains(key, "PRIVATE KEY"):
		return nil, errors.New("the value is a private key; create a new key pair, and list only its public key")
	case strings.ContainsAny(key, "\r\n"):
		return nil, errors.New("the value has several lines; list each public key separately")
	case strings.HasPrefix(key, "age1"):
		return parseAgeRecipient(key)
	}
	publicKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key))
	if err != nil {
		return nil, errors.New(`the value is not a valid key; ` +
			`expected a public key that starts with "age1", "ssh-ed25519" or "ssh-rsa"`)
	}
	recipient, err := agessh.ParseRecipient(key)
	if err != nil {
		return nil, fmt.Errorf("recovery files cannot be encrypted to this %s key; "+
			"use a key from age-keygen, an ssh-ed25519 key, or an ssh-rsa key of at least 2048 bits", publicKey.Type())
	}
	return recipient, nil
}

func parseAgeRecipient(key string) (age.Recipient, error) {
	if recipient, err := age.ParseX25519Recipient(key); err == nil {
		return recipient, nil
	}
	if recipient, err := age.ParseHybridRecipient(key); err == nil {
		return unlabeledRecipient{recipient}, nil
	}
	return nil, errors.New("the age public key is malformed, or needs an age plugin; copy the key from age-keygen")
}

// unlabeledRecipient wraps a post-quantum recipient to hide its label. If age sees that label, it refuses to encrypt
// one file both to this recipient and to a signer's SSH key.
type unlabeledRecipient struct{ age.Recipient }
