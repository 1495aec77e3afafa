package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// root is a directory of .tf files. It is a live root if it has an estate.
type root struct {
	// isInSet means that tofu simulates a child of a set command, which does not forward interrupts.
	isInSet     bool
	dir, estate string
	// upstreamEstate is the HCL expression for the name of the estate that the root reads, if any.
	upstreamEstate string
	stdout, stderr io.Writer
	resources      []*hclwrite.Block
	// overrideFiles has .tofu files, which tofu reads in place of the .tf files of the same name.
	overrideFiles map[string][]byte
}

// openRoot parses the configuration in dir. For a live root, it also prepares the override files that remove the live
// block and store the state in the fake's own directory.
func openRoot(dir string, stdout, stderr io.Writer) (*root, error) {
	opened := &root{dir: dir, stdout: stdout, stderr: stderr, overrideFiles: map[string][]byte{}}
	files, _ := filepath.Glob(filepath.Join(dir, "*.tf"))
	for _, name := range append(files, filepath.Join(dir, "estate.chdf.hcl")) {
		data, _ := os.ReadFile(name)
		file, diagnostics := hclwrite.ParseConfig(data, name, hcl.InitialPos)
		if diagnostics.HasErrors() {
			return nil, diagnostics
		}
		opened.estate += getStringAttribute(file.Body(), "estate")
		for _, block := range file.Body().Blocks() {
			opened.upstreamEstate += getStringAttribute(block.Body(), "reads_estate")
			if live := block.Body().FirstMatchingBlock("live", nil); live != nil {
				opened.estate += getStringAttribute(live.Body(), "estate")
				block.Body().RemoveBlock(live)
				opened.overrideFiles[strings.TrimSuffix(name, ".tf")+".tofu"] = file.Bytes()
			} else if block.Type() == "resource" {
				opened.resources = append(opened.resources, block)
			}
		}
	}
	if opened.estate != "" {
		statePath := getStatePath(opened.estate + ".tfstate")
		backend := fmt.Appendf(nil, "terraform {\n  backend \"local\" { path = %q }\n}\n", statePath)
		opened.overrideFiles[filepath.Join(dir, "live-system.tofu")] = backend
	}
	return opened, nil
}

// getStringAttribute returns the value of the attribute name without its quotes, or "" if body lacks it.
func getStringAttribute(body *hclwrite.Body, name string) string {
	if attribute := body.GetAttribute(name); attribute != nil {
		return strings.Trim(string(attribute.Expr().BuildTokens(nil).Bytes()), ` "`)
	}
	return ""
}

// listReferences returns the root's read of another estate, if any. isLiteral is false if that name is computed.
func (r *root) listReferences() (references []jsonObject, isLiteral bool) {
	isLiteral = !strings.ContainsAny(r.upstreamEstate, ".(")
	if isLiteral && r.upstreamEstate != "" {
		references = []jsonObject{{"from": "local.reads_estate", "estate": r.upstreamEstate}}
	}
	return references, isLiteral
}

// runTofu runs tofu with args in r.dir. The files of r.overrideFiles exist only while it runs.
func (r *root) runTofu(stdout io.Writer, args ...string) error {
	for name, data := range r.overrideFiles {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			return err
		}
		defer func() { _ = os.Remove(name) }()
	}
	cmd := exec.Command("tofu", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, stdout, r.stderr
	// The real program is the engine itself, so an interrupt of this process must reach tofu.
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	defer close(interrupts)
	defer signal.Stop(interrupts)
	if err := cmd.Start(); err != nil {
		return err
	}
	if !r.isInSet {
		go func() {
			for interrupt := range interrupts {
				_ = cmd.Process.Signal(interrupt) // It fails only when tofu has ended.
			}
		}()
	}
	return cmd.Wait()
}

// savedPlan is a live root's plan file.
type savedPlan struct {
	Estate, Text string
	// Flags are the flags that reproduce the plan.
	Flags []string
	JSON  jsonObject
}

// runStockCommand runs the standard OpenTofu command name with args. For a live root, it simulates how choudoufu saves,
// shows and applies a plan file.
func (r *root) runStockCommand(name string, args ...string) error {
	outFlagIndex := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-out=") })
	var saved savedPlan
	switch {
	case r.estate == "":
	case name == "init":
		args = append(args, "-reconfigure")
	case name == "plan" && outFlagIndex >= 0:
		file := strings.TrimPrefix(args[outFlagIndex], "-out=")
		saved, err := r.createPlan(file, slices.Delete(args, outFlagIndex, outFlagIndex+1))
		fmt.Fprint(r.stdout, saved.Text)
		if saved.JSON != nil {
			if err := saveJSON(file, saved); err != nil {
				return err
			}
		}
		return err
	case name == "apply":
		return r.applyPlan(args[len(args)-1])
	case name == "show" && loadJSON(args[len(args)-1], &saved) == nil:
		if slices.Contains(args, "-json") {
			return json.NewEncoder(r.stdout).Encode(saved.JSON)
		}
		fmt.Fprint(r.stdout, saved.Text)
		return nil
	}
	return r.runTofu(r.stdout, append([]string{name}, args...)...)
}

// createPlan runs tofu plan with flags, writes tofu's own plan to file, and returns the plan's text and JSON. As with
// the real program, the JSON does not mark the old values that are sensitive.
func (r *root) createPlan(file string, flags []string) (savedPlan, error) {
	var text, planJSON bytes.Buffer
	err := r.runTofu(&text, append([]string{"plan", "-out=" + file}, flags...)...)
	saved := savedPlan{Estate: r.estate, Text: text.String(), Flags: flags}
	if exitCode := getExitCode(err); exitCode != 0 && exitCode != 2 {
		return saved, err
	}
	showErr := r.runTofu(&planJSON, "show", "-json", file)
	if err := errors.Join(showErr, json.Unmarshal(planJSON.Bytes(), &saved.JSON)); err != nil {
		return saved, err
	}
	delete(saved.JSON, "prior_state")
	changes, _ := saved.JSON["resource_changes"].([]any)
	for _, change := range changes {
		change.(jsonObject)["change"].(jsonObject)["before_sensitive"] = false
	}
	return saved, err
}

func (p savedPlan) computeDigest() string {
	data, _ := json.Marshal([]any{p.Estate, p.JSON["resource_changes"], p.JSON["output_changes"]})
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}

// applyPlan plans again, and applies the new plan if it equals the one saved in file.
func (r *root) applyPlan(file string) error {
	var saved savedPlan
	if loadJSON(file, &saved) != nil || saved.Estate != r.estate {
		fmt.Fprintln(r.stderr, "\nError: The approved plan belongs to a different estate")
		return exitCodeError(3)
	}
	file += ".fresh"
	fresh, err := r.createPlan(file, saved.Flags)
	if fresh.JSON == nil {
		return err
	}
	if fresh.computeDigest() != saved.computeDigest() {
		fmt.Fprintln(r.stderr, "\nError: The approved plan no longer matches\nthe live system")
		return exitCodeError(3)
	}
	return r.runTofu(r.stdout, "apply", "-no-color", file)
}
