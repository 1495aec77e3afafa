// Command choudoufu is a fake of the real program, for tests. It implements that program's documented commands, flags,
// JSON documents and exit codes, and shares no code with Sluice.
//
// It passes stock OpenTofu commands to tofu, and simulates the "live system" of a live root with a state file in
// $HOME/choudoufu. In that directory, the file "version" may name another release, and the file "calls" logs each
// command. Tags are not simulated: VPCs and log groups are read from the moto at $AWS_ENDPOINT_URL. A local value
// named reads_estate simulates a read of another estate.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// exitCodeError is a failure whose message has already been printed.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// getExitCode returns the exit code for err: 0 for nil, the code that an exit status carries, or 1. It prints err to
// standard error in the last case.
func getExitCode(err error) int {
	if exitCode, ok := errors.AsType[exitCodeError](err); ok {
		return int(exitCode)
	}
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitErr.ExitCode()
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "\nError: %v\n", err)
		return 1
	}
	return 0
}

func main() { os.Exit(getExitCode(runCommand(os.Args[1], os.Args[2:]))) }

// getStatePath returns the path of a file in the fake's own directory.
func getStatePath(name string) string { return filepath.Join(os.Getenv("HOME"), "choudoufu", name) }

func runCommand(name string, args []string) error {
	if err := os.MkdirAll(getStatePath(""), 0o700); err != nil {
		return err
	}
	calls, _ := os.ReadFile(getStatePath("calls"))
	calls = fmt.Appendln(calls, name, strings.Join(args, " "))
	if err := os.WriteFile(getStatePath("calls"), calls, 0o600); err != nil {
		return err
	}
	switch name {
	case "version", "--version":
		return printVersion(len(args) > 0)
	case "live-plan-set":
		return runPlanSet(args)
	case "live-waves":
		return runWaves(args)
	case "live-wave-apply":
		return runWaveApply(args)
	}
	root, err := openRoot(".", os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	switch name {
	case "live-plan":
		return root.runLivePlan(args)
	case "live-ls":
		return root.runLiveLs(args)
	case "live-check":
		return root.runLiveCheck(args)
	}
	return root.runStockCommand(name, args...)
}

// getVersion returns the release that the fake simulates: the content of the file "version", or v0.22.0 if that file
// does not exist. An empty file simulates a development build.
func getVersion() string {
	if text, err := os.ReadFile(getStatePath("version")); err == nil {
		return strings.TrimSpace(string(text))
	}
	return "v0.22.0"
}

// isAtLeastMinorVersion reports whether the simulated release is at least v0.MINOR. It compares versions as text, so
// minor must have two digits.
func isAtLeastMinorVersion(minor string) bool { return getVersion() >= "v0."+minor }

func printVersion(asJSON bool) error {
	document := jsonObject{"terraform_version": "1.13.0", "platform": "linux_amd64"}
	switch {
	case asJSON && (getVersion() == "" || isAtLeastMinorVersion("16")):
		document["choudoufu_version"] = getVersion()
	case !asJSON && getVersion() == "":
		fmt.Println("OpenTofu v1.13.0-dev\non linux_amd64")
		return nil
	case !asJSON:
		fmt.Printf("choudoufu %s (based on OpenTofu v1.13.0)\non linux_amd64\n", getVersion())
		return nil
	}
	return printJSON(document, 0)
}

type jsonObject = map[string]any

// printJSON prints document, and returns an error unless exitCode is 0.
func printJSON(document any, exitCode int) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil || exitCode == 0 {
		return err
	}
	return exitCodeError(exitCode)
}

// newFlagSet returns a flag set that has -json and -no-color, and rejects unknown flags.
func newFlagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("choudoufu", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Bool("json", false, "")
	flags.Bool("no-color", false, "")
	return flags
}

func loadJSON(file string, target any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, target)
}

func saveJSON(file string, value any) error {
	data, err := json.Marshal(value)
	return errors.Join(err, os.WriteFile(file, data, 0o600))
}
