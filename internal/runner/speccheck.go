package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/speccheck"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxSpecNotes is how many findings about sluice.yml a report lists.
const maxSpecNotes = 20

// specCheck is a run's comparison of sluice.yml with the repository.
type specCheck struct {
	layoutProblems spec.Problems
	// affected is what the change under review affects, including the roots outside the Op.
	affected roots.Selection

	once     sync.Once
	findings speccheck.Findings
	err      error
}

// LoadWorkTree loads the snapshot of s.WorkTree. Unlike [checkout.Project.LoadWorkTree], it does not fail for a problem
// in sluice.yml that concerns only some roots. [Task.CheckSettings] later returns such a problem for those roots.
func (s *Session) LoadWorkTree(ctx context.Context) error {
	project := s.Project
	tree, err := project.OpenWorkTree(ctx)
	if err != nil {
		return err
	}
	inspection, err := roots.Inspect(ctx, tree, project.Prefix, project.Spec)
	if err != nil {
		return err
	}
	s.WorkTree.Snapshot = checkout.Snapshot{Set: inspection.Set, Tree: tree, Spec: project.Spec}
	s.specCheck.layoutProblems = inspection.Problems
	FailUnresolvedVars(s.WorkTree.Snapshot)
	if len(inspection.Roots) == 0 {
		isOpProblem := func(problem spec.Problem) bool { return strings.HasPrefix(problem.Path, "ops.") }
		return slices.DeleteFunc(inspection.Problems, isOpProblem).Err()
	}
	return speccheck.FindFatalProblems(inspection.Problems, s.Op.Name).Err()
}

// FailUnresolvedVars sets the error of each root whose vars name an unknown root, so that no engine runs in it.
func FailUnresolvedVars(snapshot checkout.Snapshot) {
	for _, root := range snapshot.Roots {
		for _, variable := range root.Vars {
			if variable.Root != "" && snapshot.GetRoot(variable.Root) == nil && root.Err == nil {
				root.Err = fmt.Errorf("the vars of root %q name the unknown root %q; see: sluice lint",
					root.Name, variable.Root)
			}
		}
	}
}

// SetAffectedRoots sets the roots that the change under review affects. A preview's report includes the sluice.yml
// findings about those roots.
func (s *Session) SetAffectedRoots(affected roots.Selection) { s.specCheck.affected = affected }

// CheckSpec validates sluice.yml against the work tree, the environment and the cached ledger, and stores the findings
// in the session. Later calls return the first call's error without validating again.
func (s *Session) CheckSpec(ctx context.Context) error {
	check := &s.specCheck
	check.once.Do(func() {
		snapshot := s.WorkTree.Snapshot
		var repository speccheck.Repository
		if repository, check.err = snapshot.BuildInventory(ctx); check.err != nil {
			return
		}
		repository.LayoutProblems = check.layoutProblems
		repository.Forge = s.Project.ForgeKind
		repository.RemovedRoots = listRemovedRootNames(snapshot.Set, s.Project.Ledger.GetCached())
		repository.Environment = map[string]string{}
		for _, variable := range os.Environ() {
			name, value, _ := strings.Cut(variable, "=")
			repository.Environment[name] = value
		}
		check.findings = speccheck.Check(s.Project.Spec, repository)
	})
	return check.err
}

// listRemovedRootNames returns the names and directories of the removed roots, as the ledger l records them. A root
// counts as removed if no root in set uses its state. The former name of a renamed root is not included, because that
// root's state is still in use.
func listRemovedRootNames(set *roots.Set, l *ledger.Ledger) []string {
	isUsed := rootstatus.ListUsedStates(set, l)
	isRemoved := map[ledger.Subject]bool{}
	var names []string
	for _, last := range l.ListLastStateRecords() {
		if !isUsed[last.Subject.ID] && !isUsed[last.Location] {
			isRemoved[last.Subject] = true
			names = append(names, last.Root)
		}
	}
	for _, record := range l.Records {
		for _, planned := range record.Roots {
			if isRemoved[planned.Subject] && planned.Dir != "" {
				names = append(names, planned.Dir)
			}
		}
	}
	return textutil.SortUnique(names)
}

// CheckSettings returns the errors in sluice.yml and the environment that stop the session from planning the root.
func (t *Task) CheckSettings(ctx context.Context) error {
	s := t.session
	if err := s.CheckSpec(ctx); err != nil {
		return err
	}
	task := speccheck.Task{Op: s.Op, IsApply: s.Purpose == ForApply, Root: t.Root.BuildCheckRoot()}
	return s.specCheck.findings.FindBlockingProblems(task).Err()
}

// FindApplyProblems returns the errors in sluice.yml that stop op from applying root. CheckSpec must have run.
func (s *Session) FindApplyProblems(op spec.Op, root *roots.Root) spec.Problems {
	task := speccheck.Task{Op: op, IsApply: true, Root: root.BuildCheckRoot()}
	return s.specCheck.findings.FindBlockingProblems(task)
}

// HasInvalidApprovalRule reports whether an approval rule of sluice.yml has no effect. CheckSpec must have run.
func (s *Session) HasInvalidApprovalRule() bool {
	return slices.ContainsFunc(s.specCheck.findings, func(finding speccheck.Finding) bool {
		return finding.IsInvalidApproval
	})
}

// formatSpecNotes returns the findings about sluice.yml that the report shows. After maxSpecNotes findings, one last
// note counts the rest.
func (s *Session) formatSpecNotes() []string {
	var notes []string
	for _, finding := range s.specCheck.findings {
		if s.shouldReportFinding(finding) {
			notes = append(notes, finding.String())
		}
	}
	if omittedCount := len(notes) - maxSpecNotes; omittedCount > 0 {
		notes = append(notes[:maxSpecNotes], fmt.Sprintf("Run sluice lint for %d more findings.", omittedCount))
	}
	return notes
}

// shouldReportFinding reports whether the run's report shows finding, which is about sluice.yml. Most warnings are
// shown only by lint. An error in another Op is shown only by a preview, since reviewers read that report.
func (s *Session) shouldReportFinding(finding speccheck.Finding) bool {
	switch {
	case finding.Root != "":
		isFindingRoot := func(selected roots.SelectedRoot) bool { return selected.Root.Name == finding.Root }
		return s.Purpose == ForPreview && slices.ContainsFunc(s.specCheck.affected.Roots, isFindingRoot)
	case finding.Code == speccheck.OmittedRoot:
		return s.Purpose != ForManualApply
	case finding.IsWarning:
		return false
	}
	isOfOtherOp := strings.HasPrefix(finding.Path, "ops.") && !strings.HasPrefix(finding.Path, "ops."+s.Op.Name+".")
	return s.Purpose == ForPreview || !isOfOtherOp
}
