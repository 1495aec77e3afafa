package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

type plannedRoot struct {
	Root     string     `json:"root"`
	Status   string     `json:"status"`
	Error    string     `json:"error"`
	Changes  bool       `json:"changes"`
	PlanFile string     `json:"plan_file"`
	LogFile  string     `json:"log_file"`
	Plan     jsonObject `json:"plan"`
	Digest   string     `json:"digest"`
}

type planSet struct {
	Format string        `json:"format_version"`
	Digest string        `json:"digest"`
	Roots  []plannedRoot `json:"roots"`
}

type rootOutcome struct {
	Root    string `json:"root"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
}

func checkSetSupport() error {
	if !isAtLeastMinorVersion("22") || os.Getenv("TF_DATA_DIR") != "" {
		return errors.New("the set commands need v0.22.0, and no TF_DATA_DIR")
	}
	return nil
}

func openSetRoot(dir string, stdout, stderr io.Writer) (*root, error) {
	root, err := openRoot(dir, stdout, stderr)
	if err == nil {
		root.isInSet = true
	}
	return root, err
}

func runWaves(args []string) error {
	flags := newFlagSet()
	if err := errors.Join(flags.Parse(args), checkSetSupport()); err != nil {
		return err
	}
	var roots []jsonObject
	for _, dir := range flags.Args() {
		root, err := openRoot(dir, os.Stdout, os.Stderr)
		if err != nil {
			return err
		}
		reads, isLiteral := root.listReferences()
		if !isLiteral {
			return errors.New("an estate is read by a name that is not a literal")
		}
		roots = append(roots, jsonObject{"root": filepath.Clean(dir), "estate": root.estate, "reads": reads})
	}
	return printJSON(jsonObject{"format_version": "1", "roots": roots}, 0)
}

func runPlanSet(args []string) error {
	flags := newFlagSet()
	outDir := flags.String("out-dir", "choudoufu-plan-set", "")
	if err := errors.Join(flags.Parse(args), checkSetSupport()); err != nil {
		return err
	}
	document := planSet{Format: "1"}
	exitCode := 0
	for _, dir := range flags.Args() {
		if !filepath.IsLocal(dir) {
			return fmt.Errorf("%s is outside the working directory", dir)
		}
		planned := planRoot(filepath.Clean(dir), *outDir)
		document.Roots = append(document.Roots, planned)
		chained := document.Digest + planned.Root + planned.Digest
		document.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(chained)))
		if planned.Error != "" {
			exitCode = 4
		} else if planned.Changes {
			exitCode = max(exitCode, 2)
		}
	}
	return printJSON(document, exitCode)
}

func planRoot(dir, outDir string) plannedRoot {
	basePath, _ := filepath.Abs(filepath.Join(outDir, dir))
	planned := plannedRoot{Root: dir, Status: "failed", PlanFile: basePath + ".tfplan", LogFile: basePath + ".log"}
	var log bytes.Buffer
	var saved savedPlan
	root, err := openSetRoot(dir, &log, &log)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(basePath), 0o700), root.runStockCommand("init", "-no-color"))
	}
	if err == nil {
		err = root.runStockCommand("plan", "-no-color", "-detailed-exitcode", "-out="+planned.PlanFile)
	}
	if errors.Join(os.WriteFile(planned.LogFile, log.Bytes(), 0o600), loadJSON(planned.PlanFile, &saved)) != nil {
		planned.Error = fmt.Sprint("planning failed: ", err)
		return planned
	}
	planned.Status = "planned"
	planned.Changes = err != nil // A plan with changes exits with 2.
	planned.Plan = saved.JSON
	planned.Digest = saved.computeDigest()
	return planned
}

// resumeState is the content of the file that -resume names.
type resumeState struct {
	Digest string        `json:"set_digest"`
	Roots  []rootOutcome `json:"roots"`
}

func (s resumeState) hasRoot(name string) bool {
	return slices.ContainsFunc(s.Roots, func(outcome rootOutcome) bool { return outcome.Root == name })
}

// runWaveApply implements the live-wave-apply command. It plans each root that has not been applied yet again, and
// applies those roots only if all digests match the approved set. Every root counts as part of the first wave.
func runWaveApply(args []string) error {
	flags := newFlagSet()
	setFile := flags.String("plan-set", "", "")
	digest := flags.String("digest", "", "")
	resumeFile := flags.String("resume", "", "")
	wave := flags.Int("wave", 0, "")
	outDir := flags.String("out-dir", "choudoufu-wave-apply", "")
	var set planSet
	if err := errors.Join(flags.Parse(args), checkSetSupport(), loadJSON(*setFile, &set)); err != nil {
		return err
	}
	resume := resumeState{Digest: *digest}
	err := loadJSON(*resumeFile, &resume)
	if err != nil && !errors.Is(err, os.ErrNotExist) || resume.Digest != *digest || *wave != 1 {
		return errors.New("the resume file is of another set, or there is no such wave")
	}
	if set.Digest != *digest {
		return printJSON(jsonObject{"error": "the digest is not the set's"}, 3)
	}
	resume.Roots = slices.DeleteFunc(resume.Roots, func(outcome rootOutcome) bool {
		return outcome.Outcome != "landed"
	})
	var remaining []plannedRoot
	for _, approved := range set.Roots {
		if resume.hasRoot(approved.Root) {
			continue
		}
		fresh := planRoot(approved.Root, *outDir)
		if fresh.Digest != approved.Digest {
			change := jsonObject{"root": fresh.Root, "approved_digest": approved.Digest, "fresh_digest": fresh.Digest}
			return printJSON(jsonObject{"moved": []jsonObject{change}}, 3)
		}
		remaining = append(remaining, fresh)
	}
	return applyRoots(remaining, resume, *resumeFile)
}

// applyRoots applies each of plans, and saves its outcome in resumeFile before the next.
func applyRoots(plans []plannedRoot, resume resumeState, resumeFile string) error {
	attempted := []string{}
	exitCode := 0
	for _, plan := range plans {
		var stderr bytes.Buffer
		outcome := rootOutcome{Root: plan.Root, Outcome: "landed"}
		root, err := openSetRoot(plan.Root, io.Discard, &stderr)
		if err != nil || root.applyPlan(plan.PlanFile) != nil {
			outcome.Outcome = "failed"
			outcome.Reason = stderr.String()
			exitCode = 4
		}
		resume.Roots = append(resume.Roots, outcome)
		attempted = append(attempted, plan.Root)
		if err := saveJSON(resumeFile, resume); err != nil {
			return err
		}
	}
	return printJSON(jsonObject{"outcomes": resume.Roots, "applied": attempted}, exitCode)
}
