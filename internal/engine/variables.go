package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxEnvironmentValue is the longest TF_VAR_ value in bytes. Windows starts no process with a longer one.
const maxEnvironmentValue = 32_000

// getVarFilePaths returns the paths of the root's var files. They are absolute, because Terragrunt runs the engine in
// another directory.
func (r *Root) getVarFilePaths() []string {
	files := make([]string, len(r.target.VarFiles))
	for i, file := range r.target.VarFiles {
		files[i] = makeAbsolute(r.target.Dir, file)
	}
	return files
}

// prepareVarFiles returns the paths of the root's var files. If [Target.Vars] or overrides has any value, it writes
// both to a new private var file, and appends that file's path. overrides takes precedence.
func (r *Root) prepareVarFiles(overrides map[string]json.RawMessage) ([]string, error) {
	vars := map[string]json.RawMessage{}
	maps.Copy(vars, r.target.Vars)
	maps.Copy(vars, overrides)
	if len(vars) == 0 {
		return r.getVarFilePaths(), nil
	}
	file, err := r.writeVarFile(vars)
	return append(r.getVarFilePaths(), file), err
}

func (r *Root) writeVarFile(vars map[string]json.RawMessage) (string, error) {
	data, err := json.Marshal(vars)
	if err != nil {
		return "", fmt.Errorf("root %q: cannot write the var file, because a value in the root's vars is not "+
			"valid JSON", r.target.Name)
	}
	return r.engine.writePrivateFile("*.tfvars.json", data)
}

// addVariables returns cmd with the root's variables, as -var-file flags or else as TF_VAR_ environment variables. It
// adds none if the engine's release accepts neither form for the subcommand. It does not check whether the command
// needs the variables, because only evaluating the configuration would show that.
func (r *Root) addVariables(cmd command) (command, error) {
	hasVariables := len(r.target.VarFiles)+len(r.target.Vars) > 0
	if hasVariables && r.target.Terragrunt && cmd.subcommand != "" && cmd.subcommand != "init" {
		// Disable Terragrunt's automatic init. It would run without the root's variables, and so could fail or load
		// other modules.
		cmd.env = cmd.env.withValue("TG_NO_AUTO_INIT", "true")
	}
	support := supportByCommand[cmd.subcommand]
	acceptsFiles := r.engine.supportsFeature(support.varFiles)
	if !acceptsFiles && !r.engine.supportsFeature(support.variableEnvironment) {
		return cmd, nil
	}
	files, err := r.selectVarFiles(cmd)
	if err != nil || len(files) == 0 {
		return cmd, err
	}
	if !acceptsFiles {
		parsedAsHCL := findVariablesParsedAsHCL(r.workDir, r.engine.options.Binary)
		cmd.env = slices.Concat(cmd.env, encodeVariableEnvironment(readVarFiles(files), parsedAsHCL))
		return cmd, nil
	}
	return cmd.withFlags(buildVarFileArgs(files)...), nil
}

// selectVarFiles returns the var files for cmd: the plan's var files if cmd.plan is set, and otherwise the root's.
// Unless cmd creates a plan, it omits the files that do not exist. For a Terraform apply, it also removes null
// variables.
func (r *Root) selectVarFiles(cmd command) (files []string, err error) {
	if cmd.plan != nil {
		files = slices.Clone(cmd.plan.varFiles)
	} else if files, err = r.prepareVarFiles(nil); err != nil {
		return nil, err
	}
	createsPlan := cmd.plan != nil && (cmd.subcommand == "plan" || cmd.subcommand == "live-plan")
	if !createsPlan {
		// Omit the var files that do not exist, because a hook may create one only for the plan. The plan command still
		// reports a missing file.
		files = slices.DeleteFunc(files, func(file string) bool { return !pathExists(file) })
	}
	if cmd.subcommand == "apply" && r.engine.options.Binary == spec.Terraform {
		return r.dropNullVariables(files)
	}
	return files, nil
}

