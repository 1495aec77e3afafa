package executor_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

const gateName = "approve-apply"

// memoryStore is a ledger without git.
type memoryStore struct {
	mu      sync.Mutex
	records []ledger.Record
	// failWrite, if set, is asked before each write.
	failWrite func(records []ledger.Record) error
}

func (s *memoryStore) GetCached() *ledger.Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.buildLedger()
}

func (s *memoryStore) buildLedger() *ledger.Ledger {
	records := make([]*ledger.Record, len(s.records))
	for i, record := range s.records {
		records[i] = &record
	}
	return ledger.New(records...)
}

func (s *memoryStore) UpdateLifecycle(_ context.Context, decide ledger.UpdateFunc) (*ledger.Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records, err := decide(s.buildLedger())
	if err == nil && s.failWrite != nil {
		err = s.failWrite(records)
	}
	if err != nil {
		return s.buildLedger(), err
	}
	for _, record := range records {
		record.ID, record.At = cmp.Or(record.ID, ledger.NewID()), time.Now()
		s.records = append(s.records, record)
	}
	return s.buildLedger(), nil
}

func (s *memoryStore) appendRecords(records ...ledger.Record) {
	_, _ = s.UpdateLifecycle(context.Background(), ledger.Append(records...)) // Only failWrite can fail it.
}

// fixture is a ledger and its surroundings, shared by the runs of one test.
type fixture struct {
	t        *testing.T
	store    *memoryStore
	settings *ledger.Settings
	// superseded has the names of the roots that a newer commit supersedes.
	superseded []string
	// activeRuns has the IDs of the runs that are still running.
	activeRuns []string
	runCount   int
	// executed has "ROOT DIGEST" for each call of Execute.
	executed []string
}

func newFixture(t *testing.T, opGate spec.Gate) *fixture {
	settings := &ledger.Settings{
		Gates:    map[string]ledger.GateSettings{"apply": {Gate: opGate}},
		Approval: spec.Approval{Mode: spec.Ledger},
	}
	return &fixture{t: t, store: &memoryStore{}, settings: settings}
}

func (f *fixture) newExecutor(runGate executor.Gate) *executor.Executor {
	f.t.Helper()
	rules, err := gate.NewRules(f.settings, f.store.GetCached())
	if err != nil {
		f.t.Fatal(err)
	}
	f.runCount++
	runGate.Name, runGate.Timeout = cmp.Or(runGate.Name, gateName), time.Hour
	return executor.New(executor.Config{
		Template:  ledger.Record{Op: "apply", Operation: ledger.OperationApply, Run: fmt.Sprint("run", f.runCount)},
		Gate:      runGate,
		Rules:     rules,
		Store:     f.store,
		Source:    f,
		Approvals: f,
		Monitor:   f,
		Pool:      f,
		AddNotes:  func(...string) {},
	})
}

// runOperation runs operation in a new run, and returns the state of each change.
func (f *fixture) runOperation(operation *fakeOperation) []executor.State {
	f.t.Helper()
	changes, err := f.newExecutor(executor.Gate{}).Run(f.t.Context(), operation)
	if err != nil {
		f.t.Fatal(err)
	}
	return listStates(changes)
}

func listStates(changes []*executor.Change) []executor.State {
	states := make([]executor.State, len(changes))
	for i, change := range changes {
		states[i] = change.GetState()
	}
	return states
}

// approveOpenRequests writes one approval for each open request, and returns the requests.
func (f *fixture) approveOpenRequests() []*ledger.Record {
	requests := f.store.GetCached().ListOpenRequests(time.Now())
	for _, request := range requests {
		f.store.appendRecords(ledger.Record{Kind: ledger.Approval, Op: request.Op, Request: request.ID, By: "reviewer"})
	}
	return requests
}

// listKinds returns the kind of each record, with its result or refusal after a colon.
func (f *fixture) listKinds() string {
	var kinds []string
	for _, record := range f.store.records {
		kind := fmt.Sprintf("%s:%s%s", record.Kind, record.Result, record.Refusal)
		kinds = append(kinds, strings.TrimSuffix(kind, ":"))
	}
	return strings.Join(kinds, " ")
}

func (f *fixture) expectLedger(expected string) {
	f.t.Helper()
	if actual := f.listKinds(); actual != expected {
		f.t.Errorf("ledger = %q, expected %q", actual, expected)
	}
}

func (f *fixture) expectStates(actual []executor.State, expected ...executor.State) {
	f.t.Helper()
	if !slices.Equal(actual, expected) {
		f.t.Fatalf("states = %v, expected %v; ledger: %s", actual, expected, f.listKinds())
	}
}

func (f *fixture) expectExecuted(expected ...string) {
	f.t.Helper()
	if !slices.Equal(f.executed, expected) {
		f.t.Errorf("executed = %q, expected %q", f.executed, expected)
	}
}

