package changeset

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"
)

// FuzzParse checks that whitespace does not affect what is read from a plan, and that no diff has a sensitive value.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"format_version":"1.2","resource_changes":[{"address":"a.b","change":{` +
		`"actions":["delete","create"],"before":{"x":[1,"\"\\"],"p":"old"},"after":{"x":[],"p":"new"},` +
		`"after_unknown":{"id":true},"after_sensitive":{"p":true},"replace_paths":[["x"]],"importing":{"id":"i"}}}]}`))
	f.Add([]byte(`{"format_version":"1.0","variables":{"v":{"value":{"a b":1e3}}},` +
		`"output_changes":{"o":{"actions":["update"],"after":"s","after_sensitive":true}},` +
		`"configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		plan, err := Parse(data)
		var indentedJSON bytes.Buffer
		if err != nil || json.Indent(&indentedJSON, data, "", "\t") != nil {
			return
		}
		indented := mustParse(t, indentedJSON.String())
		if plan.CountChanges() != indented.CountChanges() ||
			!slices.Equal(plan.ListSecrets(), indented.ListSecrets()) ||
			!reflect.DeepEqual(maps.Collect(plan.ListDiffs()), maps.Collect(indented.ListDiffs())) {
			t.Fatal("the indented plan has different changes, secrets or diffs")
		}
		for _, attributes := range plan.ListDiffs() {
			for _, attribute := range attributes {
				if attribute.Sensitive && attribute.Before.Text+attribute.After.Text != "" {
					t.Fatalf("the sensitive attribute %s has a value", attribute.Path)
				}
			}
		}
	})
}
