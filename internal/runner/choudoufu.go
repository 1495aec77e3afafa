package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// reportAdoptions adds the counts and the rows of adoptions, which may be nil, to the root's report. If adoptions has
// rows, it marks the root as changed and returns true.
func (t *Task) reportAdoptions(adoptions *choudoufu.AdoptionList) bool {
	if adoptions == nil {
		return false
	}
	counts := adoptions.Counts
	t.report.Ownership = &counts
	if len(adoptions.Rows) == 0 {
		return false
	}
	t.report.Status = result.RootChanged
	t.report.Text = strings.TrimPrefix(t.report.Text+"\n"+adoptions.FormatText(), "\n")
	t.AddNote(fmt.Sprintf("Unowned: %d. Adoptable: %d. Contested: %d.",
		counts.Unowned, counts.Adoptable, counts.Contested))
	return true
}

// SurveyAdoptions lists the existing resources that a choudoufu root declares but does not own.
func (t *Task) SurveyAdoptions(ctx context.Context) (*choudoufu.AdoptionList, error) {
	if err := t.CheckSettings(ctx); err != nil {
		return nil, err
	}
	engineRoot, err := t.Init(ctx)
	if err != nil {
		return nil, err
	}
	check, err := engineRoot.RunLiveCheck(ctx)
	if err != nil {
		return nil, err
	}
	if check.Blocked {
		return nil, fmt.Errorf("live-check blocks root %q, so its adoption list would be unreliable: %s",
			t.Root.Name, textutil.JoinNames(check.ListBlockingReasons()))
	}
	vars, err := t.ResolveVars(ctx)
	if err != nil {
		return nil, err
	}
	adoptions, _, err := engineRoot.SurveyLiveSystem(ctx, engine.PlanOptions{Vars: vars})
	if err != nil {
		return nil, err
	}
	t.maskUpstreamSecrets(ctx)
	return adoptions, nil
}

// ReportAdoptionPlan puts adoptions, the list of existing resources that the root could adopt, into the root's report
// instead of a plan. request supplies the digest and the change counts.
func (t *Task) ReportAdoptionPlan(adoptions *choudoufu.AdoptionList, request ledger.Planned) {
	t.reportAdoptions(adoptions)
	t.report.Digest, t.report.Counts = request.Digest, request.Changes
	t.report.Status = result.RootChanged
	if request.Changes.IsZero() {
		t.report.Status = result.RootUnchanged
	}
}

// CanShowValues reports whether a note may name resources by their IDs, and not only by their addresses.
func (t *Task) CanShowValues() bool {
	return t.session.Op.Detail != spec.Addresses && !t.redaction.hasUnknownSecrets
}

// checkEstateReads returns an error if the task's choudoufu root reads the estate (the tagged resources) of another
// root that is neither upstream nor downstream of it, because the two roots could then be applied concurrently. Sluice
// orders roots from their files alone, so it misses these reads, which only the engine can find.
func (t *Task) checkEstateReads(ctx context.Context) error {
	s := t.session
	if !t.engineRoot.IsLive() || s.Intent.Destroy || t.IncludeAdoptions || s.Purpose == ForWatch {
		return nil
	}
	snapshot := t.Source.Snapshot
	unorderedByState := map[string]string{}
	for _, root := range snapshot.Roots {
		unorderedByState[root.State] = root.Name
	}
	downstream := snapshot.IncludeDownstream([]*roots.Root{snapshot.GetRoot(t.Root.Name)})
	for _, root := range slices.Concat(snapshot.ListUpstream(t.Root.Name), downstream) {
		delete(unorderedByState, root.State)
	}
	if len(unorderedByState) == 0 {
		return nil
	}
	reads, err := t.engineRoot.ListEstateReads(ctx)
	for _, read := range reads {
		state, _ := backend.ResolveLocation("live", map[string]string{"estate": read.Estate}, "")
		if name := unorderedByState[state]; name != "" {
			return fmt.Errorf(
				"%s reads the estate of %s, which must apply first; add that root to this root's depends_on in %s",
				read.From, name, spec.FileName)
		}
	}
	return err
}
