package disclosure

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// wordList has common English words and infrastructure terms, in lower case except for names such as OpenTofu.
// These words are not withheld outside quotes, so add only words that error messages need.
//
//go:embed words.txt
var wordList string

var getDictionary = sync.OnceValue(func() Vocabulary {
	dictionary := Vocabulary{}
	for word := range strings.FieldsSeq(wordList) {
		dictionary[word] = true
	}
	return dictionary
})

var (
	// quotedOrToken matches a quoted string or a token. A quote inside a token, as in "can't", starts no string.
	quotedOrToken = textutil.LazyPattern(`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|` + "`[^`\n]*`" + `|[(\[{]+|[^\s"]+`)
	repeatedMask  = textutil.LazyPattern(`\*\*\*(?: +\*\*\*)+`)
	// publicNumber matches a count, a line number, an HTTP status, a version or a duration.
	publicNumber = textutil.LazyPattern(
		`^(?:\d{1,3}|v?\d{1,2}\.\d{1,3}(?:\.\d{1,3})?|(?:\d{1,2}h)?(?:\d{1,2}m)?\d{1,3}m?s)$`)
	// compoundName matches a name in CamelCase, UPPER_SNAKE_CASE or lower_snake_case.
	compoundName = textutil.LazyPattern(`^(?:(?:[A-Z]+[a-z]*|^[a-z]+)(?:[0-9]{1,2})?\.?)+$|` +
		`^[A-Z]+(?:_[A-Z]+)+$|^[a-z]+(?:_[a-z]+)+$`)
	namePart = textutil.LazyPattern(`[A-Z]?[a-z]+|[A-Z]+`)
	// errorCodePhrase matches the first or last words of an error code, in lower case and separated by spaces.
	errorCodePhrase = textutil.LazyPattern(`^(?:no such|invalid|missing|malformed|unauthorized|unsupported|` +
		`unrecognized|insufficient|too many|expired|duplicate|bad|failed) |` +
		` (?:not (?:found|empty|available|allowed|supported|authorized|registered|match|exist|set up)|exception|` +
		`error|denied|exceeded|exhausted|failed|failure|exists|in use|conflict|violation|mismatch|fault|` +
		`unavailable|disabled|required|expired|timeout|forbidden|redirect|malformed|duplicate|blocked|locked|` +
		`owned by you)$`)
	operationName = textutil.LazyPattern(`^(?:Get|List|Put|Head|Create|Delete|Describe|Update|Modify|Assume|` +
		`Attach|Detach|Run|Tag|Pass|Status|Request|Host)[A-Z]`)
)

const (
	punctuation = "()[]{}<>.,:;!?'`"
	separators  = ".,:=/()[]"
	// minProseWords is the word count from which a quoted string is treated as a nested message instead of a value.
	minProseWords = 5
)

// WithholdValues replaces with [redact.Mask] everything in a message that is not known to be public.
// It keeps the words of the dictionary outside quotes, error codes, small numbers, and the entries of vocabulary.
func WithholdValues(message string, vocabulary Vocabulary) string {
	message = quotedOrToken().ReplaceAllStringFunc(message, func(text string) string {
		last := len(text) - 1
		if isQuoted := last > 0 && text[0] == text[last] && strings.ContainsAny(text[:1], "\"'`"); isQuoted {
			return text[:1] + withholdQuoted(text[1:last], vocabulary) + text[last:]
		}
		return withholdToken(text, vocabulary)
	})
	return repeatedMask().ReplaceAllString(message, redact.Mask)
}

// withholdQuoted returns what may be published of content, the text between a pair of quotes. It keeps names from
// vocabulary, error codes and command-line flags. It filters a nested message or an engine command word by word, and
// replaces anything else with [redact.Mask].
func withholdQuoted(content string, vocabulary Vocabulary) string {
	words := strings.Fields(content)
	isName := func(name string) bool { return vocabulary[name] || isErrorCode(name) }
	switch {
	case len(words) == 0 || isName(content) || hasOnlyParts(content, isName):
		return content
	case strings.HasPrefix(content, "-") && isDictionaryWord(content):
		return content
	case len(words) >= minProseWords || slices.Contains([]string{"tofu", "terraform", "terragrunt"}, words[0]):
		return WithholdValues(content, vocabulary)
	}
	return redact.Mask
}

