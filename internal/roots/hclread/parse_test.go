package hclread_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

func TestJSONTranslationPreservesStrings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	fragments := []string{"a", "é", " ", `"`, `\`, `\n`, "\n", "\r\n", "\t", "${a}", "%{a}", "{", "}", "#"}
	for range 500 {
		var text string
		for range random.IntN(8) {
			text += fragments[random.IntN(len(fragments))]
		}
		template := strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text) + `${"!"}`
		for dialect, test := range map[hclread.Dialect]struct{ value, expected string }{
			hclread.VarFile:    {text, text},
			hclread.Terragrunt: {template, text + "!"},
		} {
			src, _ := json.Marshal(map[string]string{"x": test.value})
			file := hclread.ParseFile(src, dialect, true)
			if actual, _ := hclread.NewScope(nil).EvaluateString(file.GetAttr("x")); actual != test.expected {
				t.Fatalf("%s evaluates to %q with error %v, expected %q", src, actual, file.Err, test.expected)
			}
		}
	}
}

func TestNestingLimit(t *testing.T) {
	const count = 2 * hclread.MaxNesting
	for _, test := range []struct {
		name, src         string
		isJSON, isTooDeep bool
	}{
		{"brackets", "x = " + strings.Repeat("[", count), false, true},
		{"operators", "x = " + strings.Repeat("!", count) + "true", false, true},
		{"conditions", "x = " + strings.Repeat("a ? b : ", count) + "c", false, true},
		{"JSON", `{"x": ` + strings.Repeat("[", count), true, true},
		{"a long list", "x = [" + strings.Repeat("{ a = -1 },", count) + "]", false, false},
		{"a long string", `x = "` + strings.Repeat("(-", count) + `"`, false, false},
		{"a long string in JSON", `{"x": "\"` + strings.Repeat("[", count) + `"}`, true, false},
	} {
		err := hclread.ParseFile([]byte(test.src), hclread.VarFile, test.isJSON).Err
		if test.isTooDeep != (err != nil) || test.isTooDeep && !strings.Contains(err.Message, "nested more than") {
			t.Errorf("%s: the error is %v; expected a nesting error: %t", test.name, err, test.isTooDeep)
		}
	}
}

func TestByteOrderMarksAreTreatedAsTheEnginesTreatThem(t *testing.T) {
	if err := hclread.ParseFile([]byte("\ufeff{\"x\": 1}"), hclread.VarFile, true).Err; err != nil {
		t.Errorf("UTF-8 with a byte-order mark is refused: %v", err)
	}
	if hclread.ParseFile([]byte("\xff\xfex\x00=\x001\x00"), hclread.VarFile, false).Err == nil {
		t.Error("UTF-16 is accepted, expected a syntax error")
	}
}

// A file that is being edited may end at any offset.
func TestEveryTruncatedFileIsASyntaxError(t *testing.T) {
	for isJSON, src := range map[bool]string{
		false: `module "a" {
  source   = "../${local.a["b"]}"
  for_each = { for k, v in var.x : k => file("${path.module}/${v}") if !v }
  text     = <<-EOT
    %{ for f in fileset(".", "*") }${templatefile(f, {})}%{ endfor }
  EOT
}
`,
		true: `{"module": {"a": [{"source": "../a", "list": [1, null, {"b": "${file(\"c\")}"}]}]}}`,
	} {
		for length := range len(src) + 1 {
			file := hclread.ParseFile([]byte(src[:length]), hclread.Terraform, isJSON)
			isComplete := length >= len(strings.TrimSpace(src))
			if length > 0 && isComplete != (file.Err == nil) || isComplete && len(file.FileCalls) == 0 {
				t.Errorf("%q: the error is %v, and the file calls are %v", src[:length], file.Err, file.FileCalls)
			}
		}
	}
}
