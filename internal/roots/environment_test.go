package roots_test

import (
	"slices"
	"testing"
)

func TestEnvironmentVariableThatOverridesADefault(t *testing.T) {
	const variable = "variable \"stage\" { default = \"dev\" }\n"
	repo := newCheckout(t, files{
		"network-dev/main.tf":  formatS3Backend("network-dev"),
		"network-prod/main.tf": formatS3Backend("network-prod"),
		"reader/main.tf":       formatS3Backend("reader") + variable + formatRemoteState(`"network-${var.stage}"`),
		"loader/main.tf": formatS3Backend("loader") + variable +
			formatResource(`file("../config/${var.stage}.json")`),
		"tagged/main.tf":   formatS3Backend("tagged") + variable + formatResource("var.stage"),
		"config/dev.json":  "{}",
		"config/prod.json": "{}",
	})
	withDefault := repo.loadSet()
	t.Setenv("TF_VAR_stage", "prod")
	overridden := repo.loadSet()
	for name, expected := range map[string]bool{"reader": true, "loader": true, "tagged": false} {
		before, after := withDefault.GetRoot(name), overridden.GetRoot(name)
		if before.IsVolatile() || after.IsVolatile() != expected {
			t.Errorf("%s is volatile: %t with the default, and %t with TF_VAR_stage; expected false and %t",
				name, before.IsVolatile(), after.IsVolatile(), expected)
		}
		if before.ComputeFingerprint() != after.ComputeFingerprint() {
			t.Errorf("the fingerprint of %s depends on the environment", name)
		}
	}
	if sources := listNames(overridden.GetRoot("reader").PossibleSources()); !slices.Contains(sources, "network-prod") {
		t.Errorf("reader may read %v, expected network-prod among them", sources)
	}
}
