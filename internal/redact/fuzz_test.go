package redact

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// FuzzRedact checks that a secret is masked between any texts, in each form that an engine prints.
func FuzzRedact(f *testing.F) {
	f.Add("password = ", "hunter2-é", "\n")
	f.Add("a  \t", "two\n  lines of \"it\"", "z")
	f.Add("", `{"key": "inner-value"}`, "\xff")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		// A short secret is masked only as a whole word, and one with an asterisk can be part of the mask itself.
		isShort := len(strings.Trim(collapseWhitespace(secret), " ")) < minSubstringLength
		if isShort || isTrivial(secret) || strings.Contains(secret, "*") {
			return
		}
		var masks Masks
		masks.Add(secret)
		inBase64 := base64.StdEncoding.EncodeToString([]byte(secret))
		for _, form := range []string{secret, strconv.Quote(secret), url.QueryEscape(secret), inBase64} {
			if actual := masks.Redact(before + form + after); strings.Contains(actual, form) {
				t.Fatalf("%q is left in %q", form, actual)
			}
		}
	})
}
