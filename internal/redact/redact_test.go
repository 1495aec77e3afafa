package redact

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

func newMasks(secrets ...string) *Masks {
	masks := &Masks{}
	masks.Add(secrets...)
	return masks
}

func TestRedact(t *testing.T) {
	for _, test := range []struct {
		name           string
		secrets        []string
		text, expected string
	}{
		{"inside a string", []string{"hunter2"}, "xhunter2y", "x***y"},
		{"overlapping", []string{"abcdefgh", "efghijkl", "cdefgh"}, "<abcdefghijkl>", "<***>"},
		{
			"short", []string{"on", "42"},
			`on once "on" a\non 42 142 x%3A42 turn_on`, `*** once "***" a\n*** *** 142 x%3A*** turn_on`,
		},
		{"blank", []string{"", " \n", "-", "},"}, "a - b },\n", "a - b },\n"},
		{"quoted", []string{"a\"b\\c${d}\x01"}, `"a\"b\\c${d}\x01" "a\"b\\c$${d}\x01"`, `"***" "***"`},
		{
			"lines", []string{"first line\r\n  second line\r\n}\r\n"},
			"  - first line\n  +   second line\n}", "  - ***\n  +   ***\n}",
		},
		{"wrapped", []string{"correct horse battery"}, "not correct horse\n  battery.\n  Next", "not ***.\n  Next"},
		{
			"JSON", []string{`{"k":["p\u003cw\"d",90071992547409931]}`},
			`k = ["p<w\"d", 90071992547409931]`, `k = ["***", ***]`,
		},
		{"file", []string{"hunter2\n"}, "aHVudGVyMg== aHVudGVyMgo=", "*** ***"},
		{"decoded", []string{"aHVudGVyMg=="}, "hunter2", "***"},
		{
			"hashes", []string{"hunter2"},
			"2ab96390c7dbe3439de74d0c9b0b1767 f3bbbd66a63d4bf1747940578ec3d0103530e21d " +
				"9S+9MrKzuG/4jvbEkGKChfSCrxXdyylUH5S89Saj9sc=",
			"*** *** ***",
		},
	} {
		if actual := newMasks(test.secrets...).Redact(test.text); actual != test.expected {
			t.Errorf("%s: the text is %q, expected %q", test.name, actual, test.expected)
		}
	}
}

func TestCredentialFormatsAndPatterns(t *testing.T) {
	masks, err := New([]string{`acme-\d+`, `z*`})
	if err != nil {
		t.Fatal(err)
	}
	// The credentials are assembled at run time, so that secret scanners do not flag this file.
	filler := func(length int) string { return strings.Repeat("X", length) }
	formatKeyLine := func(boundary string) string { return "-----" + boundary + " RSA PRIVATE KEY-----" }
	twoResources := formatKeyLine("BEGIN") + "\"\n  # a.b will be destroyed\n\"" + formatKeyLine("END")
	for _, test := range []struct{ text, expected string }{
		{"id acme-12.", "id ***."},
		{"AKIA" + filler(16) + " ghp_" + filler(36), "*** ***"},
		{"glpat-" + filler(20) + " xoxb-" + filler(12), "*** ***"},
		{"aws_secret_access_key = " + filler(40), "aws_secret_access_key = ***"},
		{"AccountKey=" + filler(86) + "==;Next", "AccountKey=***;Next"},
		{"eyJ" + filler(10) + ".eyJ" + filler(9) + "." + filler(9), "***"},
		{"pg://user:p@ss@db:5432/x", "pg://user:***@db:5432/x"},
		{formatKeyLine("BEGIN") + "\n  + AAAA\n" + formatKeyLine("END"), "***"},
		{formatKeyLine("BEGIN") + `\nAAAA\n` + formatKeyLine("END"), "***"},
		{"https://host:443/a@b high global ASIA-PAC", "https://host:443/a@b high global ASIA-PAC"},
		{twoResources, twoResources},
	} {
		if actual := masks.Redact(test.text); actual != test.expected {
			t.Errorf("Redact(%q) = %q, expected %q", test.text, actual, test.expected)
		}
	}
	if _, err := New([]string{"("}); err == nil || !strings.Contains(err.Error(), `"("`) {
		t.Errorf("the error for an invalid pattern is %v, expected it to quote the pattern", err)
	}
}

func TestAnySecretInAnyForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("abcXYZ019 \n\t\"\\<&%+/?~é日")
	for range 500 {
		runes := make([]rune, 6+random.IntN(150))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		secret := "S" + string(runes) + "S"
		masks := newMasks(secret)
		inJSON, _ := json.Marshal(secret)
		forms := []string{
			secret, strconv.Quote(secret), string(inJSON), url.QueryEscape(secret), url.PathEscape(secret),
		}
		for _, form := range forms {
			if actual := masks.Redact("w" + strings.Trim(form, `"`) + "w"); actual != "w***w" {
				t.Fatalf("%q became %q", form, actual)
			}
		}
		truncated := secret[:strings.LastIndexAny(secret[:len(secret)-1], "SabcXYZ")]
		if actual := masks.Redact(truncated); !utf8.ValidString(actual) {
			t.Fatalf("the result is not valid UTF-8: %q", actual)
		}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			for offset := range 3 {
				// What is left encodes the neighbours, and at most four bits at each end.
				actual := masks.Redact(encoding.EncodeToString([]byte("www"[:offset] + secret + "w")))
				before, after, ok := strings.Cut(actual, Mask)
				if !ok || len(before) > 3 || len(strings.TrimRight(after, "=")) > 3 {
					t.Fatalf("%q in base64 at %d became %q", secret, offset, actual)
				}
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	masks := newMasks()
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			secret := fmt.Sprint("secret-", i)
			masks.Add(secret)
			if masks.Redact(secret) != Mask {
				t.Errorf("%s is not masked", secret)
			}
		})
	}
	group.Wait()
}

// BenchmarkText should show a constant time for each byte of text, apart from the cache misses of more secrets.
func BenchmarkText(b *testing.B) {
	for _, size := range []struct{ secrets, megabytes int }{{10, 1}, {1000, 1}, {10_000, 1}, {10_000, 10}} {
		newSecret := func(i int) string {
			return fmt.Sprintf("token-%x", sha256.Sum256([]byte{byte(i), byte(i >> 8)}))[:38]
		}
		masks := newMasks()
		for i := range size.secrets {
			masks.Add(newSecret(i))
		}
		var text strings.Builder
		for i := 0; text.Len() < size.megabytes<<20; i++ {
			fmt.Fprintf(&text, "  # terraform_data.r%d will be updated in-place\n      ~ input = %q -> \"token-%d\"\n",
				i, newSecret(i%size.secrets), i)
		}
		b.Run(fmt.Sprintf("%d secrets %d MiB", size.secrets, size.megabytes), func(b *testing.B) {
			b.SetBytes(int64(text.Len()))
			for b.Loop() {
				masks.Redact(text.String())
			}
		})
	}
}
