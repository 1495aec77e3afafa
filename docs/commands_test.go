package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

var (
	helpSubcommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) `)
	helpExamples   = regexp.MustCompile(`(?s)\nExamples:\n.*?\n\n`)
	helpFlag       = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[a-z-]+)`)
	// sluiceInvocation captures the arguments, up to the shell's next command or a comment.
	sluiceInvocation = regexp.MustCompile(
		`(?m)(?:^\s*|[$:-] |[(\[]|[&|;,] )(?:sluice|go run \./cmd/sluice) ([^\n#|&;,)<>]*)`)
	quotedString = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// commandFlags maps each command, such as "sluice doctor run", to its flags.
type commandFlags map[string][]string

// readCommandFlags collects the commands and their flags from the program's help.
func readCommandFlags(t *testing.T) commandFlags {
	commands := commandFlags{"sluice help": nil}
	commands.addFromHelp(t)
	return commands
}

// addFromHelp adds the command that subcommands name, and all commands below it.
func (c commandFlags) addFromHelp(t *testing.T, subcommands ...string) {
	args := slices.Concat([]string{testenv.BuildSluice(t)}, subcommands, []string{"--help"})
	help := testenv.RunTool(t, "", testenv.NewEnv(t), "env", args...)
	_, usage, _ := strings.Cut(helpExamples.ReplaceAllString(help, "\n"), "Usage:")
	command := strings.Join(append([]string{"sluice"}, subcommands...), " ")
	if !strings.HasPrefix(usage, "\n  "+command+" ") {
		t.Fatalf("this is not the help of %s:\n%s", command, help)
	}
	for _, match := range helpFlag.FindAllStringSubmatch(usage, -1) {
		c[command] = append(c[command], match[1:]...)
	}
	for _, match := range helpSubcommand.FindAllStringSubmatch(usage, -1) {
		if name := match[1]; name != "help" && name != "sluice" && command != "sluice completion" {
			c.addFromHelp(t, append(slices.Clip(subcommands), name)...)
		}
	}
}

// parseArguments returns the command that args name, and the flags among args.
func (c commandFlags) parseArguments(args []string) (command string, flags []string) {
	command = "sluice"
	for i, arg := range args {
		_, isSubcommand := c[command+" "+arg]
		switch {
		case len(arg) > 1 && arg[0] == '-':
			flag, _, _ := strings.Cut(arg, "=")
			flags = append(flags, flag)
		case i > 0 && args[i-1] == "-C":
		case isSubcommand || command == "sluice":
			command += " " + arg
		}
	}
	return command, flags
}

// listInvocations returns the arguments of each sluice command in the code spans and code blocks of page.
func listInvocations(page doctest.Page) [][]string {
	codeLines := slices.Clone(page.Spans)
	for _, block := range page.Blocks {
		for line := range strings.Lines(strings.ReplaceAll(block.Text, "\\\n", " ")) {
			isPrompt := block.Language == "console" && strings.HasPrefix(line, "$ ")
			isInput := isPrompt || block.Language == "sh" || block.Language == "yaml"
			if isInput && !strings.HasPrefix(strings.TrimSpace(line), "#") {
				codeLines = append(codeLines, line)
			}
		}
	}
	code := quotedString.ReplaceAllString(strings.Join(codeLines, "\n"), "TEXT")
	bracketRemover := strings.NewReplacer("[", "", "]", "")
	var invocations [][]string
	for _, match := range sluiceInvocation.FindAllStringSubmatch(code, -1) {
		invocations = append(invocations, strings.Fields(bracketRemover.Replace(match[1])))
	}
	return invocations
}

func TestDocumentedCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	commands := readCommandFlags(t)
	checkedCount := 0
	for _, page := range doctest.LoadPages(t, projectDir) {
		for _, args := range listInvocations(page) {
			checkedCount++
			command, flags := commands.parseArguments(args)
			validFlags, exists := commands[command]
			if !exists {
				t.Errorf("%s: unknown command %q", page.Path, command)
				continue
			}
			for _, flag := range flags {
				if !slices.Contains(validFlags, flag) {
					t.Errorf("%s: %s has no flag %s", page.Path, command, flag)
				}
			}
		}
	}
	if checkedCount < 150 {
		t.Errorf("only %d command lines were found", checkedCount)
	}
}

func TestEveryCommandAndFlagIsMentioned(t *testing.T) {
	t.Parallel()
	commands := readCommandFlags(t)
	// A flag counts only on a page that names its command.
	wordsByCommand := map[string][]string{}
	for _, page := range loadManualPages(t) {
		for _, args := range listInvocations(page) {
			command, _ := commands.parseArguments(args)
			wordsByCommand[command] = append(wordsByCommand[command], wordPattern.FindAllString(page.Text, -1)...)
		}
	}
	globalFlags := []string{"--help", "--chdir", "--json"}
	for command, flags := range commands {
		words := wordsByCommand[command]
		if words == nil {
			t.Errorf("no page under docs mentions `%s`; add it to commands.md", command)
			continue
		}
		for _, flag := range flags {
			if strings.HasPrefix(flag, "--") && !slices.Contains(globalFlags, flag) && !slices.Contains(words, flag) {
				t.Errorf("no page about `%s` mentions %s", command, flag)
			}
		}
	}
}
