package spec

import (
	"encoding/json"
	"path"
	"strings"
)

func (v *validator) checkRoot(key string, root Root) {
	v.checkGlob(key+".dir", root.Dir)
	v.checkSingleLine(key+".name", root.Name)
	if root.Name != "" && strings.ContainsAny(root.Dir, "*?{") {
		v.addProblem(key+".name", "dir %q is a glob and can match many roots, which cannot share one name; "+
			"set dir to one directory, or remove name", root.Dir)
	}
	v.checkItemFormats(key+".workspaces", root.Workspaces, workspaceFormat)
	v.checkVarFiles(key+".var_files", root.VarFiles)
	for _, name := range listSortedKeys(root.BackendConfig) {
		v.checkFormat(key+".backend_config."+name, name, identifierFormat)
	}
	v.checkEnum(key+".delete", root.Delete)
	v.checkMultiline(key+".teardown_check", root.TeardownCheck)
	v.checkGlobs(key+".depends_on", root.DependsOn)
	v.checkInputs(key+".inputs", root.Inputs)
	v.checkVars(key+".vars", root.Vars)
	for i, value := range root.Unstable {
		if !strings.Contains(value, ".") {
			v.addProblem(joinIndex(key+".unstable", i), "%q is not ADDRESS.ATTRIBUTE, output.NAME or var.NAME", value)
		}
	}
	for _, opName := range listSortedKeys(root.Auth) {
		authKey := key + ".auth." + opName
		if _, ok := v.spec.Ops[opName]; !ok {
			suggestion := SuggestName(opName, v.spec.ListOpNames())
			v.addProblem(authKey,
				"no Op has this name, and each key under a root's auth must be an Op name; %s", suggestion)
		}
		v.checkAuth(authKey, root.Auth[opName])
	}
}

func (v *validator) checkVarFiles(key string, files []string) {
	for i, file := range files {
		v.checkRequired(joinIndex(key, i), file)
		if path.IsAbs(file) || strings.Contains(file, `\`) {
			v.addProblem(joinIndex(key, i),
				"%q is absolute or has a backslash; it must be relative to the root, with / as the separator", file)
		}
	}
}

// checkInputs checks patterns, the "inputs" list of a root. Each item must be a relative path or glob that does not
// start with "!". It accepts a pattern that starts with "..", because whether that leaves the repository depends on the
// root's directory.
func (v *validator) checkInputs(key string, patterns []string) {
	for i, pattern := range patterns {
		itemKey := joinIndex(key, i)
		switch {
		case path.IsAbs(pattern):
			v.addProblem(itemKey, "%q is an absolute path, but must be relative to the root", pattern)
		case strings.HasPrefix(pattern, "!"):
			v.addProblem(itemKey,
				"%q is a negation, which inputs does not support; list only the files that the root reads", pattern)
		default:
			v.checkGlob(itemKey, pattern)
		}
	}
}

func (v *validator) checkVars(key string, vars map[string]Var) {
	for _, name := range listSortedKeys(vars) {
		v.checkFormat(key+"."+name, name, identifierFormat)
		isOutput := vars[name].Root != "" && vars[name].Output != ""
		isLiteral := json.Valid(vars[name].Value)
		if isOutput == isLiteral {
			v.addProblem(key+"."+name,
				"has no valid value, or has two; set either a literal value, or a root and an output")
		}
	}
}
