package generate

import (
	"fmt"

	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
)

// partArtifactPrefix, followed by the shard number, is the name of the artifact with that shard's result.
const partArtifactPrefix = "sluice-part-"

// buildDownloadPartsStep returns the step that downloads the results of all shards. The job continues if that step
// fails, because "sluice report" itself reports missing shard results.
func (r actionsRenderer) buildDownloadPartsStep() actionsStep {
	with := yamlout.NewStringMap("pattern", partArtifactPrefix+"*", "path", formatTempPath(tempPartsDir))
	with.Add("merge-multiple", yamlout.Bool(true))
	return actionsStep{
		name: "Download the shard results", uses: downloadActions[r.Forge], with: with, continueOnError: true,
	}
}

// buildFinalSteps returns the steps that follow the sluice step, whether it succeeds or fails.
func (r actionsRenderer) buildFinalSteps(job pipeline.Job) []actionsStep {
	var steps []actionsStep
	if job.Shards > 0 {
		artifactName := partArtifactPrefix + formatExpression("matrix.shard")
		steps = append(steps, r.buildUploadStep("Upload the shard result", artifactName, formatTempPath(tempPartsDir)))
	}
	if job.UploadPlanText {
		step := r.buildUploadStep("Upload the full plan", "sluice-plan", formatTempPath(tempPlanTextFile))
		step.continueOnError = true
		steps = append(steps, step)
	}
	if job.UploadAuditFiles {
		steps = append(steps, r.buildUploadStep("Upload the audit files", spec.AuditDir, r.getAuditArtifactPattern()))
	}
	if job.UploadRecoveryFiles {
		steps = append(steps, r.buildRecoverySteps(job)...)
	}
	if job.Task == pipeline.Report {
		// Check the result of the shard jobs explicitly. If a shard fails on a rerun, the artifact of its earlier
		// attempt remains, so "sluice report" alone could succeed.
		steps = append(steps, actionsStep{
			name:      "Fail if a shard failed",
			condition: fmt.Sprintf("needs.%s.result != 'success'", r.getJobID(*job.Needs)),
			run:       "exit 1",
		})
	}
	return steps
}

// buildUploadStep returns a step that uploads the files at path as the artifact artifactName, unless the run is
// cancelled.
func (r actionsRenderer) buildUploadStep(stepName, artifactName, path string) actionsStep {
	with := yamlout.NewStringMap("name", artifactName, "path", path, "if-no-files-found", "ignore")
	with.Add("overwrite", yamlout.Bool(true))
	with.Add("retention-days", yamlout.Int(artifactRetentionDays))
	condition := formatExpression("!cancelled()")
	return actionsStep{name: stepName, condition: condition, uses: uploadActions[r.Forge], with: with}
}

// buildRecoverySteps returns the steps that collect and upload the recovery files of job. A recovery file is an
// encrypted copy of a state that the backend rejected.
func (r actionsRenderer) buildRecoverySteps(job pipeline.Job) []actionsStep {
	collectStep := actionsStep{
		name:            "Collect any state that a killed run left",
		condition:       "always() && (steps.sluice.outcome == 'failure' || steps.sluice.outcome == 'cancelled')",
		continueOnError: true,
		env:             r.buildTokenEnvironment(job),
		run:             r.formatSluiceCommand("recover", "--collect"),
	}
	// Include the attempt number in the name, so that a rerun does not replace the artifact of an earlier attempt.
	artifactName := "sluice-recovery-" + formatExpression("github.run_attempt")
	with := yamlout.NewStringMap("name", artifactName, "path", recoveryFilesPattern, "if-no-files-found", "ignore")
	with.Add("include-hidden-files", yamlout.Bool(true))
	with.Add("retention-days", yamlout.Int(recoveryRetentionDays))
	uploadStep := actionsStep{
		name:            "Upload any state that a backend refused",
		id:              "recovery",
		condition:       "always()",
		continueOnError: true,
		uses:            uploadActions[r.Forge],
		with:            with,
	}
	// Print the encrypted files to the log as a fallback, because the upload fails on GitHub Enterprise Server and when
	// the storage quota is exhausted.
	logStep := actionsStep{
		name:      "Log the encrypted state if the upload failed",
		condition: "always() && steps.recovery.outcome == 'failure'",
		run: "for file in " + recoveryFilesPattern + "; do\n" +
			`  if [ -f "$file" ]; then echo "$file, in base64:"; base64 <"$file"; fi` + "\ndone\n",
	}
	return []actionsStep{collectStep, uploadStep, logStep}
}