// dropNullVariables returns the var files in files without the variables whose final value is null. It replaces the
// path of each file that sets such a variable with the path of a filtered copy. Terraform treats an ephemeral variable
// that was null in the plan as unset, and refuses an apply that sets it, even to null.
func (r *Root) dropNullVariables(files []string) ([]string, error) {
	nullValues := readVarFiles(files)
	maps.DeleteFunc(nullValues, func(_ string, value cty.Value) bool { return !value.IsNull() })
	if len(nullValues) == 0 {
		return files, nil
	}
	for i, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		namePattern, removeVariables := "*.tfvars", removeHCLVariables
		if hclread.IsJSONFile(file) {
			namePattern, removeVariables = "*.tfvars.json", removeJSONVariables
		}
		if filtered, changed := removeVariables(content, nullValues); changed {
			if files[i], err = r.engine.writePrivateFile(namePattern, filtered); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// removeHCLVariables returns content, a var file in HCL syntax, without the variables in removed. changed is false if
// content has none of them or cannot be parsed. The other expressions are kept as written, because Terraform compares
// their types with those in the plan.
func removeHCLVariables(content []byte, removed map[string]cty.Value) (filtered []byte, changed bool) {
	file, diagnostics := hclwrite.ParseConfig(content, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, false
	}
	for name := range removed {
		changed = file.Body().RemoveAttribute(name) != nil || changed
	}
	return file.Bytes(), changed
}

// removeJSONVariables returns content, a var file in JSON syntax, without the variables in removed. changed is false if
// content has none of them or cannot be parsed.
func removeJSONVariables(content []byte, removed map[string]cty.Value) (filtered []byte, changed bool) {
	var variables map[string]json.RawMessage
	if json.Unmarshal(content, &variables) != nil {
		return nil, false
	}
	originalCount := len(variables)
	for name := range removed {
		delete(variables, name)
	}
	filtered, _ = json.Marshal(variables) // The values were decoded from JSON.
	return filtered, len(variables) < originalCount
}

// readVarFiles returns the value of each variable in files. A later file overrides an earlier one. It skips a file or a
// value that it cannot read, because the engine reports that error.
func readVarFiles(files []string) map[string]cty.Value {
	values := map[string]cty.Value{}
	for _, file := range files {
		attributes, _ := parseBodyOrEmpty(file).JustAttributes()
		for name, attribute := range attributes {
			if value, diagnostics := attribute.Expr.Value(nil); !diagnostics.HasErrors() {
				values[name] = value
			}
		}
	}
	return values
}

// findVariablesParsedAsHCL reports, for each typed variable of the module in dir, whether the engine parses its TF_VAR_
// value as an HCL expression. The engine does so if the type is not string, number or bool. It reads every other value
// as literal text.
func findVariablesParsedAsHCL(dir string, binary spec.Binary) map[string]bool {
	parsedAsHCL := map[string]bool{}
	for _, file := range listConfigFiles(dir, binary) {
		for _, block := range findBlocks(parseBodyOrEmpty(file), "variable", "name") {
			if typeExpression := findAttribute(block.Body, "type"); typeExpression != nil {
				keyword := hcl.ExprAsKeyword(typeExpression)
				parsedAsHCL[block.Labels[0]] = !slices.Contains([]string{"string", "number", "bool"}, keyword)
			}
		}
	}
	return parsedAsHCL
}

// encodeVariableEnvironment returns values as TF_VAR_ environment entries. The variables in parsedAsHCL are encoded as
// HCL expressions. It omits a value that has no text form, is longer than maxEnvironmentValue, or contains a NUL byte.
func encodeVariableEnvironment(values map[string]cty.Value, parsedAsHCL map[string]bool) environment {
	var env environment
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text, encodable := encodeVariable(values[name], parsedAsHCL[name])
		if encodable && len(text) <= maxEnvironmentValue && !strings.Contains(text, "\x00") {
			env = append(env, "TF_VAR_"+name+"="+text)
		}
	}
	return env
}

// encodeVariable returns value as the text of a TF_VAR_ variable: an HCL expression if parsedAsHCL is set, and
// otherwise a plain string. encodable is false if a plain string is needed, and value is null or cannot be converted to
// one.
func encodeVariable(value cty.Value, parsedAsHCL bool) (text string, encodable bool) {
	if parsedAsHCL {
		return string(hclwrite.TokensForValue(value).Bytes()), true
	}
	converted, err := convert.Convert(value, cty.String)
	if err != nil || converted.IsNull() {
		return "", false
	}
	return converted.AsString(), true
}
