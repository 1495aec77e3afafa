package changeset

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/argon2"
	"pgregory.net/rapid"
)

var testBinding = Binding{
	Root: "app", Intent: "apply", Engine: "tofu", Version: "1.11.5", Backend: "s3://state/app", Workspace: "default",
	Inputs: "sha256:5d41",
}

func redactNothing(text string) string { return text }

// formatDocument returns the canonical document that the digest hashes.
func formatDocument(plan *Plan, binding Binding) string {
	var document strings.Builder
	writer := bufio.NewWriter(&document)
	plan.writeDocument(recordWriter{writer}, binding)
	_ = writer.Flush()
	return document.String()
}

func computeDigest(t *testing.T, planJSON string) string {
	t.Helper()
	return mustParse(t, planJSON).ComputeDigest(testBinding)
}

func TestDigestMatchesTheManual(t *testing.T) {
	plan := mustParse(t, readRecordedPlan(t, "update/tofu.json"))
	document := formatDocument(plan, testBinding)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(document)))
	if actual := plan.ComputeDigest(testBinding); actual != digest {
		t.Errorf("the digest is %s, expected the document's SHA-256 %s", actual, digest)
	}
	page := readFile(t, "../../docs/digest.md")
	if !strings.Contains(page, "```text\n"+document+"```") || !strings.Contains(page, digest) {
		t.Errorf("docs/digest.md should show\n%s%s", document, digest)
	}
}

func TestDigestOfSensitivePlanUsesArgon2(t *testing.T) {
	plan := mustParse(t, readRecordedPlan(t, "sensitive/tofu.json"))
	sum := sha256.Sum256([]byte(formatDocument(plan, testBinding)))
	key := argon2.IDKey(sum[:], []byte("sluice-plan 1 app"), 2, 19*1024, 1, 32)
	expected := fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "argon2id 64:%x\n", key)))
	if actual := plan.ComputeDigest(testBinding); actual != expected {
		t.Errorf("the digest is %s, expected %s", actual, expected)
	}
}

func TestPlanningAgainGivesTheSameDigest(t *testing.T) {
	for _, engine := range []string{"tofu", "terraform"} {
		first := readRecordedPlan(t, "twice-plain/"+engine+".1.json")
		second := readRecordedPlan(t, "twice-plain/"+engine+".2.json")
		if first == second || computeDigest(t, first) != computeDigest(t, second) {
			t.Errorf("%s: expected two different files with one digest", engine)
		}
	}
}

func TestDigestIgnoresOrderAndNoOps(t *testing.T) {
	const noOp = `{"address":"a.c","change":{"actions":["no-op"],"before":1,"after":1}}`
	other := formatUpdate("a.b", "1", "2")
	original := formatPlan(formatChanges(formatUpdate("a.a", `{"x":1,"y":2}`, "3"), other))
	reordered := formatPlan(formatChanges(other, noOp, formatUpdate("a.a", `{"y":2,"x":1}`, "3")))
	if computeDigest(t, original) != computeDigest(t, reordered) {
		t.Error("the order or a no-op changes the digest")
	}
}

func TestCombineDigests(t *testing.T) {
	combined := CombineDigests([]string{"a", "b"})
	if combined != CombineDigests([]string{"b", "a"}) {
		t.Error("the order changes the combined digest")
	}
	if combined == CombineDigests([]string{"ab"}) {
		t.Error("two digests combine to the same digest as their concatenation")
	}
}

