package rootstatus_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

// loadRoots returns one root of each type. "dependent" depends on "plain". "ping" and "pong" read each other's state.
func loadRoots(t *testing.T) *roots.Set {
	t.Helper()
	const provider = "provider \"null\" {}\n"
	formatStateRead := func(root, extraArguments string) string {
		return provider + "data \"terraform_remote_state\" \"x\" {\n  backend = \"local\"\n" +
			"  config = { path = \"../" + root + "/terraform.tfstate\" }\n" + extraArguments + "}\n"
	}
	checkout := testenv.NewCheckout(t, map[string]string{
		"plain/main.tf":          provider,
		"dependent/main.tf":      formatStateRead("plain", ""),
		"ping/main.tf":           formatStateRead("pong", "  defaults = {}\n"),
		"pong/main.tf":           formatStateRead("ping", ""),
		"script/main.tf":         provider + "data \"external\" \"x\" {}\n",
		"unpinned/main.tf":       provider + "module \"m\" {\n  source = \"acme/vpc/aws\"\n}\n",
		"unit/terragrunt.hcl":    "",
		"skipped/terragrunt.hcl": "skip = true\n",
	})
	tree, err := (&git.Repo{Dir: checkout.Dir}).ReadWorkTree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	rootSet, err := roots.Load(t.Context(), tree, ".", &spec.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	return rootSet
}

// buildLedger converts a comma-separated list of events to records. An event is "TYPE[@COMMIT][ ROOT]", in which COMMIT
// defaults to "old" and ROOT to defaultRoot. [newEventRecord] lists the types.
func buildLedger(rootSet *roots.Set, defaultRoot, events string) *ledger.Ledger {
	var records []*ledger.Record
	for event := range strings.FieldsFuncSeq(events, func(r rune) bool { return r == ',' }) {
		fields := append(strings.Fields(event), defaultRoot)
		eventType, commit, hasCommit := strings.Cut(fields[0], "@")
		if !hasCommit {
			commit = "old"
		}
		record := newEventRecord(rootSet.GetRoot(fields[1]), eventType)
		record.Commit = commit
		records = append(records, record)
	}
	return ledger.New(records...)
}

// newEventRecord returns a record about root. Any eventType that has no case is the result of a finished record.
func newEventRecord(root *roots.Root, eventType string) *ledger.Record {
	subject := ledger.StateSubject(root.State)
	record := &ledger.Record{
		Kind: ledger.Finished, ID: eventType, Op: "apply", Gate: "gate", Root: root.Name, Subject: subject,
		Inputs: root.ComputeFingerprint(), Result: ledger.Applied,
	}
	switch eventType {
	case "started":
		record.Kind, record.Result = ledger.Started, ""
	case "unsaved":
		record.Kind, record.Amends, record.Unsaved = ledger.Started, "started", &ledger.UnsavedState{}
	case "plan-failed", "excluded":
		record.Kind, record.Refusal = ledger.Refused, ledger.RefusalReason(eventType)
	case "request":
		return newRequest(eventType, now.Add(time.Hour), subject)
	case "expired-request":
		return newRequest(eventType, now, subject)
	case "destroy-request":
		record = newRequest(eventType, now.Add(time.Hour), subject)
		record.Operation = ledger.OperationDestroy
	case "manual":
		record.Inputs = ""
	case "other-inputs":
		record.Inputs = "sha256:0"
	case "destroyed-other-inputs":
		record.Inputs, record.Result = "sha256:0", ledger.Destroyed
	case "teardown-failed":
		record.Result, record.Teardown = ledger.Destroyed, new(false)
	case "outputs":
		record.Changes.Outputs = 1
	case "adopted":
		record.Subject = ledger.AdoptionSubject(root.State)
	case "unlocked":
		record.Kind, record.Subject = ledger.Unlocked, ledger.LockSubject(root.State)
	default:
		record.Result = ledger.Result(eventType)
	}
	return record
}

// newRequest returns a request for subjects. The digest of each plan is its subject's ID.
func newRequest(id string, expires time.Time, subjects ...ledger.Subject) *ledger.Record {
	request := &ledger.Record{Kind: ledger.Pending, ID: id, Op: "apply", Gate: "gate", Expires: expires}
	for _, subject := range subjects {
		request.Roots = append(request.Roots, ledger.Planned{Subject: subject, Digest: subject.ID})
	}
	request.Digest = ledger.ComputeSetDigest(request.Roots)
	return request
}

func newBranch() rootstatus.Branch {
	return rootstatus.Branch{Head: "head", Ancestors: map[string]bool{"old": true, "head": true}}
}

func TestGetStatus(t *testing.T) {
	t.Parallel()
	rootSet := loadRoots(t)
	for _, test := range []struct {
		root, events   string
		expectedCode   rootstatus.Code
		expectedReason string
	}{
		{"plain", "applied", rootstatus.Current, ""},
		{"plain", "baseline", rootstatus.Current, ""},
		{"plain", "failed, unchanged", rootstatus.Current, ""},
		{"plain", "plan-failed, applied", rootstatus.Current, ""},
		{"plain", "applied, destroy-request", rootstatus.Current, ""},
		{"plain", "destroyed", rootstatus.Current, "was destroyed"},

		{"plain", "", rootstatus.OutOfDate, "has no apply"},
		{"plain", "adopted", rootstatus.OutOfDate, "has no apply"},
		{"plain", "applied, abandoned", rootstatus.OutOfDate, "has no apply"},
		{"plain", "manual", rootstatus.OutOfDate, "was by hand"},
		{"plain", "other-inputs", rootstatus.OutOfDate, "inputs differ from those at old"},
		{"plain", "destroyed-other-inputs", rootstatus.OutOfDate, "inputs differ"},
		{"plain", "applied@fork", rootstatus.OutOfDate, "fork, is not in this branch's history"},
		{"plain", "applied, expired-request", rootstatus.OutOfDate, "never approved"},

		{"plain", "applied, request@head", rootstatus.Waiting, "plan of commit head waits at the gate gate"},
		{"plain", "plan-failed, request", rootstatus.Waiting, "waits"},
		{"plain", "failed, request", rootstatus.Waiting, "waits"},

		{"plain", "applied, plan-failed@head", rootstatus.Failed, "plan of commit head failed"},
		{"plain", "request, plan-failed", rootstatus.Failed, "plan of commit old failed"},
		{"plain", "applied, failed", rootstatus.Failed, "apply of commit old ended as failed"},
		{"plain", "cancelled", rootstatus.Failed, "ended as cancelled"},

		{"plain", "applied, started@head", rootstatus.InspectionRequired, "head started and has not finished"},
		{"plain", "started, unlocked, request", rootstatus.InspectionRequired, "has not finished"},
		{"plain", "started, unsaved", rootstatus.InspectionRequired, "not in the backend"},
		{"skipped", "started, unsaved", rootstatus.InspectionRequired, "not in the backend"},

		{"dependent", "outputs plain, started, applied", rootstatus.Current, ""},
		{"dependent", "applied, applied plain", rootstatus.Current, ""},
		{"dependent", "applied, outputs plain", rootstatus.OutOfDate, "outputs of plain changed"},
		{"dependent", "started, outputs plain, applied", rootstatus.OutOfDate, "outputs of plain changed"},
		{"dependent", "destroyed, outputs plain", rootstatus.Current, "was destroyed"},
		{"ping", "applied, outputs pong", rootstatus.OutOfDate, "outputs of pong changed"},

		{"script", "applied", rootstatus.OutOfDate, "has not been planned at commit head"},
		{"script", "unchanged@head", rootstatus.Current, ""},
		{"script", "destroyed", rootstatus.Current, "was destroyed"},

		{"skipped", "failed", rootstatus.Excluded, "skip"},
		{"skipped", "started", rootstatus.Excluded, "; an apply of commit old started"},
		{"unit", "excluded@head", rootstatus.Excluded, "Terragrunt excluded"},
		{"unit", "excluded", rootstatus.OutOfDate, "has no apply"},
		{"unit", "excluded@head, applied@head", rootstatus.Current, ""},
		{"unit", "excluded@head, plan-failed@head", rootstatus.Failed, "failed"},
	} {
		view := rootstatus.New(rootSet, buildLedger(rootSet, test.root, test.events), newBranch(), now)
		actual := view.GetStatus(rootSet.GetRoot(test.root))
		isReasonCorrect := strings.Contains(actual.Reason, test.expectedReason) &&
			(actual.Reason == "") == (test.expectedReason == "")
		if actual.Code != test.expectedCode || !isReasonCorrect {
			t.Errorf("%+v: status = %s (%s)", test, actual.Code, actual.Reason)
		}
		hasOpenRequest := strings.Contains(" "+test.events, " request")
		isUnverified := test.root == "script" && test.expectedCode == rootstatus.OutOfDate
		if (actual.Request != nil) != hasOpenRequest || actual.IsUnverified != isUnverified ||
			actual.IsUnordered != (test.root == "ping") {
			t.Errorf("%+v: status = %+v, which has an unexpected request or flag", test, actual)
		}
	}
}

func TestDestroyedRootWithAnOlderFingerprintFormatIsCurrent(t *testing.T) {
	t.Parallel()
	rootSet := loadRoots(t)
	root, branch := rootSet.GetRoot("plain"), newBranch()
	branch.UnchangedSinceDestroy = map[string]bool{root.State: true}
	view := rootstatus.New(rootSet, buildLedger(rootSet, "plain", "destroyed-other-inputs"), branch, now)
	if actual := view.GetStatus(root); actual.Code != rootstatus.Current {
		t.Errorf("status = %+v, expected current", actual)
	}
}

func TestListCommitsToCheckOmitsChangedRoots(t *testing.T) {
	t.Parallel()
	rootSet := loadRoots(t)
	records := buildLedger(rootSet, "plain", "applied@first, other-inputs@second script, failed@third unit")
	if actual := rootstatus.ListCommitsToCheck(rootSet, records); !slices.Equal(actual, []string{"first"}) {
		t.Errorf("commits = %v, expected only first", actual)
	}
}

func TestListRemovedRoots(t *testing.T) {
	t.Parallel()
	rootSet := loadRoots(t)
	for events, isExpected := range map[string]bool{
		"applied": true, "failed": true, "started": true, "teardown-failed": true,
		"destroyed": false, "applied, abandoned": false, "request": false, "adopted": false, "unlocked": false,
	} {
		records := buildLedger(rootSet, "plain", events)
		if removed := rootstatus.ListRemovedRoots(records, nil); (len(removed) == 1) != isExpected {
			t.Errorf("%s: %d removed roots, expected one: %t", events, len(removed), isExpected)
		}
		usedStates := rootstatus.ListUsedStates(rootSet, records)
		if removed := rootstatus.ListRemovedRoots(records, usedStates); len(removed) > 0 {
			t.Errorf("%s: a root that still exists is listed as removed", events)
		}
	}
}

func TestClassifyDifference(t *testing.T) {
	t.Parallel()
	rootSet := loadRoots(t)
	current := rootstatus.Status{Code: rootstatus.Current}
	outOfDate := rootstatus.Status{Code: rootstatus.OutOfDate}
	unverified := rootstatus.Status{Code: rootstatus.OutOfDate, IsUnverified: true}
	for _, test := range []struct {
		root                      string
		status                    rootstatus.Status
		hasDrift, isDriftExpected bool
	}{
		{"plain", current, false, true},
		{"plain", outOfDate, true, false},
		{"script", current, false, true},
		{"script", unverified, false, false},
		{"script", unverified, true, true},
		{"unpinned", current, false, false},
		{"unpinned", current, true, true},
	} {
		isDrift, _ := rootstatus.ClassifyDifference(rootSet.GetRoot(test.root), test.status, test.hasDrift)
		if isDrift != test.isDriftExpected {
			t.Errorf("%+v: isDrift = %t", test, isDrift)
		}
	}
}
