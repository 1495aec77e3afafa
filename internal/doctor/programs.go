package doctor

import (
	"context"
	"fmt"

	"github.com/sluice-ci/sluice/internal/engine/install"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checkTool checks that tool is installed, or that its version is pinned under tools in sluice.yml.
func (d *diagnosis) checkTool(ctx context.Context, tool spec.Tool) {
	d.checkProgram(ctx, string(tool), d.project.Spec.Tools[tool], "tools."+string(tool))
}

// checkProgram checks that the program with the given name is installed or has a pinned version, and adds the result to
// d. key is the setting in sluice.yml that pins its version, and pinnedVersion is that setting's value, or "".
func (d *diagnosis) checkProgram(ctx context.Context, name, pinnedVersion, key string) {
	homeConfig, err := home.Load()
	if err != nil {
		d.addFailure(name, err.Error(), "correct the file, or set SLUICE_HOME")
		return
	}
	if executable := homeConfig.Executables[name]; executable != "" {
		d.checkUserExecutable(ctx, name, executable, pinnedVersion, key)
		return
	}
	switch version := install.GetProgramVersion(ctx, name); {
	case pinnedVersion != "" && version == pinnedVersion:
		d.addPass(name, pinnedVersion+" is pinned, and is on PATH")
	case pinnedVersion != "":
		d.addPass(name, pinnedVersion+" is pinned, and is downloaded when it is needed")
	case version != "":
		d.addWarning(name, version+" is on PATH here, but a job uses whichever version its runner has",
			formatPinFix(key, version))
	default:
		d.addFailure(name, name+" is neither pinned nor on PATH", fmt.Sprintf("set %s in %s", key, spec.FileName))
	}
}

// checkUserExecutable checks the version of executable, which the user's own configuration sets for the program name.
// pinnedVersion and key are as in checkProgram.
func (d *diagnosis) checkUserExecutable(ctx context.Context, name, executable, pinnedVersion, key string) {
	fix := fmt.Sprintf("correct executables.%s in your sluice/config.yml", name)
	switch version := install.GetProgramVersion(ctx, executable); {
	case version == "":
		d.addFailure(name, fmt.Sprintf("your config.yml selects %s, which reports no version", executable), fix)
	case pinnedVersion == "":
		detail := fmt.Sprintf("your config.yml selects %s (%s), but a job uses whichever version its runner has",
			executable, version)
		d.addWarning(name, detail, formatPinFix(key, version))
	case version != pinnedVersion:
		detail := fmt.Sprintf("your config.yml selects %s, which is version %s, but %s is %s",
			executable, version, key, pinnedVersion)
		d.addFailure(name, detail, fmt.Sprintf("%s, or %s in %s", fix, key, spec.FileName))
	default:
		d.addPass(name, fmt.Sprintf("%s is pinned, and your config.yml selects it at %s", pinnedVersion, executable))
	}
}

func formatPinFix(key, version string) string {
	return fmt.Sprintf("set %s: %s in %s", key, version, spec.FileName)
}
