package origin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/origin"
)

func TestStripCredentials(t *testing.T) {
	for _, test := range []struct{ address, expected, secret string }{
		{"https://user:s3cr3t@host/infra.git", "https://host/infra.git", "s3cr3t"},
		{"https://s3cr3t@host:8443/a/b", "https://host:8443/a/b", "s3cr3t"},
		{"https://s3cr3t:x-oauth-basic@host/a/b", "https://host/a/b", "s3cr3t"},
		{"https://user:s3c%2Fr3t@host/a", "https://host/a", "s3c/r3t"},
		{"https://user:s3c/r3t@host/a", "https://host/a", "s3c/r3t"},
		{"https://user:s3c@r3t@host/a", "https://host/a", "s3c@r3t"},
		{"https://host/infra.git?a=1&private_token=s3cr3t", "https://host/infra.git", "s3cr3t"},
		{"https://host/infra.git#s3cr3t", "https://host/infra.git", "s3cr3t"},
		{"ssh://git:s3cr3t@host/infra.git", "ssh://git@host/infra.git", "s3cr3t"},
		{"git:s3cr3t@host:a/b", "git@host:a/b", "s3cr3t"},
		{"helper::https://user:s3cr3t@host/a", "helper::https://host/a", "s3cr3t"},
		{"ssh://deployer@host/infra.git", "ssh://deployer@host/infra.git", ""},
		{"git@host:infra.git", "git@host:infra.git", ""},
		{"https://host/@scope/infra", "https://host/@scope/infra", ""},
		{"/srv/git/a@b.git", "/srv/git/a@b.git", ""},
	} {
		if actual := origin.StripCredentials(test.address); actual != test.expected {
			t.Errorf("StripCredentials(%q) = %q, expected %q", test.address, actual, test.expected)
		}
		secrets := origin.ListSecrets(test.address)
		if test.secret == "" {
			if len(secrets) > 0 {
				t.Errorf("ListSecrets(%q) = %q, expected none", test.address, secrets)
			}
			continue
		}
		if !slices.Contains(secrets, test.secret) {
			t.Errorf("ListSecrets(%q) = %q, expected it to contain %q", test.address, secrets, test.secret)
		}
		text := origin.RedactText("unable to access '"+test.address+"/': "+test.secret+" is invalid", test.address)
		if strings.Contains(text, "s3c") {
			t.Errorf("RedactText left the secret of %q in %q", test.address, text)
		}
	}
}
