package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const pathListSeparator = string(os.PathListSeparator)

func TestMain(m *testing.M) {
	testenv.EnterNetworkNamespace()
	testscript.Main(m, map[string]func(){"sluice": main})
}

// TestScripts runs each script in its directory repo/, whose files are committed and pushed to the branch main of
// origin. A script under engines/ runs once for each engine, with the engine's name in $ENGINE.
func TestScripts(t *testing.T) {
	runScripts(t, "../../testdata/script", "tofu")
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) { runScripts(t, "../../testdata/script/engines", engine) })
	}
}

func runScripts(t *testing.T, dir, engine string) {
	testenv.RequireTool(t, engine)
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			// testscript puts the directory of the sluice under test first in PATH, which NewEngineEnv replaces.
			sluiceDir, _, _ := strings.Cut(env.Getenv("PATH"), pathListSeparator)
			env.Vars = append(env.Vars, testenv.NewEngineEnv(t)...)
			env.Setenv("PATH", sluiceDir+pathListSeparator+env.Getenv("PATH"))
			env.Setenv("ENGINE", engine)
			env.Cd = filepath.Join(env.WorkDir, "repo")
			return initRepository(t, env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   assertExitCode,
			"push":    commitAndPush,
			"replace": replaceInFile,
			"field":   extractJSONField,
			// "need TOOL" requires TOOL to be installed.
			"need": func(_ *testscript.TestScript, _ bool, args []string) { testenv.RequireTool(t, args[0]) },
			// "stand-in" adds a fake choudoufu to PATH.
			"stand-in": func(script *testscript.TestScript, _ bool, _ []string) {
				fakeDir := filepath.Dir(testenv.BuildFakeChoudoufu(t))
				script.Setenv("PATH", fakeDir+pathListSeparator+script.Getenv("PATH"))
			},
		},
	})
}

// initRepository expands $ENGINE in sluice.yml, commits the files in env.Cd, and pushes them to a new bare repository.
func initRepository(t *testing.T, env *testscript.Env) error {
	if err := os.MkdirAll(env.Cd, 0o755); err != nil {
		return err
	}
	specPath := filepath.Join(env.Cd, "sluice.yml")
	if content, err := os.ReadFile(specPath); err == nil {
		expanded := strings.ReplaceAll(string(content), "$ENGINE", env.Getenv("ENGINE"))
		if err := os.WriteFile(specPath, []byte(expanded), 0o644); err != nil {
			return err
		}
	}
	testenv.RunTool(t, env.Cd, env.Vars, "sh", "-ec", `
		git init -q --bare -b main ../origin.git
		git init -q -b main
		git remote add origin "file://$WORK/origin.git"
		git add -A
		git commit -q --allow-empty -m Start
		git push -q origin main`)
	return nil
}

// assertExitCode implements "exits CODE PROGRAM ARGS...", which runs PROGRAM and requires it to exit with CODE.
func assertExitCode(script *testscript.TestScript, _ bool, args []string) {
	expected, program, programArgs := args[0], args[1], args[2:]
	actual := 0
	if exitErr, ok := script.Exec(program, programArgs...).(interface{ ExitCode() int }); ok {
		actual = exitErr.ExitCode()
	}
	if strconv.Itoa(actual) != expected {
		script.Fatalf("exit code %d, expected %s", actual, expected)
	}
}

// commitAndPush implements "push", which commits all files and pushes the commit to main.
func commitAndPush(script *testscript.TestScript, _ bool, _ []string) {
	const commands = "git add -A; git commit -q --allow-empty -m Change; git push -q origin HEAD:main"
	script.Check(script.Exec("sh", "-ec", commands))
}

// replaceInFile implements "replace FILE OLD NEW". In NEW, \n stands for a line break.
func replaceInFile(script *testscript.TestScript, _ bool, args []string) {
	file, oldText, newText := args[0], args[1], strings.ReplaceAll(args[2], `\n`, "\n")
	content := script.ReadFile(file)
	if !strings.Contains(content, oldText) {
		script.Fatalf("%s does not contain %q", file, oldText)
	}
	script.Check(os.WriteFile(script.MkAbs(file), []byte(strings.ReplaceAll(content, oldText, newText)), 0o644))
}

// extractJSONField implements "field NAME PATH", which sets the variable NAME to the string at the dotted PATH in the
// JSON on stdout.
func extractJSONField(script *testscript.TestScript, _ bool, args []string) {
	variableName, path := args[0], args[1]
	var value any
	script.Check(json.Unmarshal([]byte(script.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key]
		case []any:
			index, err := strconv.Atoi(key)
			script.Check(err)
			value = parent[index]
		}
	}
	text, _ := value.(string)
	if text == "" {
		script.Fatalf("stdout has no string at %s", path)
	}
	script.Setenv(variableName, text)
}
