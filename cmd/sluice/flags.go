package main

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/ops/spec"
)

// enum is a string type with a fixed set of values.
type enum interface {
	~string
	Values() []string
}

// addEnumFlag adds a flag that accepts and completes the values of the type E, and stores its value in target.
func addEnumFlag[E enum](command *cobra.Command, target *E, name, usage string) {
	values := (*target).Values()
	command.Flags().Func(name, usage+": `"+strings.Join(values, "|")+"`", func(value string) error {
		if !slices.Contains(values, value) {
			return errors.New(spec.SuggestName(value, values))
		}
		*target = E(value)
		return nil
	})
	// Ignore the error, because registration fails only if the flag does not exist.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// addRunIDFlag adds a required flag for the run ID of a saved plan.
func addRunIDFlag(command *cobra.Command, target *string, name string) {
	command.Flags().StringVar(target, name, "", "the run `id` that sluice plan printed")
	_ = command.MarkFlagRequired(name) // It fails only if the flag does not exist.
}

func addReasonFlag(command *cobra.Command, target *string) {
	command.Flags().StringVar(target, "reason", "", "the reason, as `text` to record in the ledger")
}

// joinExamples returns the Example text of a command, with one indented line for each of lines.
func joinExamples(lines ...string) string { return "  " + strings.Join(lines, "\n  ") }

// resolvePath returns path if it is absolute, and otherwise joins it to baseDir.
func resolvePath(baseDir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(baseDir, path)
}
