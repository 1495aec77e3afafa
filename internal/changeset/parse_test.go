package changeset

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-ci/sluice/ops/spec"
)

const recordedPlansDir = "../../testdata/plans"

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func readRecordedPlan(t *testing.T, name string) string {
	t.Helper()
	return readFile(t, filepath.Join(recordedPlansDir, name))
}

func mustParse(t *testing.T, planJSON string) *Plan {
	t.Helper()
	plan, err := Parse([]byte(planJSON))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// formatPlan returns the JSON of a plan with the given top-level members.
func formatPlan(members string) string {
	return `{"format_version":"1.2","planned_values":{},` + members + `}`
}

// formatUpdate returns the JSON of one resource change. extraMembers are added to its "change" object.
func formatUpdate(address, before, after string, extraMembers ...string) string {
	resourceType, _, _ := strings.Cut(address, ".")
	quotedAddress, _ := json.Marshal(address)
	members := append(slices.Clip(extraMembers), `"actions":["update"],"before":`+before+`,"after":`+after)
	return fmt.Sprintf(`{"address":%s,"type":"%s","change":{%s}}`,
		quotedAddress, resourceType, strings.Join(members, ","))
}

func formatChanges(changes ...string) string {
	return `"resource_changes":[` + strings.Join(changes, ",") + `]`
}

func TestRecordedPlansAreCounted(t *testing.T) {
	expected := map[string]Counts{
		"aws-create": {Create: 2, Outputs: 1}, "aws-no-op": {}, "no-op": {},
		"create": {Create: 1}, "update": {Update: 1}, "drift": {Update: 1}, "destroy": {Delete: 1},
		"import": {Import: 1}, "moved": {Move: 1}, "outputs-only": {Outputs: 1}, "removed": {Forget: 1},
		"replace": {Replace: 1}, "replace-create-first": {Replace: 1}, "invoke": {Create: 1, Invoke: 1},
		"sensitive": {Create: 5, Outputs: 1}, "sensitive-update": {Update: 3, Replace: 2, Outputs: 1},
		"sensitive-destroy": {Delete: 5, Outputs: 1}, "documents": {Create: 1, Update: 3, Replace: 1},
		"twice-plain": {Update: 7, Replace: 2, Outputs: 1},
	}
	paths, _ := filepath.Glob(recordedPlansDir + "/*/*.json")
	if len(paths) < len(expected) {
		t.Fatalf("found only %d plans", len(paths))
	}
	for _, path := range paths {
		counts := expected[filepath.Base(filepath.Dir(path))]
		isDestructive := counts.Delete+counts.Replace+counts.Forget+counts.Invoke > 0
		actual := mustParse(t, readFile(t, path)).CountChanges()
		if actual != counts || (actual.CountDestructive() > 0) != isDestructive {
			t.Errorf("%s has %v, of which %d destructive; expected %v", path, actual, actual.CountDestructive(), counts)
		}
	}
}

func TestUnusualChanges(t *testing.T) {
	plan := mustParse(t, formatPlan(formatChanges(
		`{"address":"a.x[10]","deposed":"00ff","change":{"actions":["delete"]}}`,
		`{"address":"a.x[10]","previous_address":"a.old","change":{"actions":["update"],"importing":{"id":"1"}}}`,
		`{"address":"a.x[2]","action_reason":"replace_because_cannot_update",
			"change":{"actions":["create","delete"],"replace_paths":[["zone"],["env","KEY"]]}}`,
		`{"address":"b.new","change":{"actions":["create","archive"]}}`,
		`{"address":"b.none","change":{}}`,
		`{"address":"data.d.x","mode":"data","change":{"actions":["read"]}}`,
	)))
	expected := []Change{
		{Address: "a.x[2]", Action: Replace, Reason: "env, zone cannot change in place"},
		{Address: "a.x[10]", Action: Update, From: "a.old", Imported: true},
		{Address: "a.x[10]", Action: Delete, Deposed: "00ff", Reason: "left over from a failed replacement"},
		{Address: "b.new", Action: Unknown, Reason: "Sluice does not know the action [create, archive]"},
		{Address: "b.none", Action: Unknown, Reason: "Sluice does not know the action []"},
	}
	if diff := cmp.Diff(expected, plan.ListChanges()); diff != "" {
		t.Error(diff)
	}
	const summary = "1 to destroy, 1 to replace, 2 unknown actions, 1 to update, 1 to move, 1 to import"
	if actual := plan.CountChanges().String(); actual != summary {
		t.Errorf("the summary is %q, expected %q", actual, summary)
	}
}

func TestNilAndZeroPlansHaveNoChanges(t *testing.T) {
	noOp := mustParse(t, readRecordedPlan(t, "aws-no-op/tofu.json"))
	for _, plan := range []*Plan{nil, {}} {
		plan = plan.ApplyIgnoreRules([]spec.Ignore{{Address: "*"}})
		matched := plan.ListMatchedUnstable(Binding{Unstable: []string{"*"}})
		if !plan.CountChanges().IsZero() || len(plan.ListChanges())+len(plan.ListSecrets())+len(matched) > 0 {
			t.Errorf("%#v has changes, secrets or unstable values", plan)
		}
		hashes := plan.HashAttributes(testBinding, redactNothing)
		changed := ListChangedParts(hashes, noOp.HashAttributes(testBinding, redactNothing))
		if plan.ComputeDigest(testBinding) != noOp.ComputeDigest(testBinding) || len(changed) > 0 {
			t.Errorf("the digest or the hashes of %#v differ from those of a no-op plan", plan)
		}
	}
}

func TestParseRejectsInvalidInput(t *testing.T) {
	deepValue := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	for _, test := range []struct{ input, expected string }{
		{" \n", "empty"},
		{"PK\x03\x04CANARY", "binary plan"},
		{"CANARY will be created", "not JSON"},
		{`["CANARY"]`, "not a plan"},
		{`{"name":"CANARY"}`, "not a plan"},
		{formatPlan(formatChanges("null")), "not a plan"},
		{`null`, "not a plan"},
		{`{"format_version":"1.0","values":{"root_module":{}}}`, "a state"},
		{`{"version":4,"lineage":"CANARY","resources":[]}`, "a state"},
		{`{"@level":"info"}` + "\n" + `{"@level":"info"}`, `log of "plan -json"`},
		{`{"format_version":"1.2","variables":{"a":{"value":"CANARY`, "truncated"},
		{`{"format_version":"2.0","planned_values":{}}`, "unsupported plan format"},
		{formatPlan(`"errored":true`), "planning failed"},
		{formatPlan(formatChanges(formatUpdate("a.b", "1", deepValue))), "nested more than 200"},
		{
			formatPlan(`"prior_state":{"values":{"root_module":{"resources":[{"values":` + deepValue + `}]}}}`),
			"nested more than 200",
		},
	} {
		_, err := Parse([]byte(test.input))
		if err == nil || !strings.Contains(err.Error(), test.expected) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%.60q: the error is %v, expected %q and no value", test.input, err, test.expected)
		}
	}
}