func TestEveryDifferenceChangesTheDigest(t *testing.T) {
	base := formatUpdate("a.b", "1", "2")
	editBase := func(old, replacement string) string {
		return formatChanges(strings.Replace(base, old, replacement, 1))
	}
	variants := []string{
		formatChanges(), formatChanges(base), editBase("a.b", "a.c"), editBase(":1", ":0"),
		editBase(`"update"`, `"create","delete"`), editBase(`"update"`, `"delete","create"`),
		editBase(`"update"`, `"read"`),
		editBase("{", `{"deposed":"0a",`), editBase("{", `{"previous_address":"a.z",`),
		editBase("{", `{"provider_name":"other",`),
		formatChanges(base) + `,"variables":{"v":{"value":1}}`,
		formatChanges(base) + `,"variables":{"v":{"value":2}}`,
		`"output_changes":{"o":{"actions":["create"],"after":1}}`,
		`"output_changes":{"o":{"actions":["create"],"after":2}}`,
		`"action_invocations":[{"address":"action.a.b","config_values":1}]`,
		`"action_invocations":[{"address":"action.a.b","config_values":2}]`,
	}
	for _, after := range []string{
		`"2"`, "null", `"null"`, "9007199254740992", "9007199254740993", "[]", "{}",
		`{"a.b":1}`, `{"a":{"b":1}}`, `{"0":1}`, "[1]", "[1,2]", "[2,1]",
		`"x","after_sensitive":true`, `"y","after_sensitive":true`, `2,"after_unknown":true`,
		`2,"importing":{"id":"x"}`, `2,"importing":{"id":"y"}`,
	} {
		variants = append(variants, editBase(":2", ":"+after))
	}
	nameByDigest := map[string]string{}
	assertUnique := func(name, digest string) {
		if other, ok := nameByDigest[digest]; ok {
			t.Errorf("one digest for\n%s\n%s", name, other)
		}
		nameByDigest[digest] = name
	}
	for _, members := range variants {
		assertUnique(members, computeDigest(t, formatPlan(members)))
	}
	otherValues := map[reflect.Kind]any{
		reflect.String: "other", reflect.Map: map[string]string{"aws": "6"}, reflect.Slice: []string{"x.y.z"},
	}
	for field := range reflect.TypeFor[Binding]().Fields() {
		if field.Name == "HasUnmarkedSecrets" { // It affects only a plan with changes, so it is tested below.
			continue
		}
		binding := testBinding
		reflect.ValueOf(&binding).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(otherValues[field.Type.Kind()]))
		assertUnique(field.Name, (*Plan)(nil).ComputeDigest(binding))
	}
	unmarked := testBinding
	unmarked.HasUnmarkedSecrets = true
	assertUnique("HasUnmarkedSecrets", mustParse(t, formatPlan(formatChanges(base))).ComputeDigest(unmarked))
}

// generateValue generates JSON values up to depth levels deep, whose strings have the characters of paths.
func generateValue(depth int) *rapid.Generator[any] {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a01.[]\"\\ :,\n<é")), 0, 3, -1)
	scalar := rapid.OneOf(text.AsAny(), rapid.SampledFrom([]any{nil, true, 0, 1}))
	if depth == 0 {
		return scalar
	}
	child := generateValue(depth - 1)
	return rapid.OneOf(scalar, rapid.SliceOfN(child, 0, 3).AsAny(), rapid.MapOfN(text, child, 0, 3).AsAny())
}

func TestValuesShareADigestOnlyWhenEqual(t *testing.T) {
	values := generateValue(3)
	valueByDigest := map[string]string{}
	for seed := range 3000 {
		value, _ := json.Marshal(values.Example(seed))
		digest := computeDigest(t, formatPlan(formatChanges(formatUpdate("a.b", "null", string(value)))))
		if other, ok := valueByDigest[digest]; ok && other != string(value) {
			t.Fatalf("one digest for %s and %s", value, other)
		}
		valueByDigest[digest] = string(value)
	}
}

func TestComparePathsIsATotalOrder(t *testing.T) {
	generator := rapid.StringOfN(rapid.RuneFrom([]rune("019.-a[]")), 0, 4, -1)
	var paths []string
	for seed := range 400 {
		paths = append(paths, generator.Example(seed))
	}
	slices.SortFunc(paths, comparePaths)
	for i, earlier := range paths {
		for _, later := range paths[i:] {
			if order := comparePaths(earlier, later); order > 0 || order == 0 && earlier != later {
				t.Fatalf("%q is sorted before %q, but comparePaths returns %d", earlier, later, order)
			}
		}
	}
}

