package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/audit/auditor"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// uploadTimeout keeps a slow bucket from delaying the end of a run.
const uploadTimeout = time.Minute

// uploadedReport is the content of report.json.
type uploadedReport struct {
	Schema  string     `json:"schema"`
	Project string     `json:"project"`
	Kind    spec.Kind  `json:"kind"`
	At      audit.Time `json:"at"`
	// RunID is the id by which the audit record's entries refer to this run.
	RunID  string `json:"run"`
	JobURL string `json:"job_url,omitempty"`
	*result.Run
}

// BucketSink stores a run's redacted report in the reports bucket, and adds it to the project's index there.
type BucketSink struct{ Session *runner.Session }

// Publish uploads the report of run to the reports bucket, if one is configured. It never returns an error: a failed
// upload is added to run as a note.
func (s BucketSink) Publish(ctx context.Context, run *result.Run) error {
	if s.Session.Project.Spec.Reports.Bucket == "" {
		return nil
	}
	// Upload even if ctx is cancelled, because the report of an interrupted apply is the most useful one.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uploadTimeout)
	defer cancel()
	if err := s.uploadReport(ctx, run); err != nil {
		report.AddNote(run, s.Session.Masks.Redact("The report was not uploaded: "+err.Error()))
	}
	return nil
}

// uploadReport writes report.json and report.txt for run to the bucket, and adds the run to the project's index.
func (s BucketSink) uploadReport(ctx context.Context, run *result.Run) error {
	session := s.Session
	bucket, err := session.OpenReportBucket(ctx, session.Project.Spec.Reports)
	if err != nil {
		return err
	}
	projectName, indexEntry := auditor.GetProjectName(session.Project), s.newIndexEntry(run)
	document, err := json.MarshalIndent(uploadedReport{
		Schema: "sluice.report/v1", Project: projectName, Kind: session.Op.Kind,
		At: indexEntry.At, RunID: session.RunID, JobURL: indexEntry.JobURL, Run: run,
	}, "", "  ")
	if err != nil {
		return err
	}
	dir := path.Join(audit.GetReportsDirectory(projectName), indexEntry.Path)
	files := map[string][]byte{"report.json": document, "report.txt": []byte(report.RenderFullText(run.Report))}
	for name, content := range files {
		if err := bucket.Create(ctx, path.Join(dir, name), content); err != nil {
			return err
		}
	}
	watches := s.listWatches(run, indexEntry)
	err = bucket.Update(ctx, audit.GetIndexPath(projectName), func(existing []byte) ([]byte, error) {
		index, err := audit.ParseIndex(existing)
		if err != nil {
			return nil, err
		}
		index.Add(indexEntry, watches)
		return json.Marshal(index)
	})
	if err == nil {
		session.Logf("the report is in %s", bucket.GetLocation(dir))
	}
	return err
}

func (s BucketSink) newIndexEntry(run *result.Run) audit.Run {
	op, now := s.Session.Op, time.Now().UTC()
	entry := audit.Run{
		Op:     op.Name,
		Kind:   string(op.Kind),
		At:     audit.FormatTime(now),
		Commit: run.Commit,
		Status: string(run.Status),
		JobURL: s.Session.Project.Event.RunURL,
		Path:   fmt.Sprintf("%s/%s-%s", op.Name, now.Format("20060102T150405Z"), s.Session.RunID),
	}
	for _, root := range run.Roots {
		entry.Changes = entry.Changes.Add(root.Changes)
	}
	return entry
}

// listWatches returns the drift result to store in the index for each root that run planned, keyed by the root's state.
// It returns nil if the Op is not a watch. A root whose plan failed is omitted, so the index keeps that root's previous
// entry.
func (s BucketSink) listWatches(run *result.Run, indexEntry audit.Run) map[string]audit.Watch {
	if s.Session.Purpose != runner.ForWatch {
		return nil
	}
	plannedStatuses := []result.RootStatus{
		result.RootUnchanged, result.RootChanged, result.RootDrifted, result.RootOutOfDate,
	}
	watches, l := map[string]audit.Watch{}, s.Session.Project.Ledger.GetCached()
	for _, entry := range run.Report.Roots {
		if !slices.Contains(plannedStatuses, entry.Status) {
			continue
		}
		root := s.Session.WorkTree.Snapshot.GetRoot(entry.Name)
		// Skip a root whose inputs differ from the last applied inputs, as on a feature branch, because the changes in
		// its plan need not be drift.
		if last := l.StateHistory(root.State).LastSuccessful; last != nil && last.Inputs != root.ComputeFingerprint() {
			continue
		}
		watches[root.State] = audit.Watch{
			At:           indexEntry.At,
			Differs:      entry.Status != result.RootUnchanged,
			Changes:      entry.Counts,
			JobURL:       indexEntry.JobURL,
			Inputs:       root.ComputeFingerprint(),
			LastRecordID: audit.GetLastRecordID(l, root.State),
		}
	}
	return watches
}
