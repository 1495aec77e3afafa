package schema_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/ops/spec"
)

// compileValidator returns a function that validates YAML text against the schema. It parses the text with a different
// YAML library than the loader uses.
func compileValidator() func(text string) error {
	compiled := must(jsonschema.NewCompiler().Compile(schemaFile))
	return func(text string) error {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return err
		}
		encoded := must(json.Marshal(document))
		return compiled.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(encoded))))
	}
}

func TestAcceptsEveryConfigurationThatLoads(t *testing.T) {
	validate := compileValidator()
	loadedCount := 0
	for _, config := range doctest.ListConfigurations(t, "..") {
		// Some test scripts contain an invalid configuration on purpose.
		if _, err := spec.Parse(config.Location, []byte(config.Text)); err != nil {
			continue
		}
		loadedCount++
		if err := validate(config.Text); err != nil {
			t.Errorf("%s: %v\nIf the key is new, run: %s", config.Location, err, updateCommand)
		}
	}
	if loadedCount < 25 {
		t.Errorf("found %d valid configurations, expected at least 25", loadedCount)
	}
}

func TestAgreesWithTheLoader(t *testing.T) {
	validate := compileValidator()
	for text, isValid := range map[string]bool{
		`exclude: examples/**`: true,
		`install: path`:        true,
		`roots: {dir: app, backend_config: {encrypt: true, retries: 3}}`:          true,
		`roots: [{dir: app, vars: {a: [1, {b: null}], c: {root: x, output: z}}}]`: true,
		`tools: {conftest: 0.60.0}`: true,
		`approval:`:                 true,
		`ops: {a: {kind: apply, trigger: {push: }, timeout: 1h30m}}`:             true,
		`ops: {a: {kind: plan, variables: {A: 1, B: {secret: B}, C: {var: C}}}}`: true,
		"x-job: &job {runner: big}\nops: {a: {<<: *job, kind: plan, shards: 4}}": true,
		`forg: github`:                                                false,
		`forge: bitbucket`:                                            false,
		`binary: /usr/bin/tofu`:                                       false,
		`version: [1.11.5]`:                                           false,
		`install: latest`:                                             false,
		`install: {url: x}`:                                           false,
		`tools: {tflint: 1.0.0}`:                                      false,
		`roots: [app]`:                                                false,
		`roots: [{name: app}]`:                                        false,
		`approval: {mode: any}`:                                       false,
		`ops: [plan]`:                                                 false,
		`ops: {a: {gate: never}}`:                                     false,
		`ops: {a: {kind: apply, gate: true}}`:                         false,
		`ops: {a: {kind: apply, x-note: 1}}`:                          false,
		`ops: {a: {kind: plan, timeout: 30}}`:                         false,
		`ops: {a: {kind: plan, timeout: 2d}}`:                         false,
		`ops: {a: {kind: plan, shards: many}}`:                        false,
		`ops: {a: {kind: plan, trigger: pull_request}}`:               false,
		`ops: {a: {kind: plan, permissions: write-all}}`:              false,
		`ops: {a: {kind: plan, auth: {aws: {role: x}}}}`:              false,
		`ops: {a: {kind: plan, variables: {A: {secret: A, var: B}}}}`: false,
	} {
		_, loaderErr := spec.Parse(spec.FileName, []byte(text))
		schemaErr := validate(text)
		if (loaderErr == nil) != isValid || (schemaErr == nil) != isValid {
			t.Errorf("%s\nvalid: %v\nloader: %v\nschema: %v", text, isValid, loaderErr, schemaErr)
		}
	}
}