func TestUnstableValuesAreExcluded(t *testing.T) {
	newPlan := func(buildTime, size, action string) *Plan {
		after := `{"size":` + size + `,"tags":{"Built":` + buildTime + `},"rule":[{"at":` + buildTime + `}]}`
		change := strings.Replace(formatUpdate(`module.m["x"].a.b`, "{}", after), "update", action, 1)
		return mustParse(t, formatPlan(formatChanges(change)+
			`,"variables":{"now":{"value":`+buildTime+`}}`+
			`,"output_changes":{"at":{"actions":["create"],"after":[`+buildTime+`]}}`))
	}
	matching := []string{"*.tags.Built", `module.m["x"].a.b.rule[*].at`, "output.at", "var.now"}
	binding := testBinding
	binding.Unstable = append([]string{`module.m["x"].a.b`, "module.m", "*.siz"}, matching...)
	base, rebuilt := newPlan("1", "1", "update"), newPlan("2", "1", "update")
	if base.ComputeDigest(binding) != rebuilt.ComputeDigest(binding) {
		t.Error("an unstable value changes the digest")
	}
	baseHashes := base.HashAttributes(binding, redactNothing)
	if changed := ListChangedParts(baseHashes, rebuilt.HashAttributes(binding, redactNothing)); len(changed) > 0 {
		t.Errorf("an unstable value changes the hashes of %q", changed)
	}
	if base.ComputeDigest(binding) == newPlan("1", "2", "update").ComputeDigest(binding) {
		t.Error("a stable value does not change the digest")
	}
	if actual := base.ListMatchedUnstable(binding); !slices.Equal(actual, matching) {
		t.Errorf("the matched patterns are %q, expected %q", actual, matching)
	}
	binding.Unstable = []string{"*"}
	if base.ComputeDigest(binding) == newPlan("1", "1", "delete").ComputeDigest(binding) {
		t.Error("the action does not change the digest")
	}
}

func TestListChangedParts(t *testing.T) {
	redact := strings.NewReplacer("CANARY1", "***", "CANARY2", "***").Replace
	hashChanges := func(changes ...string) AttributeHashes {
		return mustParse(t, formatPlan(formatChanges(changes...))).HashAttributes(testBinding, redact)
	}
	// hashLargePlan sets a.first.x to firstValue, and updates count other resources.
	hashLargePlan := func(count int, addressFormat, firstValue string) AttributeHashes {
		changes := []string{formatUpdate("a.first", `{"x":0}`, `{"x":`+firstValue+`}`)}
		for i := range count {
			changes = append(changes, formatUpdate(fmt.Sprintf(addressFormat, i), `{"x":0}`, `{"x":1}`))
		}
		return hashChanges(changes...)
	}
	const oneType, manyTypes = "b.r%d", "b%d.r"
	setTag := func(name string) string {
		return formatUpdate("a.b", `{"n":1}`, `{"n":2,"tags":{"Name":"`+name+`"}}`)
	}
	setSecret := func(secret string) string {
		after := `{"env":{"` + secret + `":"` + secret + `"}}`
		return formatUpdate(`a.b["CANARY1"]`, `{}`, after, `"after_sensitive":{"env":true}`)
	}
	tagged := hashChanges(setTag("x"))
	upgraded := testBinding
	upgraded.Version = "2"
	upgraded.Providers = map[string]string{"aws": "6"}
	for _, test := range []struct {
		before, after AttributeHashes
		expected      string
	}{
		{tagged, hashChanges(setTag("x")), ""},
		{tagged, hashChanges(setTag("y")), "a.b.tags.Name"},
		{tagged, hashChanges(strings.Replace(setTag("x"), "update", "delete", 1)), "a.b (another action)"},
		{
			tagged, hashChanges(formatUpdate("c.d", "{}", `{"n":1}`)),
			"a.b (no longer in the plan); c.d (new in the plan)",
		},
		{hashChanges(setTag("CANARY1")), hashChanges(setTag("CANARY2")), ""},
		{hashChanges(setSecret("one")), hashChanges(setSecret("two")), ""},
		{
			(*Plan)(nil).HashAttributes(testBinding, redact), (*Plan)(nil).HashAttributes(upgraded, redact),
			"engine version; provider aws",
		},
		{hashLargePlan(60, oneType, "1"), hashLargePlan(60, oneType, "2"), "a.first"},
		{hashLargePlan(500, oneType, "1"), hashLargePlan(500, oneType, "2"), "a.*"},
		{hashLargePlan(500, manyTypes, "1"), hashLargePlan(500, manyTypes, "2"), "resources"},
		{hashLargePlan(2, oneType, "1"), hashLargePlan(500, oneType, "1"), "b.*"},
	} {
		if actual := strings.Join(ListChangedParts(test.before, test.after), "; "); actual != test.expected {
			t.Errorf("the changed parts are %q, expected %q", actual, test.expected)
		}
		if len(test.after) > maxPlanHashes+10 || strings.Contains(fmt.Sprint(test.after), "CANARY") {
			t.Errorf("there are too many hashes, or a key has a secret: %v", test.after)
		}
	}
}
