package sshsig_test

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

var statement = sshsig.Statement{
	Repository: "git.example.com/platform/infra", Op: "apply", Gate: "approve-apply", Request: "request",
	Digest: "sha256:00", Approver: "reviewer", Signed: time.Unix(1, 0), Expires: time.Unix(2, 0), Reason: "two\nlines",
}

// generateKeyFiles runs ssh-keygen, and returns the path of the private key and the text of the public key.
func generateKeyFiles(t *testing.T, keyType string) (privateKeyPath, publicKey string) {
	t.Helper()
	privateKeyPath = filepath.Join(t.TempDir(), "key")
	testenv.RunTool(t, "", testenv.NewEnv(t), "ssh-keygen", "-q", "-t", keyType, "-N", "", "-f", privateKeyPath)
	content, err := os.ReadFile(privateKeyPath + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	return privateKeyPath, string(content)
}

func newInMemorySigner(t *testing.T) ssh.Signer {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

func signStatement(t *testing.T, signer ssh.Signer) string {
	t.Helper()
	signature, err := statement.Sign(signer)
	if err != nil {
		t.Fatal(err)
	}
	return signature
}

func signWithKeyFile(t *testing.T, keyPath string) string {
	t.Helper()
	signer, closeSigner, err := sshsig.OpenKey(keyPath)
	if err != nil {
		t.Fatal(err)
	}
	defer closeSigner()
	return signStatement(t, signer)
}

func verifyWithOpenSSH(t *testing.T, publicKey, signature string) {
	t.Helper()
	directory := t.TempDir()
	for name, content := range map[string]string{"signers": "reviewer " + publicKey, "signature": signature} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(testenv.RequireTool(t, "ssh-keygen"),
		"-Y", "verify", "-n", sshsig.Namespace, "-I", "reviewer", "-f", "signers", "-s", "signature")
	cmd.Dir = directory
	cmd.Stdin = bytes.NewReader(statement.Bytes())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("ssh-keygen: %v: %s", err, output)
	}
}

// startAgent starts an ssh-agent for the test, sets SSH_AUTH_SOCK, and returns the socket's path.
func startAgent(t *testing.T) string {
	t.Helper()
	socketPath := filepath.Join(t.TempDir(), "s")
	t.Setenv("SSH_AUTH_SOCK", socketPath)
	agent := exec.CommandContext(t.Context(), testenv.RequireTool(t, "ssh-agent"), "-D", "-a", socketPath)
	stdout, err := agent.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() })
	// The agent prints its environment variables once it is listening.
	if _, err := stdout.Read(make([]byte, 512)); err != nil {
		t.Fatal(err)
	}
	return socketPath
}

func TestOpenSSHAcceptsTheSignature(t *testing.T) {
	for _, keyType := range []string{"ed25519", "ecdsa", "rsa"} {
		privateKeyPath, publicKey := generateKeyFiles(t, keyType)
		verifyWithOpenSSH(t, publicKey, signWithKeyFile(t, privateKeyPath))
	}
}

func TestSigningWithTheAgent(t *testing.T) {
	socketPath := startAgent(t)
	privateKeyPath, publicKey := generateKeyFiles(t, "rsa")
	if _, _, err := sshsig.OpenKey(privateKeyPath + ".pub"); err == nil || !strings.Contains(err.Error(), "ssh-add") {
		t.Errorf("error for a key that the agent does not have = %v, expected one that names ssh-add", err)
	}
	env := append(testenv.NewEnv(t), "SSH_AUTH_SOCK="+socketPath)
	testenv.RunTool(t, "", env, "ssh-add", "-q", privateKeyPath)
	testenv.RunTool(t, "", env, "ssh-keygen", "-q", "-p", "-P", "", "-N", "a passphrase", "-f", privateKeyPath)
	verifyWithOpenSSH(t, publicKey, signWithKeyFile(t, privateKeyPath+".pub"))
	verifyWithOpenSSH(t, publicKey, signWithKeyFile(t, privateKeyPath))
}

func TestSignatureCoversEveryField(t *testing.T) {
	signature := signStatement(t, newInMemorySigner(t))
	if _, err := statement.Verify(signature); err != nil {
		t.Fatal(err)
	}
	var modified sshsig.Statement
	expectRejection := func() {
		t.Helper()
		if _, err := modified.Verify(signature); err == nil || modified.ID() == statement.ID() {
			t.Errorf("the signature or the ID is also valid for %+v", modified)
		}
	}
	for _, field := range []*string{
		&modified.Repository, &modified.Op, &modified.Gate, &modified.Request, &modified.Digest, &modified.Approver,
		&modified.Reason,
	} {
		modified = statement
		*field += "x"
		expectRejection()
	}
	for _, field := range []*time.Time{&modified.Signed, &modified.Expires} {
		modified = statement
		*field = time.Unix(3, 0)
		expectRejection()
	}
}

func TestParseSigners(t *testing.T) {
	key := newInMemorySigner(t).PublicKey()
	encodedKey := string(ssh.MarshalAuthorizedKey(key))
	content := "# People\n\n" +
		"one,two " + encodedKey +
		"\"three\"\tnamespaces=\"git,sluice\" " + encodedKey +
		`git-only namespaces="git" ` + encodedKey +
		`expired valid-before="20200101" ` + encodedKey +
		`future valid-after="29990101Z" ` + encodedKey
	signers, err := sshsig.ParseSigners("signers", content)
	actual := signers.ListPrincipals(key, time.Now())
	if expected := []string{"one", "two", "three"}; err != nil || !slices.Equal(actual, expected) {
		t.Errorf("principals = %v, %v; expected %v", actual, err, expected)
	}
	for line, expected := range map[string]string{
		encodedKey:                             "signers:1: expected a login",
		"* " + encodedKey:                      "is a pattern",
		"one, " + encodedKey:                   "empty login",
		"one cert-authority " + encodedKey:     "not supported",
		`one valid-after="soon" ` + encodedKey: "is not a time",
	} {
		if _, err := sshsig.ParseSigners("signers", line); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: error = %v, expected %q", line, err, expected)
		}
	}
}
