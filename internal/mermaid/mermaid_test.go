package mermaid_test

import (
	"testing"

	"github.com/sluice-ci/sluice/internal/mermaid"
)

func TestEscapeText(t *testing.T) {
	for text, expected := range map[string]string{
		"":                        "",
		"live/app-1/aws_vpc.main": "live/app-1/aws_vpc.main",
		"_emphasis_":              "#95;emphasis#95;",
		`a"] --> b`:               "a#34;#93;#32;--#62;#32;b",
		"#quot;":                  "#35;quot#59;",
		"é":                       "#233;",
		"$$x":                     "#36;#8288;#36;x",
		"fa:fa-car":               "fa#58;#8288;fa-car",
	} {
		if actual := mermaid.EscapeText(text); actual != expected {
			t.Errorf("EscapeText(%q) = %q, expected %q", text, actual, expected)
		}
	}
}
