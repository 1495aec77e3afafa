// Package doctor checks what a pipeline depends on, and gives the fix for each problem. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/lint"
	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// diagnosis collects the checks of one project.
type diagnosis struct {
	project *checkout.Project
	checks  []result.DoctorCheck
}

func (d *diagnosis) addPass(name, detail string) { d.addCheck(name, result.CheckOK, detail, "") }

func (d *diagnosis) addWarning(name, detail, fix string) {
	d.addCheck(name, result.CheckWarning, detail, fix)
}

func (d *diagnosis) addFailure(name, detail, fix string) {
	d.addCheck(name, result.CheckFailed, detail, fix)
}

func (d *diagnosis) addCheck(name string, checkStatus result.CheckStatus, detail, fix string) {
	d.checks = append(d.checks, result.DoctorCheck{Name: name, Status: checkStatus, Detail: detail, Fix: fix})
}

func (d *diagnosis) buildReport() *result.DoctorReport {
	return &result.DoctorReport{Version: result.Version, Checks: d.checks}
}

// DiagnoseProject runs all checks on project, and returns their results. listStaleWorkflows returns the workflow files
// that "sluice generate" would change.
func DiagnoseProject(
	ctx context.Context, project *checkout.Project, listStaleWorkflows func() ([]string, error),
) *result.DoctorReport {
	d, config := &diagnosis{project: project}, project.Spec
	d.checkWorkflows(listStaleWorkflows())
	d.checkProgram(ctx, string(config.GetBinary()), config.Version, "version")
	// settings is nil if the gate settings cannot be read.
	var settings *ledger.Settings
	if workTree, err := project.LoadWorkTree(ctx); err != nil {
		d.addFailure("roots", err.Error(), "correct "+spec.FileName)
	} else {
		d.checkRoots(ctx, workTree)
		settings = d.checkGateSettings(ctx, workTree)
	}
	d.checkSpec(ctx)
	d.checkRollouts()
	client := d.checkToken(ctx)
	if slices.ContainsFunc(config.ListOps(), spec.Op.IsGated) {
		if d.checkLedger(ctx) && client != nil {
			d.checkBranchProtection(ctx, client)
		}
		if settings != nil {
			d.checkRecoveryKeys(settings)
		}
	}
	return d.buildReport()
}

// checkWorkflows adds the check that the generated workflows are up to date. staleFiles are the files that are not, and
// err is the error from listing them.
func (d *diagnosis) checkWorkflows(staleFiles []string, err error) {
	const name = "workflows"
	switch {
	case err != nil:
		firstLine, rest, _ := strings.Cut(err.Error(), "\n")
		if rest != "" {
			firstLine += ` ("sluice lint" shows the rest)`
		}
		d.addFailure(name, firstLine, `correct the error, and run "sluice generate"`)
	case len(staleFiles) > 0:
		d.addFailure(name, "out of date: "+textutil.JoinNames(staleFiles),
			`run "sluice generate", and commit the files`)
	default:
		d.addPass(name, "up to date")
	}
}

// checkRoots checks that workTree has roots, that their files can be read and that none keeps its state in a local
// file. If any root is a Terragrunt unit, it also checks the Terragrunt program.
func (d *diagnosis) checkRoots(ctx context.Context, workTree checkout.Snapshot) {
	const name = "roots"
	var localStateRoots []string
	var hasTerragruntUnit, hasBrokenRoot bool
	for _, root := range workTree.Roots {
		hasTerragruntUnit = hasTerragruntUnit || root.IsTerragruntUnit
		if root.Err != nil {
			hasBrokenRoot = true
			d.addFailure(name, root.Err.Error(), "correct the file")
		} else if !root.IsTerragruntUnit && (root.Backend == "" || root.Backend == "local") {
			localStateRoots = append(localStateRoots, root.Name)
		}
	}
	switch {
	case len(workTree.Roots) == 0:
		d.addFailure(name, "no root was found", "give each root a backend, or list it under roots in "+spec.FileName)
	case len(localStateRoots) > 0:
		d.addWarning(name, "state is in a local file, which a job would lose, for "+textutil.JoinNames(localStateRoots),
			"give each of these roots a remote backend")
	case !hasBrokenRoot:
		d.addPass(name, fmt.Sprintf("%d found", len(workTree.Roots)))
	}
	if hasTerragruntUnit {
		d.checkTool(ctx, spec.Terragrunt)
	}
}

// checkSpec runs the pipeline's lint rules, and adds a warning or a failure to d for each finding in sluice.yml.
func (d *diagnosis) checkSpec(ctx context.Context) {
	const name = "settings"
	findings, err := lint.CheckPipeline(ctx, d.project)
	if err != nil {
		d.addFailure(name, err.Error(), "correct "+spec.FileName)
	}
	for _, finding := range findings {
		if finding.File != d.project.GetRepositoryPath(spec.FileName) {
			continue
		}
		checkStatus := result.CheckWarning
		if finding.Severity == lint.Error {
			checkStatus = result.CheckFailed
		}
		d.addCheck(name, checkStatus, finding.Message, fmt.Sprintf("edit %s:%d", finding.File, finding.Line))
	}
}

// checkRollouts checks that each rollout Op has a valid target and a way to detect that a wave was applied. It also
// reports the token that the Op needs for its pull requests.
func (d *diagnosis) checkRollouts() {
	ops := d.project.Spec.ListOps()
	hasApplyOp := slices.ContainsFunc(ops, func(op spec.Op) bool { return op.Kind == spec.Apply })
	for _, op := range ops {
		if op.Kind != spec.Rollout {
			continue
		}
		name := "rollout " + op.Name
		if _, err := rollout.NewTarget(*op.Rollout, d.project.Prefix); err != nil {
			d.addFailure(name, err.Error(), "correct ops."+op.Name+".rollout")
		}
		if op.Rollout.AppliedCheck == "" && !hasApplyOp {
			d.addFailure(name, "no Op applies the rollout's waves, so the rollout would never pass the first wave",
				"add an Op of kind apply or, if another tool applies the roots, set applied_check to its CI check")
		}
		switch secret := op.GetRolloutSecret(); {
		case secret == "":
		case d.project.ForgeKind == forge.GitLab:
			d.addPass(name, "merge requests are opened with SLUICE_TOKEN, an account's token, so they are planned")
		default:
			d.addWarning(name, "a pull request opened with a job's token starts no plan, so it needs the secret "+
				secret+"; sluice doctor cannot read secrets to verify that one",
				"check that the secret holds an account's token that can push branches and open pull requests")
		}
	}
}
