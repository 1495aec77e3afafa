// Package templates holds the text files that are embedded in sluice: workflow scripts, the starter configuration,
// comments and HTML pages. It contains no logic.
package templates

import _ "embed" // Required by the go:embed directives.

// The scripts that install sluice in a CI job. They are POSIX shell, and must run with "set -e". They create their
// files under $RUNNER_TEMP if it is set, because the runner deletes that directory after each job.
// Generated workflows embed a copy, and action.yml sources the same files.
var (
	// InstallPath fails unless sluice is on PATH.
	//go:embed install/path.sh
	InstallPath string
	// InstallSource builds commit $sluice_ref of $sluice_source into a new directory, $sluice_bin.
	//go:embed install/source.sh
	InstallSource string
	// InstallURL downloads $sluice_url, checks it against $sluice_sha256, and
	// installs the binary in a new directory, $sluice_bin.
	//go:embed install/url.sh
	InstallURL string
)

// Starter is the text/template of the sluice.yml that "sluice init" writes.
//
//go:embed starter.yml.tmpl
var Starter string
