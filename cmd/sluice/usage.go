package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice-ci/sluice/ops/spec"
)

// addUsageHelpers adds shell completion of Op names, and usage errors with suggestions, to all commands.
func (a *app) addUsageHelpers(mainCommand *cobra.Command) {
	mainCommand.SetFlagErrorFunc(addFlagSuggestion)
	mainCommand.InitDefaultCompletionCmd()
	for _, command := range mainCommand.Commands() {
		if command.Args != nil {
			command.Args = wrapArgsValidator(command.Args)
		}
		if words := strings.Fields(command.Use); len(words) > 1 && strings.Trim(words[1], "[]") == "OP" {
			command.ValidArgsFunction = a.completeOpName
		}
		if command.Name() == "completion" {
			command.Example = joinExamples("source <(sluice completion bash)")
			// Set a run function that prints the help, because Cobra validates the arguments of a command only if the
			// command has a run function.
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
	mainCommand.InitDefaultHelpCmd()
	if helpCommand, _, err := mainCommand.Find([]string{"help"}); err == nil {
		// Make "sluice help NAME" a usage error if NAME is not a command.
		helpCommand.Args = func(_ *cobra.Command, args []string) error {
			_, _, err := mainCommand.Find(args)
			return err
		}
	}
}

// addFlagSuggestion adds the closest valid flag to an error about an unknown flag. It returns other errors unchanged.
func addFlagSuggestion(command *cobra.Command, err error) error {
	unknownFlagErr, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var validFlags []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { validFlags = append(validFlags, "--"+flag.Name) })
	unknownFlag := "--" + unknownFlagErr.GetSpecifiedName()
	// Recover the whole name of a long flag that was written with one dash, as is usual in Terraform. pflag parses such
	// a flag as a group of short flags.
	if shortNames := unknownFlagErr.GetSpecifiedShortnames(); shortNames != "" {
		name, _, _ := strings.Cut(shortNames, "=")
		unknownFlag = "-" + name
	}
	return fmt.Errorf("unknown flag %s; %s", unknownFlag, spec.SuggestName(unknownFlag, validFlags))
}

// wrapArgsValidator returns a validator that accepts the same arguments as validate. It replaces the errors of
// validate, which state only an argument count, with the command's usage line or a suggested subcommand.
func wrapArgsValidator(validate cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if validate(command, args) == nil {
			return nil
		}
		var subcommandNames []string
		for _, subcommand := range command.Commands() {
			subcommandNames = append(subcommandNames, subcommand.Name())
		}
		switch {
		case len(args) == 0:
			return fmt.Errorf("an argument is missing; usage: %s", command.UseLine())
		case len(subcommandNames) > 0:
			return fmt.Errorf("unknown command %q; %s", args[0], spec.SuggestName(args[0], subcommandNames))
		}
		return fmt.Errorf("unexpected arguments %q; usage: %s", args, command.UseLine())
	}
}

// completeOpName completes the first argument to the Op names in sluice.yml that start with prefix.
func (a *app) completeOpName(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if dir, err := spec.FindDirectory(a.dir); err == nil && len(args) == 0 {
		if config, err := spec.Load(dir); err == nil {
			names = config.ListOpNames()
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	return names, cobra.ShellCompDirectiveNoFileComp
}
