// Package schema_test generates sluice.schema.json from package spec, and checks that it agrees with the loader.
package schema_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	schemaFile    = "sluice.schema.json"
	specDir       = "../ops/spec"
	updateCommand = "go test ./schema -update"
)

var update = flag.Bool("update", false, "write "+schemaFile)

type schema = jsonschema.Schema

func TestMain(m *testing.M) {
	flag.Parse()
	if *update {
		if err := os.WriteFile(schemaFile, generateSchema(), 0o644); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSchemaIsCurrent(t *testing.T) {
	committed := bytes.ReplaceAll(must(os.ReadFile(schemaFile)), []byte("\r\n"), []byte("\n"))
	if !bytes.Equal(committed, generateSchema()) {
		t.Errorf("%s is out of date; run: %s", schemaFile, updateCommand)
	}
}

// shorthandSchemas has an entry for each type with a decodeShorthand method. The function receives the schema of the
// type's fields, and returns the schema of everything that the loader accepts for the type.
var shorthandSchemas = map[string]func(fields *schema) *schema{
	"Install": func(fields *schema) *schema {
		fields.DependentRequired = map[string][]string{
			"source": {"ref"}, "ref": {"source"}, "url": {"sha256"}, "sha256": {"url"},
		}
		fields.MaxProperties = new(uint64(2))
		return &schema{AnyOf: []*schema{{Const: "path"}, fields}}
	},
	"Variable": func(fields *schema) *schema {
		fields.MaxProperties = new(uint64(1))
		return &schema{AnyOf: []*schema{newScalarSchema(), fields}}
	},
	"Permissions": func(fields *schema) *schema {
		fields.AdditionalProperties = &schema{Enum: []any{"read", "write"}}
		return fields
	},
	"Compensation": func(fields *schema) *schema { return fields },
	"Var": func(*schema) *schema {
		return &schema{Description: "Any value, or {root: NAME, output: NAME} for another root's output."}
	},
}

// requiredKeys maps a type name to its required keys.
var requiredKeys = map[string][]string{
	"Op":           {"kind"},
	"Root":         {"dir"},
	"Project":      {"url"},
	"Ignore":       {"address"},
	"Compensation": {"command"},
	"Phase":        {"name", "steps"},
	"AWS":          {"role", "region"},
	"GCP":          {"provider"},
	"Azure":        {"client_id", "tenant_id"},
}

func TestEveryShorthandHasASchema(t *testing.T) {
	methodPattern := regexp.MustCompile(`(?m)^func \(\w* ?\*?(\w+)\) decodeShorthand\(`)
	var typeNames []string
	for _, sourceFile := range must(filepath.Glob(specDir + "/*.go")) {
		for _, match := range methodPattern.FindAllStringSubmatch(string(must(os.ReadFile(sourceFile))), -1) {
			typeNames = append(typeNames, match[1])
		}
	}
	slices.Sort(typeNames)
	if actual := slices.Sorted(maps.Keys(shorthandSchemas)); !slices.Equal(actual, typeNames) {
		t.Errorf("shorthandSchemas has %v, expected %v; update it and run: %s", actual, typeNames, updateCommand)
	}
}

func generateSchema() []byte {
	reflector := &jsonschema.Reflector{
		FieldNameTag:               "yaml",
		RequiredFromJSONSchemaTags: true,
		ExpandedStruct:             true,
		Anonymous:                  true,
		Mapper:                     mapSpecialType,
	}
	err := reflector.AddGoComments("github.com/sluice-ci/sluice/schema", specDir, jsonschema.WithFullComment())
	if err != nil {
		panic(err)
	}
	reflector.LookupComment = func(goType reflect.Type, fieldName string) string {
		return formatDescription(reflector.CommentMap, goType, fieldName)
	}
	document := reflector.Reflect(&spec.Spec{})
	document.Title = spec.FileName
	document.PatternProperties = map[string]*schema{"^x-": {Description: "Ignored. Use it to define YAML anchors."}}
	for typeName, definition := range document.Definitions {
		definition.Required = requiredKeys[typeName]
		allowLoaderConversions(definition)
		if addShorthand := shorthandSchemas[typeName]; addShorthand != nil {
			document.Definitions[typeName] = addShorthand(definition)
		}
	}
	allowLoaderConversions(document)
	return append(must(json.MarshalIndent(document, "", "  ")), '\n')
}

// formatDescription returns the doc comment of goType, or of its field fieldName, on one line. It replaces the field
// name at the start of a comment with the field's YAML key.
func formatDescription(comments map[string]string, goType reflect.Type, fieldName string) string {
	comment := comments[strings.TrimSuffix(goType.PkgPath()+"."+goType.Name()+"."+fieldName, ".")]
	if remainder, ok := strings.CutPrefix(comment, fieldName+" "); ok && fieldName != "" {
		field, _ := goType.FieldByName(fieldName)
		key, _, _ := strings.Cut(cmp.Or(field.Tag.Get("yaml"), field.Tag.Get("json")), ",")
		comment = "`" + key + "` " + remainder
	}
	return strings.Join(strings.Fields(comment), " ")
}

type enum interface{ Values() []string }

// mapSpecialType returns the schema of a duration, an enum, or a map with enum keys. It returns nil for other types.
func mapSpecialType(goType reflect.Type) *schema {
	switch {
	case goType == reflect.TypeFor[time.Duration]():
		return &schema{Type: "string", Pattern: `^(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$`}
	case goType.Kind() == reflect.String && goType.Implements(reflect.TypeFor[enum]()):
		var values []any
		for _, value := range reflect.Zero(goType).Interface().(enum).Values() {
			values = append(values, value)
		}
		return &schema{Enum: values}
	case goType.Kind() == reflect.Map && goType.Key().Implements(reflect.TypeFor[enum]()):
		return &schema{
			Type: "object", PropertyNames: mapSpecialType(goType.Key()), AdditionalProperties: newScalarSchema(),
		}
	}
	return nil
}

// allowLoaderConversions recursively extends node to accept what the loader converts: any scalar for a string, a single
// item for a list, and null for a list or a mapping.
func allowLoaderConversions(node *schema) {
	if node == nil {
		return
	}
	allowLoaderConversions(node.Items)
	allowLoaderConversions(node.AdditionalProperties)
	if node.Properties != nil {
		for property := node.Properties.Oldest(); property != nil; property = property.Next() {
			allowLoaderConversions(property.Value)
		}
	}
	switch {
	case node.Type == "string" && node.Pattern == "":
		node.Type = ""
		node.Extras = newScalarSchema().Extras
	case node.Type == "object" && len(node.Required) == 0:
		node.Type = ""
		node.Extras = newTypeUnion("object", "null")
	case node.Type == "array":
		list := &schema{Extras: newTypeUnion("array", "null"), Items: node.Items}
		*node = schema{Description: node.Description, AnyOf: []*schema{list, node.Items}}
	}
}

// newTypeUnion returns a "type" keyword with several values, which the Type field of a schema cannot represent.
func newTypeUnion(typeNames ...string) map[string]any { return map[string]any{"type": typeNames} }

func newScalarSchema() *schema { return &schema{Extras: newTypeUnion("string", "number", "boolean")} }
