package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
)

// queryTerragrunt runs Terragrunt with args in dir, and decodes the JSON that it prints into response.
func (r *Root) queryTerragrunt(ctx context.Context, dir string, response any, args ...string) error {
	name := "terragrunt " + args[0]
	result, err := r.runCommand(ctx, name, command{executable: r.engine.options.TerragruntPath, dir: dir, args: args})
	if err != nil {
		return err
	}
	// Drop leading lines until the rest is valid JSON, because Terragrunt's run_cmd function can print text before the
	// JSON.
	for rest := result.stdout; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if json.Unmarshal(rest, response) == nil {
			return nil
		}
	}
	return &Failure{Command: name, Output: string(result.stderr), reason: reasonInvalidJSON}
}

// renderedUnit is a unit's configuration as Terragrunt evaluates it, after includes are merged.
type renderedUnit struct {
	Dependencies map[string]dependency `json:"dependency"`
	Exclude      exclusion             `json:"exclude"`
}

// renderUnit runs terragrunt render. It returns the zero value for a root that is not a Terragrunt unit.
func (r *Root) renderUnit(ctx context.Context) (unit renderedUnit, err error) {
	if r.target.Terragrunt {
		err = r.queryTerragrunt(ctx, r.target.Dir, &unit, "render", "--format", "json")
	}
	return unit, err
}

// explainSkippedInit returns an [ErrExcluded] error if the unit's exclude block made Terragrunt skip init, and
// otherwise initErr.
func (r *Root) explainSkippedInit(ctx context.Context, initErr error) error {
	if !errors.Is(initErr, ErrSkipped) {
		return initErr
	}
	unit, err := r.renderUnit(ctx)
	if err != nil {
		return initErr
	}
	return cmp.Or(r.checkExclusion(unit, Intent{}), initErr)
}
