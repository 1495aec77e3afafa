package main

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

func (a *app) newRenderCommand() *cobra.Command {
	forgeKind := forge.GitHub
	detail := spec.Full
	command := &cobra.Command{
		Use:     "render PLAN.json...",
		Short:   "Print the pull request comment for existing JSON plan files",
		Example: joinExamples("tofu show -json plan.tfplan > plan.json", "sluice render plan.json"),
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, planFiles []string) error {
			// Collect garbage less often, because most allocations stay live until the comment is printed.
			debug.SetGCPercent(200)
			run, err := ops.Render(a.dir, planFiles, forgeKind, detail)
			if err != nil {
				return err
			}
			return printResult(a, run, func(output io.Writer, run *result.Run) {
				fmt.Fprint(output, ops.FormatMarkdown(run, forgeKind.GetBodyLimit()))
			})
		},
	}
	addEnumFlag(command, &forgeKind, "forge", "apply this forge's comment size limit (default github)")
	addEnumFlag(command, &detail, "detail", "how much of each plan to print (default full)")
	return a.addJSONFlag(command)
}
