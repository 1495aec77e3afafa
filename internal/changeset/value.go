package changeset

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"iter"
)

// rawValue is valid JSON without surrounding whitespace, or nil for an absent value.
//
// Values stay in their JSON form, because decoding them would round numbers and
// would take many times the plan's size in memory.
type rawValue []byte

// maxDepth limits the nesting of a rawValue, because [listLeaves] scans the text again at each level of nesting.
const maxDepth = 200

var errTooDeep = fmt.Errorf("a value is nested more than %d levels deep, which is Sluice's limit", maxDepth)

// UnmarshalJSON stores a copy of data.
func (v *rawValue) UnmarshalJSON(data []byte) error {
	*v = bytes.Clone(data)
	return v.checkDepth()
}

// valueRange is the position of a value in the source that [json.Unmarshal] was given. It avoids copying the values of
// a state, which can be half of a plan's JSON and are read only for their secrets.
type valueRange struct{ start, end int64 }

// UnmarshalJSONFrom records the position of the decoder's next value.
func (r *valueRange) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	r.end = decoder.InputOffset()
	r.start = r.end - int64(len(value))
	return rawValue(value).checkDepth()
}

// extractValue returns the value as a slice of source, or nil if the value was absent.
func (r valueRange) extractValue(source []byte) rawValue {
	if r.start == r.end {
		return nil
	}
	return source[r.start:r.end]
}

// checkDepth returns errTooDeep if v is nested more than maxDepth levels deep.
func (v rawValue) checkDepth() error {
	// Count the opening brackets first, which is much faster than scanning. Nearly every value has too few of them to
	// exceed maxDepth.
	if len(v) <= maxDepth || bytes.Count(v, []byte("{"))+bytes.Count(v, []byte("[")) <= maxDepth {
		return nil
	}
	if _, depth := scanValue(v); depth > maxDepth {
		return errTooDeep
	}
	return nil
}

func (v rawValue) startsWith(first byte) bool { return len(v) > 0 && v[0] == first }
func (v rawValue) isString() bool             { return v.startsWith('"') }
func (v rawValue) isTrue() bool               { return v.startsWith('t') }
func (v rawValue) isBoolean() bool            { return v.isTrue() || v.startsWith('f') }
func (v rawValue) isNull() bool               { return len(v) == 0 || v.startsWith('n') }
func (v rawValue) isContainer() bool          { return v.startsWith('{') || v.startsWith('[') }

// mayContainTrue reports whether v may have a leaf that is true. It is only a fast substring search, so a key or a
// string that contains "true" gives a harmless false positive.
func (v rawValue) mayContainTrue() bool { return bytes.Contains(v, []byte("true")) }

// decodeText returns the content of a string, or the JSON of any other value.
func (v rawValue) decodeText() string {
	if !v.isString() {
		return string(v)
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	var text string
	_ = json.Unmarshal(v, &text) // v is a valid JSON string.
	return text
}

// listMembers yields the keys and values of an object, or the elements of an array with nil keys.
func (v rawValue) listMembers() iter.Seq2[rawValue, rawValue] {
	return func(yield func(key, member rawValue) bool) {
		if !v.isContainer() {
			return
		}
		rest := []byte(v[1 : len(v)-1])
		for {
			var key, member rawValue
			if v.startsWith('{') {
				key, rest = cutValue(rest)
			}
			member, rest = cutValue(rest)
			if member == nil || !yield(key, member) {
				return
			}
		}
	}
}

// cutValue returns the first key or value in members, and the text after it. members is text from between the brackets
// of a JSON object or array. Both results are nil if members has no more values.
func cutValue(members []byte) (first rawValue, rest []byte) {
	for len(members) > 0 && isSeparator(members[0]) {
		members = members[1:]
	}
	if len(members) == 0 {
		return nil, nil
	}
	length, _ := scanValue(members)
	return members[:length], members[length:]
}

// scanValue returns the length and the nesting depth of the value at the start of text, which must be valid JSON. It
// does not use a jsontext.Decoder, because that would validate the text again and make a plan's diff about a third
// slower.
func scanValue(text []byte) (length, deepest int) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch char := text[i]; {
		case char == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case char == '{' || char == '[':
			depth++
			deepest = max(deepest, depth)
		case char == '}' || char == ']':
			depth--
		case depth == 0 && isSeparator(char):
			return i, deepest
		}
	}
	return len(text), deepest
}

func isSeparator(char byte) bool { return char <= ' ' || char == ',' || char == ':' }
