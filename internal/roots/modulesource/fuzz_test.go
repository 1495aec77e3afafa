package modulesource

import (
	"net/url"
	"strings"
	"testing"
)

// FuzzParse checks that a pin is parsed unchanged, and that a module's identity contains neither it nor a password.
func FuzzParse(f *testing.F) {
	for _, source := range []string{
		"github.com/acme/modules/vpc",
		"git::https://example.com/acme/modules.git//a/../b",
		"git@example.com:acme/modules.git",
		"hg::https://example.com/m",
		"oci://example.com/acme/m",
		"tfr:///acme/vpc/aws",
		"acme/vpc/aws//modules/a",
	} {
		f.Add(source, "v1.2.3+a b")
	}
	f.Fuzz(func(t *testing.T, source, version string) {
		unpinned, ok := Parse(source, "")
		if !ok || unpinned.Key == "" || strings.Contains(source, "?") {
			return
		}
		pinned, ok := Parse(source+"?"+unpinned.Key+"="+url.QueryEscape(version), "")
		if !ok || pinned.Module != unpinned.Module || pinned.Value != version {
			t.Fatalf("%q is %+v with the pin %q, and %+v without it", source, pinned, version, unpinned)
		}
		const password = "not-for-reports"
		scheme, rest, hasScheme := strings.Cut(source, "://")
		if !hasScheme || strings.Contains(source, password) || strings.Contains(scheme, "/") {
			return
		}
		withPassword, _ := Parse(scheme+"://user:"+password+"@"+rest, "")
		if strings.Contains(withPassword.Module.String(), password) {
			t.Fatalf("the module name %s contains the password", withPassword.Module)
		}
	})
}
