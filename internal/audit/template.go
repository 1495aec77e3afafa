package audit

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"unicode"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/templates"
)

const (
	// maxTextLength is the number of characters of one value that a page shows.
	maxTextLength  = 600
	maxListedNames = 4
)

func parseTemplates() (*template.Template, error) {
	// Remove carriage returns, because a browser does so before it checks inline content against the hashes in the
	// content security policy.
	style := strings.ReplaceAll(templates.PageStyle, "\r", "")
	script := strings.ReplaceAll(templates.PageScript, "\r", "")
	return template.New("").Funcs(template.FuncMap{
		"getStyle":           func() template.CSS { return template.CSS(style) },
		"getScript":          func() template.JS { return template.JS(script) },
		"getSecurityPolicy":  func() string { return buildContentSecurityPolicy(style, script) },
		"abbreviateCommit":   git.AbbreviateCommit,
		"abbreviateDigest":   abbreviateDigest,
		"encodeFilterValues": encodeFilterValues,
		"filterWebURL":       filterWebURL,
		"formatCount":        textutil.FormatCount,
		"formatMinute":       formatMinute,
		"getSeverityClass":   getSeverityClass,
		"joinNames":          joinNames,
		"listPeople":         listPeople,
		"sanitizeText":       sanitizeText,
	}).ParseFS(templates.Pages, "pages/*.tmpl")
}

// buildContentSecurityPolicy returns a policy that allows only the inline style and script, and no network request.
func buildContentSecurityPolicy(style, script string) string {
	return "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; " +
		"style-src " + formatHashSource(style) + "; script-src " + formatHashSource(script)
}

// formatHashSource returns the content security policy source that allows inlineContent by its SHA-256 hash.
func formatHashSource(inlineContent string) string {
	sum := sha256.Sum256([]byte(inlineContent))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func abbreviateDigest(digest Optional) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(string(digest), "sha256:"))
}

// formatMinute returns value as "YYYY-MM-DD HH:MM".
func formatMinute(value Time) string {
	return strings.Replace(fmt.Sprintf("%.16s", value), "T", " ", 1)
}

// sanitizeText truncates value to maxTextLength, and replaces the control characters that could reorder or hide
// adjacent text. The template escapes the result as HTML.
func sanitizeText(value any) string {
	text := fmt.Sprint(value)
	if truncated := fmt.Sprintf("%.*s", maxTextLength, text); truncated != text {
		text = truncated + "…"
	}
	return strings.Map(func(character rune) rune {
		if unicode.Is(unicode.Bidi_Control, character) || unicode.IsControl(character) && !unicode.IsSpace(character) {
			return unicode.ReplacementChar
		}
		return character
	}, text)
}

// joinNames joins names into one sanitized string, which lists at most maxListedNames of them.
func joinNames(names []string) string {
	return sanitizeText(textutil.JoinTruncated(names, maxListedNames))
}

// encodeFilterValues returns value as a JSON array of strings, which the page's script compares with the selection in a
// filter. value is a []string or a single value.
func encodeFilterValues(value any) (string, error) {
	values, isList := value.([]string)
	if !isList {
		values = []string{fmt.Sprint(value)}
	}
	encoded, err := json.Marshal(append([]string{}, values...))
	return string(encoded), err
}

// filterWebURL returns address if its scheme is https or http, and otherwise "".
func filterWebURL(address string) string {
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		return address
	}
	return ""
}

// getSeverityClass returns the CSS class that colours a result or a status. The page always shows its text as well.
func getSeverityClass(status any) string {
	switch fmt.Sprint(status) {
	case "applied", "current", "read", "sealed", "review", "comment", "recovered", "teardown-passed":
		return "success"
	case "waiting", "started":
		return "info"
	case "owed", Drifted, "revoked", "destroyed", "released", "abandoned", "restored",
		"changed-after-approval", "changed-after-override":
		return "warning"
	case "failed", "cancelled", "plan-failed", "denied", "denied-by-policy", "removed", "inspection-required",
		"rewritten", "damaged", "unreadable", "break-glass", "unrecorded", "discarded", "teardown-failed":
		return "danger"
	}
	return "neutral"
}
