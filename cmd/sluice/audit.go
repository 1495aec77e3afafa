package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

func (a *app) newAuditCommand() *cobra.Command {
	var options ops.AuditOptions
	command := &cobra.Command{
		Use:   "audit",
		Short: "Write the audit record and the root status page from the ledger's history",
		Example: joinExamples(
			"sluice audit           # append the new entries to the audit record",
			"sluice audit --check   # report missing, altered or rewritten entries",
			"sluice audit --link 1h"),
		Args: cobra.NoArgs,
		RunE: a.withProject(func(ctx context.Context, session session, _ []string) error {
			audit, err := session.Audit(ctx, options)
			if err != nil {
				return err
			}
			return printResultWithExitCode(a, audit, view.PrintAudit, audit.Status != result.OK)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&options.Check, "check", false, "compare the audit record with the ledger, and write nothing")
	flags.StringVar(&options.Dir, "out", "",
		"write the files to this `directory` (default: sluice-audit, next to sluice.yml)")
	flags.DurationVar(&options.Link, "link", 0,
		"print presigned URLs of the pages in the bucket, valid for this `duration`, such as 24h")
	return a.addJSONFlag(command)
}
