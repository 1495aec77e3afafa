package engine

import (
	"context"
	"encoding/json"
	"os"
	"sync"

	"github.com/sluice-ci/sluice/internal/engine/provider"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// showPlan returns the output of show -json for plan. usedTypes, unless nil, are the resource types that the plan
// command requested, so that show can skip the schemas of all other types.
func (r *Root) showPlan(ctx context.Context, plan *Plan, usedTypes provider.TypeSet) ([]byte, error) {
	args := buildJSONArgs("show", plan.path)
	cmd := r.newCommand(args)
	if plan.Mocked {
		// Run show without Terragrunt, because the unit may allow mock outputs for plan but not for show.
		cmd = r.newBareCommand(args)
	}
	result, err := r.runShow(ctx, cmd, plan, usedTypes)
	if err != nil {
		return nil, err
	}
	return extractJSON("show", result)
}

// showPlanAndText returns the JSON and the human-readable diff of plan. Each result needs its own slow show command, so
// the two commands run concurrently. usedTypes is as for [Root.showPlan].
func (r *Root) showPlanAndText(ctx context.Context, plan *Plan, usedTypes provider.TypeSet) ([]byte, string, error) {
	textArgs := []string{"show", "-no-color", plan.path}
	var textResult commandResult
	var textErr error
	var group sync.WaitGroup
	// Run the text command without Terragrunt, because two concurrent Terragrunt processes would each evaluate the unit
	// and write the same files.
	group.Go(func() { textResult, textErr = r.runShow(ctx, r.newBareCommand(textArgs), plan, usedTypes) })
	planJSON, err := r.showPlan(ctx, plan, usedTypes)
	group.Wait()
	if err != nil {
		return nil, "", err
	}
	if textErr != nil && r.target.Terragrunt {
		// Try again through Terragrunt, which may supply a value that the engine needs, such as the key of an encrypted
		// plan.
		textResult, textErr = r.runShow(ctx, r.newCommand(textArgs), plan, usedTypes)
	}
	return planJSON, extractPlanText(string(textResult.stdout)), textErr
}

// runShow runs cmd, a show command for plan. It first runs cmd with only the provider schemas of usedTypes, which is
// faster. If that fails, for example because show needs another schema, or if usedTypes is nil, it runs cmd with all
// schemas.
func (r *Root) runShow(
	ctx context.Context, cmd command, plan *Plan, usedTypes provider.TypeSet,
) (commandResult, error) {
	cmd.plan = plan
	if usedTypes != nil {
		filteredCmd := cmd
		filteredCmd.schemaTypes = usedTypes
		if result, err := r.runCommand(ctx, "show", filteredCmd); err == nil {
			return result, nil
		}
	}
	return r.runCommand(ctx, "show", cmd)
}

// showErroredPlan returns the JSON of a failed plan, or nil if the engine saved none or cannot show it.
func (r *Root) showErroredPlan(ctx context.Context, plan *Plan, usedTypes provider.TypeSet) []byte {
	if info, err := os.Stat(plan.path); err != nil || info.Size() == 0 {
		return nil
	}
	planJSON, _ := r.showPlan(ctx, plan, usedTypes) // Ignore the error, because the caller reports the plan's failure.
	return planJSON
}

// jsonDocumentPattern matches the single line of show -json, or the empty or indented object of output -json.
var jsonDocumentPattern = textutil.LazyPattern(
	`(?ms)^(\{"format_version":[^\n]*|\{\}|\{\r?\n  "[^\n]*": \{\r?\n    "sensitive".*?\n\})\r?$`)

// extractJSON returns the JSON document that the command commandName, show or output, printed in result. It skips any
// text that Terragrunt's hooks wrote to stdout around the document. If there is no valid document, the error is a
// [Failure].
func extractJSON(commandName string, result commandResult) ([]byte, error) {
	if json.Valid(result.stdout) {
		return result.stdout, nil
	}
	if document := jsonDocumentPattern().Find(result.stdout); json.Valid(document) {
		return document, nil
	}
	return nil, &Failure{Command: commandName, Output: string(result.stderr), reason: reasonInvalidJSON}
}
