package modulesource_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots/modulesource"
)

func TestParseNameNormalizesEquivalentSources(t *testing.T) {
	for expected, spellings := range map[string][]string{
		"github.com/acme/modules//vpc": {
			"git::https://github.com/acme/modules.git//vpc?ref=v1",
			"github.com/acme/modules//vpc",
			"github.com/Acme/modules.git/vpc/",
			"git@github.com:acme/modules.git//vpc",
			"git::ssh://git@github.com:22/acme/modules//./vpc?depth=1",
			"git::https://user:hunter2@GitHub.com/acme/modules//vpc",
			"https://github.com/acme/modules.git//vpc",
		},
		"github.com/acme/modules//vpc2":    {"github.com/acme/modules//vpc2"},
		"github.com/acme/modules//vpc/nat": {"github.com/acme/modules/vpc//nat"},
		"github.com/acme/modules": {
			"github.com/acme/modules",
			"git::git@github.com:acme/modules.git//.",
			"github.com/acme/modules.git//?ref=v1",
		},
		"git.example.com/modules": {
			"git::https://me:hunter2@git.example.com/modules.git",
			"git@git.example.com:modules.git",
		},
		"git.example.com/a/b//vpc": {"git.example.com/a/b//vpc", "git::ssh://git@git.example.com:2222/a/b.git//vpc"},
		"/srv/modules//vpc":        {"git::file:///srv/modules.git//vpc"},
		"acme/vpc/aws": {
			"acme/vpc/aws",
			"registry.terraform.io/Acme/vpc/aws",
			"tfr:///acme/vpc/aws?version=1.0.0",
			"tfr://registry.opentofu.org/acme/vpc/aws",
		},
		"acme/vpc/aws//modules/nat":     {"acme/vpc/aws//modules/nat", "tfr:///acme/vpc/aws//modules/nat"},
		"app.terraform.io/acme/vpc/aws": {"app.terraform.io/acme/vpc/aws", "tfr://app.terraform.io/acme/vpc/aws"},
		"oci://example.com:5000/m/vpc": {
			"oci://example.com:5000/m/vpc?tag=1",
			"oci://Example.com:5000/m/vpc?digest=sha256:ab",
		},
	} {
		for _, spelling := range spellings {
			if pin, ok := modulesource.ParseName(spelling); !ok || pin.Module.String() != expected {
				t.Errorf("%s is %q, expected %s", spelling, pin.Module, expected)
			}
		}
	}
	for _, source := range []string{"", "vpc", "./a/b/c", "../a/b", "modules/vpc", "s3::https://example.com/a/b.zip"} {
		if pin, ok := modulesource.ParseName(source); ok {
			t.Errorf("%q is the module %s, expected none", source, pin.Module)
		}
	}
}

func TestMatchesVersion(t *testing.T) {
	commit := strings.Repeat("a1", 20)
	for _, test := range []struct {
		source, constraint, version string
		expected                    bool
	}{
		{"a/b/c", "= v1.4", "1.4.0", true},
		{"a/b/c", "~> 1.4.0", "1.4.0", false},
		{"a/b/c", "1.4.0-rc.1", "1.4.0", false},
		{"github.com/a/b?ref=v1.4.0", "", "1.4.0", false},
		{"github.com/a/b?ref=vpc%2Fv1.4.0", "", "vpc/v1.4.0", true},
		{"github.com/a/b?ref=" + commit, "", commit[:7], true},
		{"oci://a.b/c?tag=20250101", "", "2025010", false},
	} {
		pin, _ := modulesource.Parse(test.source, test.constraint)
		if actual := pin.MatchesVersion(test.version); actual != test.expected {
			t.Errorf("%+v matches %q: %t, expected %t", pin, test.version, actual, test.expected)
		}
	}
}
