package roots

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// scriptAnalysis holds the names and paths in one of an Op's shell scripts, and in the committed files that it names.
type scriptAnalysis struct {
	// key is the script's key in sluice.yml.
	key    string
	tokens []string
	// maySetAnyVariable means that a token refers to a var file or to the engine's arguments.
	maySetAnyVariable bool
}

// checkScripts records a volatile input for draft if a script that runs before the plan may supply one of the root's
// variables or files. A generated file that the configuration refers to by name needs no such check: it is already
// volatile, because it is in no commit.
func (b *builder) checkScripts(draft *rootDraft, root module.Root) {
	for _, op := range draft.applyOps {
		for _, script := range b.listScripts(op, draft.Name) {
			if input := b.findSuppliedInput(draft, root, script); input != "" {
				position := b.getSettingPosition(script.key)
				draft.inputs.AddVolatile(inputs.Program, position, "%s may supply %s", script.key, input)
			}
		}
	}
}

// findSuppliedInput returns a description of the first input of root that script may supply: a variable that the script
// may set, or a directory that the script may write and the root reads. It returns "" if there is none.
func (b *builder) findSuppliedInput(draft *rootDraft, root module.Root, script *scriptAnalysis) string {
	for _, variable := range root.Variables {
		_, isConfigured := root.LookupVariable(variable.Name())
		isUnset := !isConfigured && variable.GetAttr("default").IsZero()
		if isUnset || script.maySetAnyVariable || slices.Contains(script.tokens, "TF_VAR_"+variable.Name()) {
			return "var." + variable.Name()
		}
	}
	for _, read := range draft.inputs.ListDirectoryReads() {
		isInScript := slices.ContainsFunc(script.tokens, func(token string) bool {
			return inputs.IsWithin(read.Path, path.Clean(token)) ||
				inputs.IsWithin(read.Path, path.Join(b.specDir, token))
		})
		mayBeWritten := read.IsRecursive() && (isInScript || b.tree.HasIgnoreRuleFor(read.Path))
		if mayBeWritten || draft.inputs.IgnoresBuildDirectoryIn(read) {
			return fmt.Sprintf("ignored files in %s, which %s:%d reads", read.Path, read.File, read.Line)
		}
	}
	return ""
}

// listScripts returns the scripts that op runs before it plans the root called rootName.
func (b *builder) listScripts(op spec.Op, rootName string) []*scriptAnalysis {
	var scripts []*scriptAnalysis
	addScript := func(opKey string, lines ...string) {
		text := strings.Join(lines, "\n")
		if text == "" {
			return
		}
		key := "ops." + op.Name + "." + opKey
		if b.scriptCache[key+text] == nil {
			b.scriptCache[key+text] = b.analyzeScript(key, text)
		}
		scripts = append(scripts, b.scriptCache[key+text])
	}
	addScript("before", op.Before...)
	addScript("before_script", op.BeforeScript...)
	for index, step := range op.Setup {
		addScript(fmt.Sprintf("setup.%d", index), step.Run)
	}
	addScript("phases", listStepScripts(op, rootName)...)
	return scripts
}

// maxScriptFiles limits the number of committed files that are read for one script.
const maxScriptFiles = 20

// taskRunnerFiles maps the command of a task runner to the file that defines its tasks.
var taskRunnerFiles = map[string]string{
	"make": "Makefile", "just": "justfile", "task": "Taskfile.yml", "npm": "package.json",
}

// analyzeScript collects the tokens of text, which is the script at key in sluice.yml. If a token names a committed
// file, the tokens of that file are collected too, recursively, up to maxScriptFiles files.
func (b *builder) analyzeScript(key, text string) *scriptAnalysis {
	tokens := splitTokens(text)
	readFiles := map[string]bool{}
	for i := 0; i < len(tokens) && len(readFiles) < maxScriptFiles; i++ {
		rawPath := tokens[i]
		if taskFile, isTaskRunner := taskRunnerFiles[rawPath]; isTaskRunner {
			rawPath = taskFile
		}
		for _, name := range []string{path.Join(b.specDir, rawPath), path.Clean(rawPath)} {
			if entry, exists := b.tree.ResolveFile(name); exists && !entry.Untracked && !readFiles[name] {
				readFiles[name] = true
				tokens = append(tokens, splitTokens(b.tree.ReadText(entry.Path))...)
			}
		}
	}
	maySetAnyVariable := slices.ContainsFunc(tokens, func(token string) bool {
		// Count the bare token TF_VAR_ too, because it comes from text such as TF_VAR_$name, which may set any
		// variable.
		return strings.Contains(token, ".tfvars") || strings.HasPrefix(token, "TF_CLI_ARGS") || token == "TF_VAR_"
	})
	return &scriptAnalysis{key: key, tokens: textutil.SortUnique(tokens), maySetAnyVariable: maySetAnyVariable}
}

// splitTokens returns the names and paths in script.
func splitTokens(script string) []string {
	return strings.FieldsFunc(script, func(char rune) bool {
		return !unicode.IsLetter(char) && !unicode.IsDigit(char) && !strings.ContainsRune("_-./", char)
	})
}
