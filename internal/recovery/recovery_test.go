package recovery

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/engine"
)

func requireValue[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func formatSSHKey(publicKey any) string {
	return string(ssh.MarshalAuthorizedKey(requireValue(ssh.NewPublicKey(publicKey))))
}

func TestParseRecipientRefusesWithoutQuotingTheValue(t *testing.T) {
	identity := requireValue(age.GenerateX25519Identity())
	public := identity.Recipient().String()
	ecdsaKey := formatSSHKey(requireValue(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public())
	for key, expected := range map[string]string{
		identity.String():      "is a private key",
		public[:len(public)-1]: "malformed",
		public + "\n" + public: "several lines",
		"reviewer":             "expected a public key",
		ecdsaKey:               "this ecdsa-sha2-nistp256 key",
	} {
		_, err := ParseRecipient(key)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), key) {
			t.Errorf("the error is %v, expected one with %q and without the value", err, expected)
		}
	}
}

func TestCreateKeyRefusesTheCheckout(t *testing.T) {
	checkout := t.TempDir()
	if _, err := CreateKey(filepath.Join(checkout, "home", "recovery"), checkout); err == nil {
		t.Error("CreateKey wrote a private key inside the checkout")
	}
	key := requireValue(CreateKey(filepath.Join(t.TempDir(), "recovery"), checkout))
	if mode := requireValue(os.Stat(key.Path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key has mode %#o, expected 0600", mode)
	}
}

func TestEachKindOfKeyDecryptsOneFile(t *testing.T) {
	directory := t.TempDir()
	ageKey := requireValue(CreateKey(directory, t.TempDir()))
	hybrid := requireValue(age.GenerateHybridIdentity())
	sshKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	sshBlock := requireValue(ssh.MarshalPrivateKeyWithPassphrase(sshKey, "", []byte("passphrase")))
	keyFiles := ListKeyFiles(directory)
	otherKeys := map[string][]byte{"hybrid": []byte(hybrid.String()), "ssh": pem.EncodeToMemory(sshBlock)}
	for name, content := range otherKeys {
		keyFiles = append(keyFiles, filepath.Join(directory, name))
		if err := writePrivateFile(filepath.Join(directory, name), content); err != nil {
			t.Fatal(err)
		}
	}
	const state = `{"lineage":"secret-lineage","serial":12345678901234567890}`
	header := Header{Root: "../live/app@prod", State: "s3://bucket/app"}
	header.Unsaved = &engine.UnsavedState{Content: []byte(state)}
	checkout := t.TempDir()
	publicKeys := []string{ageKey.Public, hybrid.Recipient().String(), formatSSHKey(sshKey.Public())}
	written := requireValue(WriteEncrypted(checkout, header, publicKeys))
	if !strings.HasPrefix(written.Path, filepath.Join(checkout, ArtifactDirectory, "live-app-prod-")) {
		t.Errorf("the file is %s, expected one named after the root in %s", written.Path, ArtifactDirectory)
	}
	if bytes.Contains(requireValue(os.ReadFile(written.Path)), []byte("secret-lineage")) || len(keyFiles) != 3 {
		t.Errorf("the file holds plaintext, or %v are not 3 keys", keyFiles)
	}
	for _, keyFile := range keyFiles {
		read, file, err := ReadFile(written.Path, func() ([]age.Identity, error) {
			return LoadIdentities([]string{keyFile}, func(string) ([]byte, error) { return []byte("passphrase"), nil })
		})
		if err != nil {
			t.Fatalf("%s: %v", keyFile, err)
		}
		var content bytes.Buffer
		if json.Compact(&content, read.Unsaved.Content) != nil || content.String() != state || file != written {
			t.Errorf("%s: read %s from %v, expected %s from %v", keyFile, &content, file, state, written)
		}
	}
}

func TestTruncatedStateIsStoredUnchanged(t *testing.T) {
	directory := t.TempDir()
	header := Header{Root: "app", State: "state", Project: "project"}
	header.Unsaved = &engine.UnsavedState{Content: []byte(`{"lineage":"a`), Partial: true}
	written := requireValue(WritePlain(directory, header))
	read, _, err := ReadFile(written.Path, nil)
	if err != nil || !read.Unsaved.Partial || !bytes.Equal(read.Unsaved.Content, header.Unsaved.Content) {
		t.Errorf("read %+v, %v, expected %+v", read.Unsaved, err, header.Unsaved)
	}
	if len(FindPlain(directory, "project", "state")) != 1 || len(FindPlain(directory, "other", "state")) != 0 {
		t.Error("FindPlain must find the file for its own project only")
	}
}
