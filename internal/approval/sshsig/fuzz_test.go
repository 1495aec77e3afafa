package sshsig

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

// FuzzParseSigners checks that a key is valid only for a login in the first field of its line, and never for a pattern.
func FuzzParseSigners(f *testing.F) {
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	if err != nil {
		f.Fatal(err)
	}
	encodedKey := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	f.Add("# team\r\nauthor,reviewer KEY laptop\r\n")
	f.Add(`"author" namespaces="git,sluice",valid-after="20200101",valid-before="209901011200Z" KEY` + "\n* KEY\n")
	f.Add("author, KEY\n\"author\",reviewer KEY\n")
	f.Fuzz(func(t *testing.T, content string) {
		content = strings.ReplaceAll(content, "KEY", encodedKey)
		signers, _ := ParseSigners("signers", content)
		for _, login := range signers.ListPrincipals(key, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)) {
			isListed := slices.ContainsFunc(strings.Split(content, "\n"), func(line string) bool {
				fields := strings.Fields(line)
				return len(fields) > 2 && fields[0][0] != '#' && strings.Contains(fields[0], login)
			})
			if login == "" || strings.ContainsAny(login, `*?!"`) || !isListed {
				t.Fatalf("the key is valid for %q", login)
			}
		}
	})
}
