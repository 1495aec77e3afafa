package main

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// Every command must have an example of itself, and every sluice command line in an example must be valid.
func TestExamples(t *testing.T) {
	for _, command := range (&app{}).newMainCommand().Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		invocations := listSluiceInvocations(t, command.Example)
		for _, args := range invocations {
			if err := parseCommandLine(args); err != nil {
				t.Errorf("sluice %s: %v", strings.Join(args, " "), err)
			}
		}
		if !slices.ContainsFunc(invocations, func(args []string) bool { return args[0] == command.Name() }) {
			t.Errorf("%s has no example", command.Name())
		}
	}
}

// listSluiceInvocations returns the arguments of each sluice command in the shell script.
func listSluiceInvocations(t *testing.T, script string) [][]string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "example")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, script)
	}
	var invocations [][]string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "sluice" {
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, script[word.Pos().Offset():word.End().Offset()])
			}
			invocations = append(invocations, args)
		}
	}
	return invocations
}

// parseCommandLine checks the command, the flags and the positional arguments in args, without running the command.
func parseCommandLine(args []string) error {
	command, commandArgs, err := (&app{}).newMainCommand().Find(args)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(commandArgs); err != nil {
		return err
	}
	return command.ValidateArgs(command.Flags().Args())
}
