package declared

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// maskSensitiveArguments registers the values of the secret variables of m with [Options.Masks], so that those values
// are also withheld wherever else they appear. callScopes holds the calling module's scope for each instance of the
// module block that calls m.
func (m *moduleInstance) maskSensitiveArguments(callScopes []*hclread.Scope) {
	masks := m.root.builder.options.Masks
	for _, variable := range m.Variables {
		if !m.isSecretVariable(variable) {
			continue
		}
		masks.Add(hclread.ListLeaves(m.Scope.EvaluateName("var", variable.Name()))...)
		for _, scope := range callScopes {
			masks.Add(hclread.ListLeaves(scope.Evaluate(m.call.GetAttr(variable.Name())))...)
		}
	}
}

// isSecretVariable reports whether variable is marked as sensitive, or is listed in [Options.MaskVariables].
func (m *moduleInstance) isSecretVariable(variable module.Block) bool {
	return m.isMarkedSensitive(variable) || slices.Contains(m.root.builder.options.MaskVariables, variable.Name())
}

// isMarkedSensitive reports whether a variable or output block sets sensitive or ephemeral to anything that is not
// known to be false.
func (m *moduleInstance) isMarkedSensitive(block module.Block) bool {
	for _, name := range []string{"sensitive", "ephemeral"} {
		expression := block.GetAttr(name)
		if expression.IsZero() {
			continue
		}
		if value, _ := hclread.ConvertToString(m.Scope.Evaluate(expression)); value != "false" {
			return true
		}
	}
	return false
}

// hasSecretName reports whether any name in reference after the first, as in var.db_password, suggests a secret.
func hasSecretName(reference hclread.Reference) bool {
	return slices.ContainsFunc(reference[1:], func(step hclread.Step) bool {
		return graph.ContainsSecretKeyword(step.Name) && graph.IsSecretAttributeName(step.Name)
	})
}

// callsSecretFunction reports whether expression calls sensitive() or file(). A file's content is assumed to be secret,
// because it has no attribute name that would indicate whether it is.
func callsSecretFunction(expression hclread.Expr) bool {
	return slices.ContainsFunc(expression.ListFunctionCalls(), func(name string) bool {
		name = strings.TrimPrefix(name, "core::")
		return name == "sensitive" || name == "file"
	})
}

// formatStateLocation returns the location of the state that the data source d reads, or a mask if the location may be
// derived from a secret.
func (d *declaration) formatStateLocation(read roots.StateRead) string {
	locationParts := []hclread.Expr{d.GetAttr("workspace"), d.GetAttr("organization")}
	configFields, isObjectLiteral := d.GetAttr("config").ListFields()
	if !isObjectLiteral {
		locationParts = append(locationParts, d.GetAttr("config"))
	}
	for _, field := range configFields {
		// Skip credential fields, which are not part of the location. Keep workspace_key_prefix, which is part of the
		// location but looks like a credential because its name contains "key".
		if !graph.ContainsSecretKeyword(field.Name) || field.Name == "workspace_key_prefix" {
			locationParts = append(locationParts, field.Expr)
		}
	}
	for _, expression := range locationParts {
		if d.owner.traceExpression(expression, d, nil).mayBeSecret {
			return redact.Mask
		}
	}
	return read.Address.String()
}