func (f *fixture) FindSuperseded(
	_ context.Context, _ *ledger.Ledger, _ gate.Rules, targets []executor.Target,
) (map[ledger.Subject]string, error) {
	reasons := map[ledger.Subject]string{}
	for _, target := range targets {
		if slices.Contains(f.superseded, target.RootName) {
			reasons[target.Subject] = "superseded"
		}
	}
	return reasons, nil
}

func (f *fixture) CollectEvidence(
	_ context.Context, l *ledger.Ledger, _ gate.Rules, _ gate.Input,
) (executor.Evidence, error) {
	evidence := executor.Evidence{ListMissingRecords: func(*ledger.Ledger, []string) []ledger.Record { return nil }}
	for _, record := range l.Records {
		if record.Kind == ledger.Approval {
			evidence.Approvals = append(evidence.Approvals, gate.Approval{
				EvidenceID: record.EvidenceID(), By: record.By, Request: record.Request,
				At: record.At, Expires: record.At.Add(time.Hour),
			})
		}
	}
	return evidence, nil
}

func (*fixture) FindAuthors(context.Context, *ledger.Ledger, gate.Rules, ledger.Subject) (gate.Authors, error) {
	return gate.Authors{}, nil
}

func (*fixture) FormatApproveCommand(request *ledger.Record) string { return "approve " + request.Gate }

func (f *fixture) IsRunActive(_ context.Context, record *ledger.Record) (isActive, isKnown bool) {
	return slices.Contains(f.activeRuns, record.Run), true
}

func (*fixture) LoadHistory(l *ledger.Ledger, subject ledger.Subject) ledger.History {
	return l.History(subject)
}

func (*fixture) RunParallel(ctx context.Context, _ string, rootNames []string, work func(int)) (skipped []int) {
	for index := range rootNames {
		if ctx.Err() != nil {
			skipped = append(skipped, index)
		} else {
			work(index)
		}
	}
	return skipped
}

// fakeOperation proposes fixed changes.
type fakeOperation struct {
	fixture    *fixture
	proposals  []executor.Proposal
	resolution executor.Resolution
	// onPropose, onPrepare and onExecute, if set, run inside those stages.
	onPropose func()
	onPrepare func() error
	onExecute func(*executor.Recorder) bool
}

func (f *fixture) newOperation(proposals ...executor.Proposal) *fakeOperation {
	return &fakeOperation{fixture: f, proposals: proposals, resolution: executor.Record}
}

// newProposal returns a change to the root rootName, whose state has the same name.
func newProposal(rootName, digest string) executor.Proposal {
	subject := ledger.StateSubject(rootName)
	return executor.Proposal{
		Target: executor.Target{
			Subject: subject, RootName: rootName, State: rootName,
			ExclusiveSubjects: []ledger.Subject{subject}, Reporter: &fakeReporter{},
		},
		Effect: executor.HasChanges,
		Plan: ledger.Planned{
			Name: rootName, Subject: subject, Digest: textutil.FormatSHA256([]byte(digest)), Note: digest,
		},
	}
}

func (o *fakeOperation) ListTargets() (targets []executor.Target) {
	for _, proposal := range o.proposals {
		targets = append(targets, proposal.Target)
	}
	return targets
}

func (o *fakeOperation) Propose(
	_ context.Context, _ *ledger.Ledger, targets []executor.Target,
) ([]executor.Proposal, error) {
	if o.onPropose != nil {
		o.onPropose()
	}
	return slices.DeleteFunc(slices.Clone(o.proposals), func(proposal executor.Proposal) bool {
		return !slices.ContainsFunc(targets, func(target executor.Target) bool {
			return target.Subject == proposal.Target.Subject
		})
	}), nil
}

func (o *fakeOperation) ResolveEmpty(*ledger.Ledger, executor.Proposal) executor.Resolution {
	return o.resolution
}

func (o *fakeOperation) Prepare(executor.Proposal) error {
	if o.onPrepare != nil {
		return o.onPrepare()
	}
	return nil
}

func (o *fakeOperation) Execute(ctx context.Context, proposal executor.Proposal, recorder *executor.Recorder) bool {
	o.fixture.executed = append(o.fixture.executed, proposal.Target.RootName+" "+proposal.Plan.Note)
	if o.onExecute != nil {
		return o.onExecute(recorder)
	}
	return recorder.RecordFinished(ctx, ledger.Applied, "") == nil
}

type fakeReporter struct{ text string }

func (r *fakeReporter) SetStatus(status result.RootStatus, note string) {
	r.text = string(status) + ": " + note
}
func (r *fakeReporter) MarkWaiting()            { r.text = "waiting:" }
func (r *fakeReporter) AddNote(sentence string) { r.text += " " + sentence }
func (r *fakeReporter) Fail(err error)          { r.text = "failed: " + err.Error() }
func (*fakeReporter) LogStatus()                {}

func expectReport(t *testing.T, proposal executor.Proposal, expected string) {
	t.Helper()
	if actual := proposal.Target.Reporter.(*fakeReporter).text; !strings.Contains(actual, expected) {
		t.Errorf("report of %s = %q, expected it to contain %q", proposal.Target.RootName, actual, expected)
	}
}
