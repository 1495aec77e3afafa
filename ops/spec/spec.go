// Package spec represents sluice.yml as typed values.
//
// [Load] and [Parse] reject unknown keys, and report all problems together, each with its line number. A Go program can
// construct a [Spec] instead. Every function that consumes a Spec calls [Spec.Validate] first.
package spec

import (
	"cmp"

	"github.com/sluice-ci/sluice/forge"
)

// FileName is the name of the configuration file.
const FileName = "sluice.yml"

// TokenVariable is the environment variable that contains the forge token.
const TokenVariable = "SLUICE_TOKEN"

// Spec is the configuration in one sluice.yml.
type Spec struct {
	// Forge is the service that hosts the repository. Default: detected from the origin remote.
	Forge forge.Kind `yaml:"forge"`
	// DefaultBranch is the branch of a trigger that names no branch. Default: the default branch of origin.
	DefaultBranch string `yaml:"default_branch"`
	// Binary is the name of the engine. It cannot be a path. Default: tofu.
	Binary Binary `yaml:"binary"`
	// Version is the engine version that Sluice downloads and verifies. Default: the engine on PATH.
	Version string `yaml:"version"`
	// Tools maps each additional program to download to its version.
	Tools map[Tool]string `yaml:"tools"`
	// Install sets how a CI job installs sluice. Default: path.
	Install Install `yaml:"install"`

	// Roots lists the root modules and their settings. A later entry refines an earlier one that matches the same root.
	// Default: discovered from the directory tree.
	Roots []Root `yaml:"roots"`
	// Exclude lists directories, or directory globs, that are never roots.
	Exclude []string `yaml:"exclude"`
	// Canaries lists names or globs of the roots that are applied before all others.
	Canaries []string `yaml:"canaries"`

	// Approval sets who may approve an apply, and which evidence an approval requires.
	Approval Approval `yaml:"approval"`
	// Policy is evaluated for every plan that has changes.
	Policy Policy `yaml:"policy"`
	// Mask lists text to redact, in addition to the values that the engine marks as sensitive.
	Mask Mask `yaml:"mask"`
	// RecoveryKeys lists age or SSH public keys. A state that the backend rejects is encrypted to these keys and to the
	// keys in .sluice/allowed_signers.
	RecoveryKeys []string `yaml:"recovery_keys"`

	// Reports is the bucket that stores run reports and the audit record.
	Reports Reports `yaml:"reports"`
	// Projects lists other repositories that the audit reads.
	Projects []Project `yaml:"projects"`

	// Ops defines the operations by name. Each one generates one workflow.
	Ops map[string]Op `yaml:"ops"`

	source sourceMap
}

// Binary is the name of an engine.
type Binary string

// The supported engines.
const (
	Tofu      Binary = "tofu"
	Terraform Binary = "terraform"
	// Choudoufu is a fork of OpenTofu that can record resource ownership in tags instead of a state file.
	Choudoufu Binary = "choudoufu"
)

// Values lists the valid engines.
func (Binary) Values() []string { return toStrings(Tofu, Terraform, Choudoufu) }

// GetBinary returns s.Binary, or [Tofu] if that is empty.
func (s *Spec) GetBinary() Binary { return cmp.Or(s.Binary, Tofu) }

// Tool is the name of a program, other than the engine, that Sluice can download.
type Tool string

// The supported tools.
const (
	Terragrunt Tool = "terragrunt"
	Conftest   Tool = "conftest"
)

// Values lists the valid tools.
func (Tool) Values() []string { return toStrings(Terragrunt, Conftest) }

// Install sets how a CI job installs sluice. The zero value, written "path", requires sluice to be on PATH.
type Install struct {
	// Source is the git URL to build sluice from.
	Source string `yaml:"source"`
	// Ref is the full ID of the commit to build.
	Ref string `yaml:"ref"`
	// URL is the address of a sluice binary, or of a .tar.gz archive that contains one.
	URL string `yaml:"url"`
	// SHA256 is the checksum of the downloaded file.
	SHA256 string `yaml:"sha256"`
}

// Mask lists additional text to redact.
type Mask struct {
	// Patterns lists regular expressions, in Go syntax.
	Patterns []string `yaml:"patterns"`
	// Variables lists environment variables or input variables whose values are secret.
	Variables []string `yaml:"variables"`
}