func TestDigestIgnoresEncodingAndIndentation(t *testing.T) {
	text := readRecordedPlan(t, "documents/tofu.json")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text + "\r\n")
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	var pretty strings.Builder
	encoder := json.NewEncoder(&pretty)
	encoder.SetIndent("", "\t")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(tree); err != nil {
		t.Fatal(err)
	}
	expected := computeDigest(t, text)
	for name, variant := range map[string]string{
		"BOM":      "\ufeff" + text,
		"UTF-16":   utf16,
		"indented": strings.ReplaceAll(pretty.String(), "\n", "\r\n"),
	} {
		if actual := computeDigest(t, variant); actual != expected {
			t.Errorf("%s: the digest is %s, expected %s", name, actual, expected)
		}
	}
}

const moduleWithSecret = `{"child_modules":[{"resources":[
	{"values":{"a":["plain","state"]},"sensitive_values":{"a":[false,true]}}]}]}`

func TestListSecretsReadsEverySection(t *testing.T) {
	change := formatUpdate("a.b", `{"x":"unmarked before","y":"plain"}`, `{"x":"after","y":"plain"}`,
		`"after_sensitive":{"x":true}`)
	drift := formatUpdate("a.b", `{"x":{"deep":"drift"}}`, `null`, `"before_sensitive":{"x":true}`)
	plan := mustParse(t, formatPlan(formatChanges(change)+`,"resource_drift":[`+drift+`],
		"variables":{"s":{"value":{"k":["variable",12345678901234567890,true,null,""]}},"open":{"value":"plain"}},
		"output_changes":{"o":{"actions":["no-op"],"before":"output","after":"output","after_sensitive":true}},
		"action_invocations":[{"address":"action.a.b","config_values":{"t":"action"},"config_sensitive":{"t":true}}],
		"prior_state":{"values":{"outputs":{"o":{"sensitive":true,"value":"state output"}},
			"root_module":`+moduleWithSecret+`}},
		"configuration":{"root_module":{"variables":{"s":{"sensitive":true,"default":"default"}},"module_calls":{"m":{
			"expressions":{"v":{"constant_value":"argument"},"w":{"constant_value":"plain"}},
			"module":{"variables":{"v":{"sensitive":true,"default":"module default"}},
				"outputs":{"o":{"sensitive":true,"expression":{"constant_value":"module output"}}}}}}}}`))
	expected := []string{
		"12345678901234567890", "action", "after", "argument", "default", "drift", "module default", "module output",
		"output", "state", "state output", "unmarked before", "variable",
	}
	if diff := cmp.Diff(expected, plan.ListSecrets()); diff != "" {
		t.Error(diff)
	}
}

