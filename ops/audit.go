package ops

import (
	"context"
	"time"

	"github.com/sluice-ci/sluice/internal/audit/auditor"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// AuditOptions configure [Project.Audit].
type AuditOptions struct {
	// Check compares the audit record with the ledgers, and writes nothing.
	Check bool
	// Dir is the output directory. Default: sluice-audit, beside sluice.yml.
	Dir string
	// Link is the lifetime of presigned links to the pages in the bucket. Zero means no links.
	Link time.Duration
}

// Audit appends the new ledger entries of all audited repositories to the audit record. With options.Check, it only
// compares the record with the ledgers. If a repository or the reports bucket cannot be accessed, Audit continues with
// the rest, and returns a result with the status failed.
func (p *Project) Audit(ctx context.Context, options AuditOptions) (_ *result.Audit, err error) {
	sessionOptions := runner.Options{Op: spec.Op{Kind: spec.Audit}, Purpose: runner.ForReading}
	session, err := runner.NewSession(ctx, p.project, sessionOptions)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	return auditor.Run(ctx, session, auditor.Options{
		IsCheck: options.Check, OutputDirectory: options.Dir, LinkLifetime: options.Link,
	})
}
