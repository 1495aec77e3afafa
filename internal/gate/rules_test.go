package gate_test

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

func newPublicKey(seed byte) ssh.PublicKey {
	privateKey := ed25519.NewKeyFromSeed(slices.Repeat([]byte{seed}, ed25519.SeedSize))
	publicKey, _ := ssh.NewPublicKey(privateKey.Public())
	return publicKey
}

// allowedSigners lists key 1 for "one" and "alias", and key 2 for "two".
var allowedSigners = "one,alias " + string(ssh.MarshalAuthorizedKey(newPublicKey(1))) +
	"two " + string(ssh.MarshalAuthorizedKey(newPublicKey(2)))

// newRules returns the rules for a commit with the sluice.yml commitYAML, while that of activeYAML is active.
func newRules(t *testing.T, activeYAML, commitYAML string) gate.Rules {
	t.Helper()
	parseSettings := func(text string) *ledger.Settings {
		config, err := spec.Parse("sluice.yml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return gate.CollectSettings(config, allowedSigners, "")
	}
	activation := &ledger.Record{Kind: ledger.SettingsActivated, Settings: parseSettings(activeYAML)}
	rules, err := gate.NewRules(parseSettings(commitYAML), ledger.New(activation))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func formatApplyOp(keys string) string { return "ops: {apply: {kind: apply, " + keys + "}}" }

func newSignedApproval(approver string, keySeed byte) gate.Approval {
	approval := newCommentApproval(approver, "r")
	approval.EvidenceID = "seal:" + approver
	approval.EvidenceKind = ledger.EvidenceSignature
	approval.Key = newPublicKey(keySeed)
	return approval
}

// expectNote decides on a plan of the root "a", formerly named "former", under the approval section approvalYAML.
// The plan must be approved if expectedNote is "", and otherwise must wait with that note.
func expectNote(
	t *testing.T, approvalYAML string, approvals []gate.Approval, authors gate.Authors, expectedNote string,
) {
	t.Helper()
	config := "approval: " + approvalYAML
	plan := newPlan("a", "a1")
	gated := newRules(t, config, config).NewGatedPlan(plan, ledger.History{RootNames: []string{"former"}}, authors)
	input := gate.Input{Op: "apply", Gate: "gate", Plans: []gate.GatedPlan{gated}, Approvals: approvals}
	decision := input.Decide(ledger.New(newRequest("r", plan)), now)
	isApproved := len(decision.Approved) == 1
	notes := strings.Join(decision.Notes, " ")
	if isApproved != (expectedNote == "") || !strings.Contains(notes, expectedNote) {
		t.Errorf("%s with %v: approved = %t, notes = %q; expected the note %q",
			config, approvals, isApproved, notes, expectedNote)
	}
}

func TestWhichApprovalsCount(t *testing.T) {
	type approvals = []gate.Approval
	one, two := newCommentApproval("one", "r"), newCommentApproval("two", "r")
	unverified, reader, unknownAccess := one, one, one
	unverified.EvidenceKind = ""
	reader.Access = gate.Reader
	unknownAccess.Access = gate.UnknownAccess
	for _, test := range []struct {
		approvalYAML string
		approvals    approvals
		expectedNote string
	}{
		{"{}", approvals{one}, ""},
		{"{}", approvals{unverified}, "no evidence"},
		{"{mode: ledger}", approvals{unverified}, ""},
		{"{mode: sealed}", approvals{one}, "no signature"},
		{"{mode: sealed}", approvals{newSignedApproval("one", 1)}, ""},
		{"{mode: sealed}", approvals{newSignedApproval("one", 2)}, "does not list this key"},
		{"{approvers: [one]}", approvals{reader}, "cannot write"},
		{"{}", approvals{unknownAccess}, "does not report"},
		{"{approvers: [ONE]}", approvals{unknownAccess}, ""},
		{"{rules: [{roots: [a], approvers: [two]}]}", approvals{one}, "not among two"},
		{"{rules: [{roots: [b], approvers: [two]}]}", approvals{one}, ""},
		{"{rules: [{roots: [former], approvers: [two]}]}", approvals{one}, "not among two"},
		{"{rules: [{count: 2}]}", approvals{one, two}, ""},
		{"{rules: [{count: 2}]}", approvals{one, newReviewApproval("One", "a1")}, "1 of the 2"},
		{"{rules: [{count: 2}]}", approvals{newSignedApproval("one", 1), newSignedApproval("alias", 1)}, "1 of the 2"},
		{"{rules: [{count: 2}]}", approvals{one, newSignedApproval("alias", 1)}, "1 of the 2"},
		{"{approvers: [one, two], rules: [{count: 2}]}", approvals{one, newSignedApproval("two", 2)}, ""},
	} {
		expectNote(t, test.approvalYAML, test.approvals, gate.Authors{}, test.expectedNote)
	}
}

func TestAuthorsAreExcludedOnlyByARule(t *testing.T) {
	approvals := []gate.Approval{newCommentApproval("one", "r")}
	const excludingRule = "{rules: [{author: false}]}"
	expectNote(t, excludingRule, approvals, gate.Authors{Logins: []string{"one"}}, "author may not")
	expectNote(t, excludingRule, approvals, gate.Authors{HasUnknown: true}, "1 of the 2")
	expectNote(t, "{}", approvals, gate.Authors{Logins: []string{"one"}, HasUnknown: true}, "")
}

func TestActiveSettingsApplyUntilAChangeIsApproved(t *testing.T) {
	never, always := formatApplyOp("gate: never"), formatApplyOp("gate: always")
	onDestroy := formatApplyOp("gate: on-destroy")
	for _, test := range []struct {
		active, commit                              string
		isDestructive, isPlanGated, isSettingsGated bool
	}{
		{active: never, commit: never, isDestructive: true},
		{active: onDestroy, commit: onDestroy},
		{active: onDestroy, commit: onDestroy, isDestructive: true, isPlanGated: true},
		{active: never, commit: always, isPlanGated: true},
		{active: always, commit: never, isPlanGated: true, isSettingsGated: true},
		{active: "ops: {other: {kind: apply, gate: always}}", commit: never, isPlanGated: true, isSettingsGated: true},
		{
			active: formatApplyOp("gate: on-destroy, roots: [dev]"), commit: onDestroy,
			isPlanGated: true, isSettingsGated: true,
		},
		{
			active:      formatApplyOp("gate: on-destroy, trigger: {push: main}"),
			commit:      formatApplyOp("gate: on-destroy, trigger: {push: other}"),
			isPlanGated: true, isSettingsGated: true,
		},
		{active: always, commit: formatApplyOp("gate: always, timeout: 1h"), isPlanGated: true},
	} {
		rules := newRules(t, test.active, test.commit)
		isPlanGated := rules.RequiresApproval("apply", "app", ledger.History{}, test.isDestructive)
		_, isSettingsGated := rules.GetSettingsChange()
		if isPlanGated != test.isPlanGated || isSettingsGated != test.isSettingsGated {
			t.Errorf("%+v: isPlanGated = %t, isSettingsGated = %t", test, isPlanGated, isSettingsGated)
		}
	}
}

func TestRenamedRootKeepsItsGate(t *testing.T) {
	config := formatApplyOp("gate: never, roots: [dev/*]")
	history := ledger.History{RootNames: []string{"prod/app"}}
	if !newRules(t, config, config).RequiresApproval("apply", "dev/app", history, false) {
		t.Error("RequiresApproval = false for a root that was renamed into an ungated Op, expected true")
	}
}

func TestNewUnstableAttributeIsIgnoredUntilItIsActive(t *testing.T) {
	rules := newRules(t,
		"roots: [{dir: live/*, unstable: [a.b.old]}]", "roots: [{dir: live/*, unstable: [a.b.old, a.b.new]}]")
	actual := rules.FilterUnstableAttributes("live/app", []string{"a.b.old", "a.b.new"})
	if expected := []string{"a.b.old"}; !slices.Equal(actual, expected) {
		t.Errorf("attributes = %v, expected %v", actual, expected)
	}
}

func TestDescribeUnsatisfiable(t *testing.T) {
	for approvalYAML, expected := range map[string]string{
		"{mode: sealed, rules: [{count: 3}]}":  "",
		"{rules: [{count: 4}]}":                "",
		"{mode: sealed, rules: [{count: 4}]}":  "needs 4 approvals, but .sluice/allowed_signers has keys for 3",
		"{mode: sealed, approvers: [unknown]}": "needs 1 approval, but .sluice/allowed_signers has keys for 0",
	} {
		actual := newRules(t, "{}", "approval: "+approvalYAML).DescribeUnsatisfiable()
		if !strings.Contains(actual, expected) || (actual == "") != (expected == "") {
			t.Errorf("%s: description = %q, expected %q", approvalYAML, actual, expected)
		}
	}
}

func TestOverrideNeedsAnOverriderInEachVersionWithAPolicy(t *testing.T) {
	const withOverrider, withoutOverrider = "policy: {dirs: [p], overriders: [one]}", "policy: {dirs: [p]}"
	for _, test := range []struct {
		active, commit string
		expectedCount  int
	}{
		{withOverrider, withOverrider, 1},
		{"{}", withOverrider, 1},
		{withOverrider, "policy: {dirs: [p], overriders: [two]}", 2},
		{withoutOverrider, withOverrider, 0},
		{withOverrider, withoutOverrider, 0},
	} {
		actual := newRules(t, test.active, test.commit).ListOverrideRequirements()
		if len(actual) != test.expectedCount {
			t.Errorf("%+v: requirements = %+v", test, actual)
		}
	}
}

func TestSelectGated(t *testing.T) {
	unchanged := gate.Candidate{Root: "app"}
	changed := gate.Candidate{Root: "app", HasChanges: true}
	destructive := gate.Candidate{Root: "app", HasChanges: true, IsDestructive: true}
	alwaysGated := gate.Candidate{Root: "app", IsAlwaysGated: true}
	unfinished := gate.Candidate{Root: "app", History: ledger.History{Last: &ledger.Record{Kind: ledger.Started}}}
	type wave = []gate.Candidate
	for _, test := range []struct {
		gate     string
		wave     wave
		expected []bool
	}{
		{"always", nil, nil},
		{"always", wave{unchanged}, []bool{false}},
		{"always", wave{unchanged, changed}, []bool{true, true}},
		{"always", wave{unchanged, unfinished}, []bool{false, true}},
		{"on-destroy", wave{changed, changed}, []bool{false, false}},
		{"on-destroy", wave{changed, destructive}, []bool{true, true}},
		{"never", wave{changed, destructive}, []bool{false, false}},
		{"never", wave{unfinished, destructive}, []bool{true, false}},
		{"never", wave{changed, alwaysGated}, []bool{true, true}},
	} {
		config := formatApplyOp("gate: " + test.gate)
		if actual := newRules(t, config, config).SelectGated("apply", test.wave); !slices.Equal(actual, test.expected) {
			t.Errorf("%+v: SelectGated = %v", test, actual)
		}
	}
}
