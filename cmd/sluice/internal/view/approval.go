package view

import (
	"cmp"
	"io"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/ops/result"
)

// PrintRequest prints a pending approval request, with its destructive changes first.
func PrintRequest(output io.Writer, request *result.Request) {
	printLine(output, "%s waits at the gate %s, for commit %s, until %s.",
		request.Op, request.Name, git.AbbreviateCommit(request.Commit), request.Expires.UTC().Format(timestampLayout))
	if request.Intent != "" {
		printLine(output, "    This is not a regular apply (%s). Requested by %s.",
			request.Intent, cmp.Or(request.By, "an unknown user"))
	}
	printIndented(output, request.Description)
	var destructiveChanges []string
	for _, root := range request.Roots {
		for _, address := range root.Destroys {
			destructiveChanges = append(destructiveChanges, root.Name+": "+address)
		}
	}
	printSection(output, "Resources to destroy, replace or forget:", destructiveChanges)
	printSection(output, "Changed since the last approval:", request.PlanChanges)
	printLine(output, "  Plans:")
	for _, root := range request.Roots {
		printLine(output, "    %s: %s", root.Name, root.Changes)
		if root.Note != "" {
			printLine(output, "      %s", root.Note)
		}
		for _, attribute := range root.Unstable {
			printLine(output, "      The approval does not cover the value of %s.", attribute)
		}
	}
	printSection(output, "Notes:", request.Notes)
	if request.RunURL != "" {
		printLine(output, "  The plans are in the CI run at %s", request.RunURL)
	}
	printLine(output, "  Digest: %s", request.Digest)
}

// PrintApproval prints a recorded approval, override or revocation. pastTenseVerb, such as "Approved", names the
// action.
func PrintApproval(output io.Writer, approval *result.Approval, pastTenseVerb string) {
	evidence := ""
	if approval.Evidence != "" {
		evidence = ", with a " + approval.Evidence
	}
	printLine(output, "%s by %s%s: %s %s",
		pastTenseVerb, approval.By, evidence, approval.Gate.Name, approval.Gate.Digest)
	printLines(output, approval.Notes...)
	if approval.IsResumed {
		printLine(output, "The Op %s is starting.", approval.Gate.Op)
	}
}