// withholdToken returns token, an unquoted word, unchanged if it is known to be public. Otherwise it replaces the word
// with [redact.Mask], and keeps the surrounding punctuation. In a key=value pair whose key is a dictionary word, it
// masks only the value.
func withholdToken(token string, vocabulary Vocabulary) string {
	trimmed := strings.Trim(token, punctuation)
	isPublic := func(word string) bool {
		return vocabulary[word] || isDictionaryWord(word) || isErrorCode(word) || isOperationName(word)
	}
	const maxSymbolLength = 2
	isSymbol := len([]rune(trimmed)) <= maxSymbolLength && !strings.ContainsFunc(trimmed, isAlphanumeric)
	if isSymbol || isPublic(trimmed) || publicNumber().MatchString(trimmed) || hasOnlyParts(trimmed, isPublic) {
		return token
	}
	if file := sourceRangeSuffix().ReplaceAllString(trimmed, ""); file != trimmed && hasOnlyParts(file, isPublic) {
		return token
	}
	before, after, _ := strings.Cut(token, trimmed)
	if key, value, found := strings.Cut(trimmed, "="); found && isDictionaryWord(key) && value != "" {
		if !publicNumber().MatchString(value) {
			value = redact.Mask
		}
		return before + key + "=" + value + after
	}
	return before + redact.Mask + after
}

// sourceRangeSuffix matches the position after a file name, as in main.tf:2,3-13.
var sourceRangeSuffix = textutil.LazyPattern(`:\d{1,4},\d{1,3}-(?:\d{1,4},)?\d{1,3}$`)

var numericIndex = textutil.LazyPattern(`\[\d{1,3}(?:\]|$)`)

// hasOnlyParts splits text, such as an address, a path or a key=value pair, at its separators, and reports whether
// isPublic is true for every part. It ignores small numeric indexes, and returns false if there are no parts.
func hasOnlyParts(text string, isPublic func(string) bool) bool {
	parts := strings.FieldsFunc(numericIndex().ReplaceAllString(text, "."), isSeparator)
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool { return !isPublic(part) })
}

func isSeparator(char rune) bool { return strings.ContainsRune(separators, char) }

func isAlphanumeric(char rune) bool {
	return '0' <= char && char <= '9' || 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z'
}

// isDictionaryWord reports whether word is in words.txt. The word may be in lower case, in upper case or capitalized,
// and may have the leading hyphens of a flag or a trailing "'s".
func isDictionaryWord(word string) bool {
	word = strings.TrimSuffix(strings.TrimLeft(word, "-"), "'s")
	lower := strings.ToLower(word)
	dictionary := getDictionary()
	if !dictionary[lower] {
		return dictionary[word]
	}
	isLowerOrCapitalized := len(word) == len(lower) && word[1:] == lower[1:]
	return isLowerOrCapitalized || word == strings.ToUpper(word) || dictionary[word]
}

// isErrorCode reports whether word looks like an error code, such as NoSuchBucket, InvalidVpcID.NotFound,
// PERMISSION_DENIED or invalid_grant.
func isErrorCode(word string) bool {
	if !compoundName().MatchString(word) {
		return false
	}
	parts := namePart().FindAllString(word, -1)
	// Require a minimum mean part length to reject random strings, which split into many parts of one or two letters.
	const minMeanPartLength = 3
	return len(word) >= minMeanPartLength*len(parts) &&
		errorCodePhrase().MatchString(strings.ToLower(strings.Join(parts, " ")))
}

// isOperationName reports whether word looks like the name of an API operation or of one of its fields, such as
// GetObject or StatusCode.
func isOperationName(word string) bool {
	return operationName().MatchString(word) && compoundName().MatchString(word) &&
		!slices.ContainsFunc(namePart().FindAllString(word, -1), func(part string) bool {
			return !isDictionaryWord(part)
		})
}

var codeCandidate = textutil.LazyPattern(`[^\s"'` + "`" + `:=,;()\[\]{}]+`)

// findErrorCodes lists the distinct error codes in a message, except for lower-case ones, which may be attribute names.
func findErrorCodes(message string) []string {
	var codes []string
	for _, word := range codeCandidate().FindAllString(message, -1) {
		word = strings.TrimRight(word, ".")
		if word != strings.ToLower(word) && isErrorCode(word) && !slices.Contains(codes, word) {
			codes = append(codes, word)
		}
	}
	return codes
}
