package main

import (
	"bytes"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/internal/console"
)

// addJSONFlag adds the flag --json to command, and returns command.
func (a *app) addJSONFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.printsJSON, "json", false, "print the result as one JSON document")
	return command
}

// printResult writes value to stdout. It writes JSON if --json is set, and otherwise calls printText.
func printResult[T any](application *app, value T, printText func(io.Writer, T)) error {
	if application.printsJSON {
		return application.printJSON(value)
	}
	printText(application.stdout, value)
	return nil
}

// printResultWithExitCode is like printResult, but returns exitFailed after printing if hasFailed is true.
func printResultWithExitCode[T any](application *app, value T, printText func(io.Writer, T), hasFailed bool) error {
	if err := printResult(application, value, printText); err != nil {
		return err
	}
	if hasFailed {
		return exitFailed
	}
	return nil
}

// printJSON writes value to stdout as indented JSON.
func (a *app) printJSON(value any) error {
	var document bytes.Buffer
	encoder := json.NewEncoder(&document)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := a.stdout.Write(console.EscapeJSON(document.Bytes()))
	return err
}
