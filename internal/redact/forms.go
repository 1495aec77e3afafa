package redact

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// listEscapedForms returns secret verbatim, and as it appears in the engine's quoted strings, in HCL, in JSON, and in
// quoted strings that are quoted again.
func listEscapedForms(secret string) []string {
	jsonString, _ := json.Marshal(secret) // A string always encodes.
	inJSON := string(jsonString[1 : len(jsonString)-1])
	inQuotes := escapeString(secret)
	inHCL := strings.ReplaceAll(strings.ReplaceAll(inQuotes, "${", "$${"), "%{", "%%{")
	return slices.Compact([]string{secret, inQuotes, inHCL, escapeString(inQuotes), inJSON, escapeString(inJSON)})
}

// escapeString is [strconv.Quote] without the surrounding quotes.
func escapeString(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// listEncodedForms returns secret as it appears in URLs and in base64.
func listEncodedForms(secret string) []string {
	inQuery := url.QueryEscape(secret)
	forms := []string{
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		padded := encoding.EncodeToString([]byte(secret))
		forms = append(forms, padded, strings.TrimRight(padded, "="))
		// Also add the forms that secret has inside longer base64 data, where it can start at any of the three byte
		// offsets of a base64 group. Keep only encoded[start:end], because the characters at the edges, which encode 6
		// bits each, also depend on the neighbouring bytes.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			start, end := (offset*8+5)/6, (offset+len(secret))*8/6
			if end-start >= minSubstringLength {
				forms = append(forms, encoded[start:end])
			}
		}
	}
	return slices.Compact(forms)
}

// listHashedForms returns the MD5, SHA-1, SHA-256 and SHA-512 checksums of secret, in hex and in base64. Providers
// print such checksums for sensitive content, and a weak secret could be guessed from them.
func listHashedForms(secret string) []string {
	data := []byte(secret)
	md5Sum, sha1Sum, sha256Sum, sha512Sum := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data)
	var forms []string
	for _, sum := range [][]byte{md5Sum[:], sha1Sum[:], sha256Sum[:], sha512Sum[:]} {
		forms = append(forms, hex.EncodeToString(sum), base64.StdEncoding.EncodeToString(sum))
	}
	return forms
}

// splitLines returns the trimmed lines of a multi-line secret, or nil for a secret of one line. The lines are masked
// separately, because a diff puts a prefix before each line.
func splitLines(secret string) []string {
	if !strings.Contains(secret, "\n") {
		return nil
	}
	lines := strings.Split(secret, "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return lines
}

// listNestedSecrets returns the other secrets that can be derived from secret. If secret has surrounding whitespace,
// such as a file's final newline, the result is the trimmed secret. If secret is JSON, which engines reformat, the
// result is its strings and numbers. If secret is base64 of printable text, the result is that text. Otherwise the
// result is nil.
func listNestedSecrets(secret string) []string {
	if trimmed := strings.TrimSpace(secret); trimmed != secret {
		return []string{trimmed}
	}
	if strings.ContainsAny(secret[:1], `{["`) && json.Valid([]byte(secret)) {
		decoder := json.NewDecoder(strings.NewReader(secret))
		decoder.UseNumber()
		var value any
		_ = decoder.Decode(&value) // secret is valid JSON.
		return appendLeaves(nil, value)
	}
	decoded, err := base64.StdEncoding.DecodeString(secret)
	if err == nil && len(decoded) >= minSubstringLength && isPrintable(string(decoded)) {
		return []string{string(decoded)}
	}
	return nil
}

// appendLeaves appends the strings and numbers in a decoded JSON value.
func appendLeaves(leaves []string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(leaves, value)
	case json.Number:
		return append(leaves, value.String())
	case []any:
		for _, child := range value {
			leaves = appendLeaves(leaves, child)
		}
	case map[string]any:
		for _, child := range value {
			leaves = appendLeaves(leaves, child)
		}
	}
	return leaves
}

func isPrintable(text string) bool {
	isUnprintable := func(char rune) bool { return !unicode.IsPrint(char) && !unicode.IsSpace(char) }
	return utf8.ValidString(text) && !strings.ContainsFunc(text, isUnprintable)
}
