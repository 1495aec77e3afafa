// Package auditor runs an audit: it reads each project's ledger, roots and drift reports, and writes or checks the
// audit record in the output directory and the bucket.
//
// A project or a store that fails is reported in the result, and does not stop the others.
package auditor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/objectstore"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	// maxLinkLifetime is S3's limit for a presigned URL.
	maxLinkLifetime = 7 * 24 * time.Hour
	// maxReportedEntries limits how many new entries the report lists, so that a first audit does not log the whole
	// history.
	maxReportedEntries = 20
)

// Options configure [Run].
type Options struct {
	// IsCheck makes the run only compare the audit record with the ledgers, and write nothing.
	IsCheck bool
	// OutputDirectory defaults to [spec.AuditDir] beside sluice.yml.
	OutputDirectory string
	// LinkLifetime is how long presigned links to the bucket's pages are valid. Zero means no links.
	LinkLifetime time.Duration
}

func (o Options) validate(project *checkout.Project) error {
	switch {
	case o.LinkLifetime != 0 && (o.LinkLifetime < time.Second || o.LinkLifetime > maxLinkLifetime):
		return usage.Errorf("--link is %s; a link can last from 1s to %dh, so give a duration in that range",
			o.LinkLifetime, maxLinkLifetime/time.Hour)
	case o.LinkLifetime > 0 && project.Spec.Reports.Bucket == "":
		return usage.Errorf("--link needs a bucket; set reports.bucket in %s", spec.FileName)
	case project.Origin == "" && len(project.Spec.Projects) == 0:
		return checkout.ErrNoOrigin
	}
	return nil
}

// auditRun accumulates the result of one audit.
type auditRun struct {
	session *runner.Session
	report  *result.Audit
}

// Run audits the project of session and the projects that its sluice.yml lists. It appends their new ledger events to
// the audit record or, with options.IsCheck, only compares the record with the ledgers. A project or a store that fails
// is reported in the result. The error is set only for invalid options, a missing origin or a cancelled ctx.
func Run(ctx context.Context, session *runner.Session, options Options) (*result.Audit, error) {
	if err := options.validate(session.Project); err != nil {
		return nil, err
	}
	report := &result.Audit{Version: result.Version, Status: result.OK, Checked: options.IsCheck}
	run := auditRun{session, report}
	stores, bucket := run.openStores(ctx, options.OutputDirectory)
	report.Record = stores[0].GetLocation(audit.RecordFile)
	if options.IsCheck {
		stores = stores[:1]
	}
	// Open the trails (the audit record in each store) before reading the ledgers, as [audit.Open] requires.
	trails := run.openTrails(ctx, stores)
	projects := readProjects(ctx, session)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// List the projects in the report now, in case no trail can be checked or extended. Otherwise setSummary replaces
	// this list.
	for _, project := range projects {
		report.Projects = append(report.Projects, &project.AuditProject)
	}
	if !options.IsCheck {
		run.extendTrails(ctx, trails, projects)
	} else if len(report.Errors) == 0 {
		run.checkTrail(trails[0], projects)
	}
	if options.LinkLifetime > 0 && len(report.Errors) == 0 {
		run.addLinks(ctx, bucket, options.LinkLifetime)
	}
	if len(report.Errors) > 0 || len(report.Problems) > 0 || !audit.AreComplete(projects) {
		report.Status = result.Failed
	}
	return report, nil
}

func (r auditRun) addError(err error) {
	r.report.Errors = append(r.report.Errors, r.session.Masks.Redact(err.Error()))
}

func (r auditRun) addNote(format string, args ...any) {
	r.report.Notes = append(r.report.Notes, fmt.Sprintf(format, args...))
}

// openStores returns the stores for the audit record: first the bucket, if one is configured and can be opened, and
// then the output directory. The second result is that bucket, or nil. An error from opening the bucket is added to the
// report.
func (r auditRun) openStores(ctx context.Context, outputDirectory string) ([]audit.Store, *objectstore.Bucket) {
	project := r.session.Project
	directory := audit.Dir(cmp.Or(outputDirectory, project.GetDiskPath(project.GetRepositoryPath(spec.AuditDir))))
	if project.Spec.Reports.Bucket == "" {
		return []audit.Store{directory}, nil
	}
	bucket, err := r.session.OpenReportBucket(ctx, project.Spec.Reports)
	if err != nil {
		r.addError(err)
		return []audit.Store{directory}, nil
	}
	return []audit.Store{bucket, directory}, bucket
}

// openTrails opens the audit trail in each of stores, and returns the trails. If a store cannot be read, it is skipped,
// and the error is added to the report.
func (r auditRun) openTrails(ctx context.Context, stores []audit.Store) []*audit.Trail {
	var trails []*audit.Trail
	for _, store := range stores {
		if trail, err := audit.Open(ctx, store); err != nil {
			r.addError(err)
		} else {
			trails = append(trails, trail)
		}
	}
	return trails
}

// checkTrail compares trail with the ledgers of projects, and stores the problems and the summary in the report.
func (r auditRun) checkTrail(trail *audit.Trail, projects []*audit.Project) {
	problems, uncheckedCount := trail.Check(projects)
	if uncheckedCount > 0 {
		r.addNote("Entries that were not checked, because their project's ledger was not read: %d.", uncheckedCount)
	}
	r.report.Problems = problems
	r.setSummary(trail.Summarize(projects))
}

func (r auditRun) setSummary(summary audit.Summary) {
	r.report.Entries = summary.Entries
	r.report.Added = summary.Added
	r.report.Projects = summary.Projects
}

// extendTrails appends the entries of projects to each of trails. The first trail that is written successfully is the
// primary one: the report describes it, and the remaining trails also receive all of its entries.
func (r auditRun) extendTrails(ctx context.Context, trails []*audit.Trail, projects []*audit.Project) {
	var primary *audit.Trail
	for _, trail := range trails {
		summary, added, err := trail.Extend(ctx, projects, primary)
		if err != nil {
			r.addError(err)
			continue
		}
		r.report.Wrote = append(r.report.Wrote, trail.GetLocation(""))
		if primary == nil {
			primary = trail
			r.report.Record = trail.GetLocation(audit.RecordFile)
			r.report.Newest = added[max(0, len(added)-maxReportedEntries):]
			r.setSummary(summary)
		}
	}
	for _, project := range r.report.Projects {
		if project.Ledger == result.AuditLedgerRewritten {
			r.addNote("The ledger's history in %s was rewritten. The audit record keeps its entries; "+
				`"sluice audit --check" lists the differences.`, project.Name)
		}
	}
}

// addLinks adds presigned links to the HTML pages in bucket to the report. The links expire after lifetime.
func (r auditRun) addLinks(ctx context.Context, bucket *objectstore.Bucket, lifetime time.Duration) {
	r.report.LinksExpire = time.Now().UTC().Add(lifetime).Truncate(time.Second)
	for _, page := range []string{audit.AuditPage, audit.RootsPage} {
		if link, err := bucket.PresignURL(ctx, page, lifetime); err != nil {
			r.addError(err)
		} else {
			r.report.Links = append(r.report.Links, link)
		}
	}
}
