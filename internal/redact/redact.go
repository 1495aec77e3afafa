// Package redact masks secrets in text by their values.
//
// A secret is masked wherever it appears, in each escaping and encoding that engines and providers use. The work for
// each byte of text is bounded, regardless of the number of secrets.
package redact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask is the text that replaces a secret.
const Mask = "***"

// Masks is a growing set of secrets. It is safe for concurrent use. The zero Masks redacts only well-known
// credential formats.
type Masks struct {
	patterns []*regexp.Regexp

	mu      sync.RWMutex
	secrets map[string]bool
	index   substringIndex
}

// New returns a Masks that also redacts every match of patterns, which are regular expressions.
func New(patterns []string) (*Masks, error) {
	masks := &Masks{}
	for _, pattern := range patterns {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("mask pattern %q: %w", pattern, err)
		}
		masks.patterns = append(masks.patterns, compiled)
	}
	return masks, nil
}

// Add registers secrets for all later calls of [Masks.Redact].
func (m *Masks) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.secrets == nil {
		m.secrets = map[string]bool{}
	}
	for _, secret := range secrets {
		m.addSecret(secret)
	}
}

// addSecret adds to the index every form in which secret may be printed, and does the same for the secrets nested in
// it. The caller must hold m.mu.
func (m *Masks) addSecret(secret string) {
	if m.secrets[secret] || isTrivial(secret) {
		return
	}
	m.secrets[secret] = true
	for _, form := range slices.Concat(listEscapedForms(secret), listEncodedForms(secret), listHashedForms(secret)) {
		m.index.addForm(form)
	}
	for _, line := range splitLines(secret) {
		for _, form := range listEscapedForms(line) {
			m.index.addForm(form)
		}
	}
	for _, nested := range listNestedSecrets(secret) {
		m.addSecret(nested)
	}
}

// IsEmpty reports whether no secret has been added.
func (m *Masks) IsEmpty() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.secrets) == 0
}

// span is a range of byte offsets. It includes start and excludes end.
type span struct{ start, end int }

// Redact returns text with each run of secret bytes replaced by one [Mask].
func (m *Masks) Redact(text string) string {
	if text == "" {
		return ""
	}
	m.mu.RLock()
	spans := m.index.findSpans(text)
	m.mu.RUnlock()
	for _, format := range getCredentialFormats() {
		if strings.Contains(text, format.prefix) {
			spans = appendMatches(spans, format.getPattern(), text, format.secretGroup)
		}
	}
	for _, pattern := range m.patterns {
		spans = appendMatches(spans, pattern, text, 0)
	}
	return maskSpans(text, spans)
}

// appendMatches appends to spans the range of one capturing group for each match of pattern in text. group is the index
// of that group, or 0 for the whole match.
func appendMatches(spans []span, pattern *regexp.Regexp, text string, group int) []span {
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if start, end := match[2*group], match[2*group+1]; end > start {
			spans = append(spans, span{start, end})
		}
	}
	return spans
}

// maskSpans replaces spans in text with [Mask]. Spans that overlap or are adjacent are replaced by a single mask.
func maskSpans(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var masked strings.Builder
	masked.Grow(len(text))
	maskedEnd := 0
	for i, span := range spans {
		if i == 0 || span.start > maskedEnd {
			masked.WriteString(text[maskedEnd:span.start])
			masked.WriteString(Mask)
		}
		maskedEnd = max(maskedEnd, span.end)
	}
	masked.WriteString(text[maskedEnd:])
	return masked.String()
}
