package docs_test

import (
	"cmp"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

var (
	runIDPattern    = regexp.MustCompile(`\d{8}-\d{6}-[a-z0-9]{8}`)
	exitCodeComment = regexp.MustCompile(`# exits (\d+)$`)
)

// listExecutableBlocks returns the transcripts and the named files on the page at pagePath.
func listExecutableBlocks(t *testing.T, pagePath string) []doctest.Block {
	var blocks []doctest.Block
	for _, block := range doctest.LoadPage(t, projectDir, pagePath).Blocks {
		if block.Language == "console" || block.GetFileName() != "" {
			blocks = append(blocks, block)
		}
	}
	if len(blocks) == 0 {
		t.Errorf("%s has no transcript", pagePath)
	}
	return blocks
}

// TestTranscripts runs each section of a page in its own copy of the page's example.
func TestTranscripts(t *testing.T) {
	t.Parallel()
	setupScript := doctest.LoadPage(t, projectDir, "examples/README.md").Blocks[0].Text
	for pagePath, example := range exampleByPage {
		blocksBySection := map[string][]doctest.Block{}
		for _, block := range listExecutableBlocks(t, pagePath) {
			blocksBySection[block.Section] = append(blocksBySection[block.Section], block)
		}
		exampleSetup := strings.Replace(setupScript, "=apply-gated", "="+example, 1)
		for section, blocks := range blocksBySection {
			t.Run(path.Join(pagePath, section), func(t *testing.T) {
				t.Parallel()
				shell := newShell(t)
				shell.dir = strings.TrimSpace(shell.runCommand("{\n"+exampleSetup+"} >/dev/null 2>&1; pwd", 0))
				for _, block := range blocks {
					shell.runBlock(block)
					if block.GetFileName() != "" {
						shell.runCommand("git add .; git commit --allow-empty -m Change; git push", 0)
					}
				}
				// This command reads every file that the section saved.
				shell.runCommand("sluice status", 0)
			})
		}
	}
}

// TestTutorial runs the whole page in one directory, which starts empty. The page has its own git commands.
func TestTutorial(t *testing.T) {
	t.Parallel()
	shell := newShell(t)
	// The tutorial creates its origin in the parent directory.
	shell.dir = filepath.Join(t.TempDir(), "infra")
	if err := os.Mkdir(shell.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, block := range listExecutableBlocks(t, "docs/tutorial.md") {
		shell.runBlock(block)
	}
}

func TestReadmeRunsTheExample(t *testing.T) {
	t.Parallel()
	const generateCommand, planArguments = "go run ./examples/plan-on-pr", "-C examples/plan-on-pr run plan"
	readme := doctest.LoadPage(t, projectDir, "README.md").Text
	if !strings.Contains(readme, generateCommand) || !strings.Contains(readme, planArguments) {
		t.Fatal("the README's commands have changed")
	}
	shell := newShell(t)
	for forge, expected := range map[string]string{
		"":        "==> .github/workflows/plan.yml",
		"gitlab":  "==> .gitlab/sluice.yml",
		"forgejo": "==> .forgejo/workflows/plan.yml",
	} {
		output := testenv.RunTool(t, projectDir, os.Environ(), "sh", "-c", generateCommand+" "+forge)
		if !strings.Contains(output, expected) || !strings.Contains(output, "sluice run plan") {
			t.Errorf("%s %s printed:\n%s", generateCommand, forge, output)
		}
	}
	shell.dir = testenv.NewCheckout(t, nil).Dir
	if err := os.CopyFS(filepath.Join(shell.dir, "examples"), os.DirFS(path.Join(projectDir, "examples"))); err != nil {
		t.Fatal(err)
	}
	transcript := "$ sluice " + planArguments + "\napp  changed  1 to create\nplan: ok\n"
	shell.runBlock(doctest.Block{Location: "README.md", Text: transcript})
}

// shell runs commands as a reader of the manual would.
type shell struct {
	*testing.T
	dir string
	env []string
	// lastRunID is the newest run id that a command printed. It replaces RUN_ID in later commands.
	lastRunID string
}

func newShell(t *testing.T) *shell {
	testenv.RequireTool(t, "tofu")
	shell := &shell{T: t, dir: projectDir, env: append(testenv.NewEngineEnv(t), "TMPDIR="+t.TempDir())}
	sluiceDir, searchPath := filepath.Dir(testenv.BuildSluice(t)), shell.runCommand(`printf %s "$PATH"`, 0)
	shell.env = append(shell.env, "PATH="+sluiceDir+string(os.PathListSeparator)+searchPath)
	shell.runCommand("git config --global user.name reviewer", 0)
	return shell
}

// runCommand runs command with args as its positional parameters, and returns its combined output.
func (s *shell) runCommand(command string, expectedExitCode int, args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "sh", append([]string{"-ec", command, "sh"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != expectedExitCode {
		s.Fatalf("%s: %v, expected exit code %d\n%s", command, err, expectedExitCode, output)
	}
	return string(output)
}

// runBlock saves a block that names a file. It runs any other block as a transcript.
func (s *shell) runBlock(block doctest.Block) {
	s.requireDependencies(block.Text)
	if name := block.GetFileName(); name != "" {
		s.runCommand(`mkdir -p `+path.Dir(name)+`; printf %s "$1" >`+name, 0, block.Text)
		return
	}
	for _, step := range strings.Split("\n"+block.Text, "\n$ ")[1:] {
		command, expected, _ := strings.Cut(step, "\n")
		exitCode := 0
		if match := exitCodeComment.FindStringSubmatch(command); match != nil {
			exitCode, _ = strconv.Atoi(match[1]) // The pattern matches only digits.
		}
		output := s.runCommand(strings.ReplaceAll(command, "RUN_ID", s.lastRunID), exitCode)
		s.lastRunID = cmp.Or(runIDPattern.FindString(output), s.lastRunID)
		if !compileOutputPattern(expected).MatchString(runIDPattern.ReplaceAllString(output, "RUN_ID")) {
			s.Fatalf("%s: %s\nthe page shows:\n%s\nthe command printed:\n%s", block.Location, command, expected, output)
		}
	}
}

// requireDependencies skips the test if blockText needs a tool or a provider that is missing.
func (s *shell) requireDependencies(blockText string) {
	if strings.Contains(blockText, ".rego") {
		testenv.RequireTool(s, "conftest")
	}
	if strings.Contains(blockText, "ssh-keygen") {
		testenv.RequireTool(s, "ssh-keygen")
	}
	if strings.Contains(blockText, "sluice run drift") {
		testenv.RequireProvider(s, "local")
	}
}

// compileOutputPattern matches output that has the whole lines of expected in order, with any column alignment.
// An ellipsis in expected matches any text within a line.
func compileOutputPattern(expected string) *regexp.Regexp {
	wildcards := strings.NewReplacer(" ", " +", "…", ".*")
	var linePatterns []string
	for line := range strings.Lines(expected) {
		literal := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		linePatterns = append(linePatterns, `^ *`+wildcards.Replace(literal)+` *$`)
	}
	return regexp.MustCompile(`(?m)` + strings.Join(linePatterns, `(?s:.*)`))
}
