package engine

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"
)

func TestBackendConfigPreservesStrings(t *testing.T) {
	fragments := rapid.SliceOf(rapid.SampledFrom([]string{"${x}", "%{", `"`, `\`, "\n", "é", " ", "}"}))
	rapid.Check(t, func(t *rapid.T) {
		text := "a" + strings.Join(fragments.Draw(t, "text"), "")
		source := formatBackendConfig(map[string]string{"key": text})
		file, diagnostics := hclsyntax.ParseConfig(source, "", hcl.InitialPos)
		if diagnostics.HasErrors() || evaluateLiteral(findAttribute(file.Body, "key")) != text {
			t.Fatalf("%q was formatted as %s", text, source)
		}
	})
	assertEqual(t, parseBackendValue("endpoints", `{s3 = "x"}`).Type().IsObjectType(), true)
	assertEqual(t, parseBackendValue("credentials", `{"type": "service_account"}`).Type() == cty.String, true)
}

func TestReadBackendFlattensSettings(t *testing.T) {
	fixture := newFileFixture(t)
	fixture.writeFiles(map[string]string{".terraform/terraform.tfstate": `{"backend": {"type": "s3",
		"config": {"key": "app", "profile": null, "encrypt": true, "endpoints": {"s3": "url"}}}}`})
	backend, err := readBackend(fixture.dir, "prod")
	fixture.requireNoError(err)
	expectedConfig := map[string]string{"key": "app", "encrypt": "true", "endpoints.s3": "url"}
	assertEqual(t, backend, Backend{Type: "s3", Config: expectedConfig})
}

func TestGetWorkspaceKey(t *testing.T) {
	for _, test := range []struct {
		backendType, workspace string
		config                 map[string]any
		expected               string
	}{
		{"s3", "prod", map[string]any{"key": "app"}, "key=env:/prod/app"},
		{"s3", "prod", map[string]any{"key": "app", "workspace_key_prefix": "stages"}, "key=stages/prod/app"},
		{"s3", defaultWorkspace, map[string]any{"key": "app"}, "="},
		{"consul", "prod", map[string]any{"path": "app"}, "path=app-env:prod"},
		{"cos", "prod", map[string]any{"key": nil}, "key=prod/terraform.tfstate"},
		{"gcs", "prod", nil, "="},
	} {
		attribute, key := getWorkspaceKey(test.backendType, test.config, test.workspace)
		assertEqual(t, attribute+"="+key, test.expected)
	}
}
