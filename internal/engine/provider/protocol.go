package provider

import (
	"bytes"
	"iter"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// callKind classifies the RPC methods of the provider protocol by how the relay handles them.
type callKind int

const (
	// statefulCall is any method that is not known to be of another kind. It needs a dedicated process.
	statefulCall callKind = iota
	// unconfiguredCall is a method that the protocol allows before the provider is configured.
	unconfiguredCall
	// schemaCall returns the provider's schema.
	schemaCall
	// identitySchemaCall returns the schemas of resource identities.
	identitySchemaCall
	// validationCall validates a provider block.
	validationCall
)

func classifyMethod(methodName string) callKind {
	switch methodName {
	case "GetSchema", "GetProviderSchema":
		return schemaCall
	case "GetResourceIdentitySchemas":
		return identitySchemaCall
	case "PrepareProviderConfig", "ValidateProviderConfig":
		return validationCall
	case "GetMetadata", "GetFunctions", "CallFunction", "Stop", "StopProvider":
		return unconfiguredCall
	}
	if strings.HasPrefix(methodName, "Validate") {
		return unconfiguredCall
	}
	return statefulCall
}

func (k callKind) isCacheable() bool {
	return k == schemaCall || k == identitySchemaCall || k == validationCall
}

// Protobuf field numbers, which are the same in protocols 5 and 6.
const (
	// In the response to a schemaCall.
	resourceSchemasField   = 2
	dataSourceSchemasField = 3
	schemaDiagnosticsField = 4
	capabilitiesField      = 6

	identitySchemasField = 1 // In the response to an identitySchemaCall.
	diagnosticsField     = 2 // In the responses to an identitySchemaCall and a validationCall.
	schemaOptionalField  = 2 // In the server capabilities.
	severityField        = 1 // In a diagnostic.
	typeNameField        = 1 // In a request about a resource or a data source.
	mapKeyField          = 1 // In an entry of any map.
)

// Values as protobuf varints.
var (
	encodedTrue          = []byte{1}
	encodedSeverityError = []byte{1}
)

// hasErrorDiagnostic reports whether the response to a cacheable call has a diagnostic of severity ERROR.
func hasErrorDiagnostic(kind callKind, response []byte) bool {
	fieldNumber := protowire.Number(diagnosticsField)
	if kind == schemaCall {
		fieldNumber = schemaDiagnosticsField
	}
	for field := range iterateFields(response) {
		if field.number == fieldNumber && bytes.Equal(findField(field.value, severityField), encodedSeverityError) {
			return true
		}
	}
	return false
}

// isSchemaCallOptional reports whether the provider declares the capability get_provider_schema_optional.
func isSchemaCallOptional(schemaResponse []byte) bool {
	capabilities := findField(schemaResponse, capabilitiesField)
	return bytes.Equal(findField(capabilities, schemaOptionalField), encodedTrue)
}

// TypeSet is a set of resource type and data source names.
type TypeSet map[string]bool

// filterSchemas returns response, the provider's encoded response to an RPC of the given kind, without the schemas of
// the types that are not in s. It returns response unchanged if s is nil or kind is validationCall. Filtering makes the
// engine's show command faster, because it spends most of its time decoding schemas if the provider is as large as
// AWS's.
func (s TypeSet) filterSchemas(kind callKind, response []byte) []byte {
	if s == nil || kind == validationCall {
		return response
	}
	var filtered []byte
	for field := range iterateFields(response) {
		isTypeSchema := field.number == identitySchemasField
		if kind == schemaCall {
			isTypeSchema = field.number == resourceSchemasField || field.number == dataSourceSchemasField
		}
		if !isTypeSchema || s[string(findField(field.value, mapKeyField))] {
			filtered = append(filtered, field.encoded...)
		}
	}
	return filtered
}

// wireField is one field of an encoded protobuf message.
type wireField struct {
	number protowire.Number
	// encoded is the whole field, and value is the part after its tag and any length prefix.
	value, encoded []byte
}

// iterateFields yields the top-level fields of message, up to the first malformed one.
func iterateFields(message []byte) iter.Seq[wireField] {
	return func(yield func(wireField) bool) {
		for len(message) > 0 {
			number, wireType, size := protowire.ConsumeField(message)
			if size < 0 {
				return
			}
			_, _, tagSize := protowire.ConsumeTag(message)
			field := wireField{number: number, value: message[tagSize:size], encoded: message[:size]}
			if wireType == protowire.BytesType {
				field.value, _ = protowire.ConsumeBytes(field.value)
			}
			if !yield(field) {
				return
			}
			message = message[size:]
		}
	}
}

// findField returns the value of the first top-level field of the protobuf message that has number, or nil.
func findField(message []byte, number protowire.Number) []byte {
	for field := range iterateFields(message) {
		if field.number == number {
			return field.value
		}
	}
	return nil
}

// rawCodec is a gRPC codec that leaves messages as bytes, so that the relay forwards methods that it does not know.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) ([]byte, error) { return *message.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}
