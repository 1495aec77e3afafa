package generate

import (
	"bytes"
	"cmp"
	"text/template"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
	"github.com/sluice-ci/sluice/templates"
)

// StarterOptions holds the values that [RenderStarter] writes to sluice.yml.
type StarterOptions struct {
	Forge forge.Kind
	// DefaultBranch defaults to main.
	DefaultBranch string
	// Binary defaults to tofu.
	Binary spec.Binary
	// Version is the engine version. It is optional.
	Version string
	// Terragrunt is the Terragrunt version, or empty if the repository does not use Terragrunt.
	Terragrunt string
	Install    spec.Install
	// Approvers lists the logins that may approve. Only Forgejo requires it.
	Approvers []string
	// RecoveryKey is an age public key. It is optional.
	RecoveryKey string
}

// RenderStarter returns a short, commented sluice.yml with a plan Op and an apply Op.
func RenderStarter(options StarterOptions) []byte {
	options.DefaultBranch = cmp.Or(options.DefaultBranch, "main")
	options.Binary = cmp.Or(options.Binary, spec.Tofu)
	functions := template.FuncMap{"scalar": yamlout.FormatScalar, "flowScalar": yamlout.FormatFlowScalar}
	starterTemplate := template.Must(template.New("starter").Funcs(functions).Parse(templates.Starter))
	var output bytes.Buffer
	if err := starterTemplate.Execute(&output, options); err != nil {
		panic(err) // The template is embedded, and no value of options can make it fail.
	}
	return output.Bytes()
}
