package provider

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

func encodeField(number protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
}

func TestCacheKey(t *testing.T) {
	base := Command{Dir: t.TempDir(), Env: []string{"AWS_REGION=a", "A=1"}}
	otherDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(otherDir, "key.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		env     []string
		request string
		// sharesSchema and sharesValidation say whether that call has the same key as it has for base.
		sharesSchema, sharesValidation bool
	}{
		{[]string{"AWS_REGION=a", "A=1", "PWD=/x"}, "", true, true},
		{[]string{"AWS_REGION=a", "A=1"}, "key.json", true, false},
		{[]string{"AWS_REGION=a", "A=1"}, "../key", true, false},
		{[]string{"AWS_REGION=b", "A=1"}, "", true, false},
		{[]string{"A=1"}, "", false, false},
		{[]string{"AWS_REGION=a", "A=2"}, "", false, false},
	} {
		other := Command{Dir: otherDir, Env: test.env}
		sharesKey := func(kind callKind, request []byte) bool {
			return other.computeCacheKey(kind, request) == base.computeCacheKey(kind, request)
		}
		sharesSchema, sharesValidation := sharesKey(schemaCall, nil), sharesKey(validationCall, []byte(test.request))
		if sharesSchema != test.sharesSchema || sharesValidation != test.sharesValidation {
			t.Errorf("%+v: sharesSchema is %t, sharesValidation is %t", test, sharesSchema, sharesValidation)
		}
	}
}

func TestFailuresAreNotCached(t *testing.T) {
	encodeDiagnostic := func(severity uint64) string {
		diagnostic := protowire.AppendVarint(protowire.AppendTag(nil, severityField, protowire.VarintType), severity)
		return encodeField(diagnosticsField, string(diagnostic))
	}
	for name, test := range map[string]struct {
		response           string
		err                error
		expectedFetchCount int
	}{
		"success":          {"", nil, 1},
		"warning":          {encodeDiagnostic(2), nil, 1},
		"unimplemented":    {"", status.Error(codes.Unimplemented, ""), 1},
		"error diagnostic": {encodeDiagnostic(1), nil, 2},
		"transport error":  {"", status.Error(codes.Unavailable, ""), 2},
	} {
		var cache responseCache
		fetchCount := 0
		for range 2 {
			_, _ = cache.getResponse(t.Context(), validationCall, digest{}, func() ([]byte, error) {
				fetchCount++
				return []byte(test.response), test.err
			})
		}
		if fetchCount != test.expectedFetchCount {
			t.Errorf("%s: the provider was called %d times, expected %d", name, fetchCount, test.expectedFetchCount)
		}
	}
}

func TestFilterSchemasRemovesOnlyOtherTypes(t *testing.T) {
	used, unused := encodeField(mapKeyField, "used"), encodeField(mapKeyField, "unused")
	expected := encodeField(1, unused) + encodeField(resourceSchemasField, used) + encodeField(7, unused)
	schema := expected + encodeField(resourceSchemasField, unused) + encodeField(dataSourceSchemasField, unused)
	if actual := (TypeSet{"used": true}).filterSchemas(schemaCall, []byte(schema)); string(actual) != expected {
		t.Errorf("filterSchemas returned %q, expected %q", actual, expected)
	}
}
