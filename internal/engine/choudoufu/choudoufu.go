// Package choudoufu parses choudoufu's configuration and JSON output, and decides which resources may be adopted.
//
// A live root has no state file. Instead, two tags on each resource name the estate that owns it and its address.
// This package does no I/O. Its decoders accept unknown fields and values, and their errors never quote a document.
package choudoufu

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// The tags that mark a resource as owned by an estate.
const (
	EstateTag  = "tofu-estate"
	AddressTag = "tofu-address"
)

// ErrNoDocument means that a command printed no JSON object.
var ErrNoDocument = errors.New("the command printed no JSON document")

// decodeDocument decodes the first JSON object that starts a line of output, and returns the text after it. Some
// releases print progress messages before the object and warnings after it.
func decodeDocument[T any](output []byte) (document *T, trailingText []byte, err error) {
	start := 0
	for line := range bytes.Lines(output) {
		if string(bytes.TrimRight(line, "\r\n")) == "{" || bytes.HasPrefix(line, []byte(`{"`)) {
			break
		}
		start += len(line)
	}
	decoder := json.NewDecoder(bytes.NewReader(output[start:]))
	if decoder.Decode(&document) != nil {
		return nil, nil, ErrNoDocument
	}
	return document, output[start+int(decoder.InputOffset()):], nil
}

// containsPhrase reports whether text contains phrase. It treats any run of white space in text as one space, because
// the engine wraps long lines.
func containsPhrase(text, phrase string) bool {
	return strings.Contains(strings.Join(strings.Fields(text), " "), phrase)
}
