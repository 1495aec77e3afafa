package spec

import (
	"encoding/json"
	"strings"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

// shorthandDecoder is implemented by the types that have a YAML form other than a mapping of their fields.
type shorthandDecoder interface {
	// decodeShorthand decodes node or reports a problem at key. It returns false if node needs the default decoding.
	decodeShorthand(decoder *decoder, key string, node *yamlin.Node) bool
}

// decodeShorthand decodes the scalar "path" as the zero value, and rejects any other scalar. It returns false if node
// is not a scalar.
func (*Install) decodeShorthand(decoder *decoder, key string, node *yamlin.Node) bool {
	if node.IsScalar() && node.Text != "path" {
		decoder.addProblem(key,
			"is not a valid install method; it must be path, {source: GIT_URL, ref: COMMIT} or {url: URL, sha256: HEX}")
	}
	return node.IsScalar()
}

// decodeShorthand decodes a scalar as the variable's literal text. It returns false if node is not a scalar.
func (v *Variable) decodeShorthand(_ *decoder, _ string, node *yamlin.Node) bool {
	if node.IsScalar() {
		v.Text = node.Text
	}
	return node.IsScalar()
}

// decodeShorthand rejects every scalar, such as GitHub's read-all and write-all. It returns false if node is not a
// scalar.
func (*Permissions) decodeShorthand(decoder *decoder, key string, node *yamlin.Node) bool {
	if node.IsScalar() {
		decoder.addProblem(key,
			"%s is not allowed; list each scope that the job needs, as in {packages: read}", node.Text)
	}
	return node.IsScalar()
}

// decodeShorthand accepts a scalar such as "true" and leaves Command empty, so that validation reports the missing
// command. It returns false if node is not a scalar.
func (*Compensation) decodeShorthand(_ *decoder, _ string, node *yamlin.Node) bool {
	return node.IsScalar()
}

// decodeShorthand decodes {root: NAME, output: NAME} as a reference, and any other value as a literal.
func (v *Var) decodeShorthand(_ *decoder, _ string, node *yamlin.Node) bool {
	root, output := node.GetText("root"), node.GetText("output")
	if len(node.Keys) == 2 && root != "" && output != "" {
		*v = Var{Root: root, Output: output}
	} else {
		v.Value, _ = json.Marshal(convertToJSONValue(node)) // Marshal cannot fail for these types.
	}
	return true
}

// convertToJSONValue converts node to the Go value that encodes it as JSON. A number whose text would change in the
// conversion, such as 1.10 or 007, becomes a string. The engine converts that string back if the variable's type is
// number.
func convertToJSONValue(node *yamlin.Node) any {
	switch node.Kind {
	case yamlin.Null:
		return nil
	case yamlin.Bool:
		return strings.EqualFold(node.Text, "true")
	case yamlin.Number:
		if isCanonicalNumber(node.Text) {
			return json.Number(node.Text)
		}
		return node.Text
	case yamlin.List:
		items := make([]any, len(node.Items))
		for i, item := range node.Items {
			items[i] = convertToJSONValue(item)
		}
		return items
	case yamlin.Mapping:
		fields := make(map[string]any, len(node.Fields))
		for name, field := range node.Fields {
			fields[name] = convertToJSONValue(field.Value)
		}
		return fields
	default:
		return node.Text
	}
}

// isCanonicalNumber reports whether text is a JSON number with no exponent and no trailing zero in its fraction.
func isCanonicalNumber(text string) bool {
	hasTrailingZero := strings.Contains(text, ".") && strings.HasSuffix(text, "0")
	return json.Valid([]byte(text)) && !strings.ContainsAny(text, "eE") && !hasTrailingZero
}