func TestListStateSecrets(t *testing.T) {
	for state, expected := range map[string][]string{
		`{"values":{"root_module":` + moduleWithSecret + `}}`: {"state"},
		`{"format_version":"1.0"}`:                            nil,
	} {
		if actual, err := ListStateSecrets([]byte(state)); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("ListStateSecrets(%s) = %q, %v; expected %q", state, actual, err, expected)
		}
	}
}

func TestListScalars(t *testing.T) {
	actual := ListScalars(json.RawMessage(` {"key":["a\"\\", 1.50, false]} `))
	if expected := []string{"1.50", `a"\`}; !slices.Equal(actual, expected) {
		t.Errorf("the scalars are %q, expected %q", actual, expected)
	}
}

func TestApplyIgnoreRules(t *testing.T) {
	drift := readRecordedPlan(t, "drift/tofu.json")
	scaled := formatPlan(formatChanges(formatUpdate(`asg.web["a"]`,
		`{"size":1,"tags":null,"etag":"x"}`, `{"size":2,"tags":{"a.b/c":"d"}}`, `"after_unknown":{"etag":true}`)))
	for _, test := range []struct {
		plan, address  string
		attributes     []string
		remainingCount int
	}{
		{drift, "aws_vpc.*", nil, 0},
		{drift, "aws_vpc.main", []string{"tags.Name"}, 0},
		{drift, "*", []string{`tags["Name"]`}, 0},
		{drift, "*", []string{"tags.Owner"}, 1},
		{drift, "*", []string{"tag"}, 1},
		{drift, "aws_vpc.mai", nil, 1},
		{scaled, "asg.web[*]", []string{"size"}, 1},
		{scaled, "asg.web[*]", []string{"size", "tags.a"}, 1},
		{scaled, "asg.web[*]", []string{"size", "tags.a.b/c"}, 0},
		{readRecordedPlan(t, "replace/tofu.json"), "*", []string{"*"}, 1},
	} {
		plan := mustParse(t, test.plan)
		rule := spec.Ignore{Address: test.address, Attributes: test.attributes}
		remaining := plan.ApplyIgnoreRules([]spec.Ignore{rule}).ListChanges()
		if len(remaining) != test.remainingCount {
			t.Errorf("the rule %+v leaves %v, expected %d changes", rule, remaining, test.remainingCount)
		}
		if len(plan.ListChanges()) != 1 {
			t.Error("the original plan was modified")
		}
	}
}
