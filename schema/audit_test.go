package schema_test

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/ops/result"
)

// TestAuditSchemasAreCurrent writes the schemas with -update. The end-to-end tests validate real records with them.
func TestAuditSchemasAreCurrent(t *testing.T) {
	summarySchema := generateAuditSchema(t, audit.SummarySchema, &audit.Summary{})
	summarySchema.Definitions["Root"].Properties.Value("status").Enum = []any{
		"current", "owed", "waiting", audit.Drifted, "failed", "inspection-required", "removed", "excluded",
	}
	for fileName, generated := range map[string]*schema{
		"audit.schema.json":         generateAuditSchema(t, audit.EntrySchema, &audit.Entry{}),
		"audit-summary.schema.json": summarySchema,
	} {
		expected := append(must(json.MarshalIndent(generated, "", "  ")), '\n')
		if *update {
			must(0, os.WriteFile(fileName, expected, 0o644))
		}
		actual := bytes.ReplaceAll(must(os.ReadFile(fileName)), []byte("\r\n"), []byte("\n"))
		if !bytes.Equal(actual, expected) {
			t.Errorf("%s is out of date; run: %s", fileName, updateCommand)
		}
	}
}

// generateAuditSchema returns the schema of value's type, whose "schema" property is formatName.
func generateAuditSchema(t *testing.T, formatName string, value any) *schema {
	t.Helper()
	reflector := &jsonschema.Reflector{
		ExpandedStruct:            true,
		Anonymous:                 true,
		AllowAdditionalProperties: true,
		Mapper:                    mapAuditScalar,
		Namer: func(goType reflect.Type) string {
			return strings.TrimPrefix(goType.Name(), "Audit")
		},
	}
	for _, directory := range []string{"../internal/audit", "../ops/result"} {
		err := reflector.AddGoComments("github.com/sluice-ci/sluice/schema", directory, jsonschema.WithFullComment())
		if err != nil {
			t.Fatal(err)
		}
	}
	reflector.LookupComment = func(goType reflect.Type, fieldName string) string {
		return strings.TrimPrefix(formatDescription(reflector.CommentMap, goType, fieldName), "Audit")
	}
	generated := reflector.Reflect(value)
	generated.Title = formatName
	generated.Properties.Set("schema", &schema{Const: formatName})
	return generated
}

// mapAuditScalar returns the schema of a string type that is more specific than "string", or nil for any other type.
func mapAuditScalar(goType reflect.Type) *schema {
	switch goType {
	case reflect.TypeFor[result.AuditOptional]():
		return &schema{Extras: newTypeUnion("string", "null")}
	case reflect.TypeFor[result.AuditTime]():
		return &schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[result.AuditLedgerState]():
		return &schema{Type: "string", Enum: []any{
			result.AuditLedgerRead, result.AuditLedgerAbsent, result.AuditLedgerRewritten, result.AuditLedgerDamaged,
			result.AuditLedgerUnreadable,
		}}
	}
	return nil
}
