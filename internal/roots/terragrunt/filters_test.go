package terragrunt

import (
	"strings"
	"testing"
)

func TestFiltersSelectUnits(t *testing.T) {
	unitDirs := []string{"live/a", "live/eu", "live/eu/a", "live/eu/b"}
	for queries, expected := range map[string]string{
		"":          "live/a live/eu live/eu/a live/eu/b",
		"a":         "live/a live/eu/a",
		"{a}":       "live/a",
		"!name=a":   "live/eu live/eu/b",
		"./eu/**":   "live/eu/a live/eu/b",
		"./eu/* !b": "live/eu/a",
	} {
		var filters []filter
		for query := range strings.FieldsSeq(queries) {
			parsed, isSupported := parseFilter(query)
			if !isSupported {
				t.Fatalf("the query %q is refused", query)
			}
			parsed.File = "live/" + filtersFile
			filters = append(filters, parsed)
		}
		var selected []string
		for _, dir := range unitDirs {
			if findExcludingFilter(filters, dir) == nil {
				selected = append(selected, dir)
			}
		}
		if actual := strings.Join(selected, " "); actual != expected {
			t.Errorf("%q selects %q, expected %q", queries, actual, expected)
		}
	}
}

func TestUnsupportedFiltersAreRefused(t *testing.T) {
	for _, query := range []string{"!", "db...", "[main...HEAD]", "a | b", "type=unit", "/absolute"} {
		if parsed, isSupported := parseFilter(query); isSupported {
			t.Errorf("the query %q is parsed as %+v, expected a refusal", query, parsed)
		}
	}
}
