// Package disclosure decides which parts of a root's plan, output and errors may be published.
//
// The log, the annotations and every report get a root's text through one [Policy]. Text whose secrets are all known
// is masked by value. The secrets in an error are never all known, because the value that caused it may be in neither
// the plan nor the state. So an error keeps only the words that are known to be public.
package disclosure

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// Level is how much of a root's plan may be shown. A greater Level shows less.
type Level int

const (
	// AllValues shows the engine's text, masked.
	AllValues Level = iota
	// UpdatedValues shows an old value only where an in-place update gives the attribute a known new value. Other old
	// values are withheld, because an attribute under ignore_changes can still hold a rotated secret after every other
	// copy of that secret has been overwritten.
	UpdatedValues
	// NewValues withholds the values before a change, which may hold a secret that was rotated since.
	NewValues
	// AttributeNames withholds every value, because any may be a secret.
	AttributeNames
	// Addresses shows only addresses and actions, for the setting `detail: addresses`.
	Addresses
)

// Policy filters the text of one root.
type Policy struct {
	Level Level
	// Mask redacts the secrets that are known to the run.
	Mask func(string) string
	// PossibleSecrets, if set, has values that may be secret. They are masked in this root's values, but not in names.
	PossibleSecrets *redact.Masks
	// Plan, if set, is rendered in place of the engine's diff at the levels [UpdatedValues] to [AttributeNames].
	Plan *changeset.Plan
	// Vocabulary has the names in the root's configuration.
	Vocabulary Vocabulary
}

func (p Policy) hasPossibleSecrets() bool {
	return p.PossibleSecrets != nil && !p.PossibleSecrets.IsEmpty()
}

// MaskValues masks the known secrets and the possible secrets.
func (p Policy) MaskValues(text string) string {
	text = p.Mask(text)
	if p.hasPossibleSecrets() {
		return p.PossibleSecrets.Redact(text)
	}
	return text
}

var instanceKey = textutil.LazyPattern(`\["(?:[^"\\]|\\.)*"\]`)

// MaskAddress returns address with the known secrets masked everywhere, and the possible secrets masked only in its
// instance keys.
func (p Policy) MaskAddress(address string) string {
	address = p.Mask(address)
	if p.hasPossibleSecrets() {
		return instanceKey().ReplaceAllStringFunc(address, p.PossibleSecrets.Redact)
	}
	return address
}

// withholdInstanceKeys returns address with each instance key masked unless it is known to be public, for example
// because vocabulary has it. for_each can turn any value, including a secret, into a key.
func (p Policy) withholdInstanceKeys(address string, vocabulary Vocabulary) string {
	return instanceKey().ReplaceAllStringFunc(p.MaskAddress(address), func(key string) string {
		return WithholdValues(key, vocabulary)
	})
}

// FilterRoot returns root as it may be published.
func (p Policy) FilterRoot(root result.Root) result.Root {
	root.Note = p.Mask(root.Note)
	root.Text = p.FilterDiff(root.Text)
	root.Changes, root.Findings = slices.Clone(root.Changes), slices.Clone(root.Findings)
	for i, change := range root.Changes {
		root.Changes[i] = change.Redact(p.MaskAddress)
	}
	for i := range root.Findings {
		root.Findings[i].Message = p.filterPolicyMessage(root.Findings[i].Message)
	}
	shownDiff := report.FormatDiff(root)
	root.Errors = p.FilterDiagnostics(root.Errors, shownDiff)
	root.FailedChecks = p.FilterDiagnostics(root.FailedChecks, shownDiff)
	return root
}

// filterPolicyMessage returns what may be published of message, which is from a policy rule. The message is filtered
// like a value, because a rule can quote any part of the plan. It returns "" at the levels that withhold every value.
func (p Policy) filterPolicyMessage(message string) string {
	switch p.Level {
	case AllValues:
		return p.MaskValues(message)
	case UpdatedValues, NewValues:
		return WithholdValues(p.MaskValues(message), p.Vocabulary)
	}
	return ""
}

// FilterDiagnostics returns a copy of diagnostics that may be published. For a diagnostic that can quote values, it
// withholds the values in the summary, and replaces the detail with its error codes, which it appends to the summary.
// shownDiff is the published diff, whose words are already public and so are not withheld.
func (p Policy) FilterDiagnostics(diagnostics []result.Diagnostic, shownDiff string) []result.Diagnostic {
	if len(diagnostics) == 0 {
		return nil
	}
	vocabulary := p.Vocabulary.WithText(shownDiff)
	filtered := slices.Clone(diagnostics)
	for i := range filtered {
		diagnostic := &filtered[i]
		diagnostic.Address = p.withholdInstanceKeys(diagnostic.Address, vocabulary)
		if !diagnostic.QuotesValues {
			diagnostic.Summary = p.Mask(diagnostic.Summary)
			continue
		}
		summary := WithholdValues(p.MaskValues(diagnostic.Summary), vocabulary)
		codes := slices.DeleteFunc(findErrorCodes(p.MaskValues(diagnostic.Detail)), func(code string) bool {
			return strings.Contains(summary, code)
		})
		if len(codes) > 0 {
			summary += ": " + strings.Join(codes, ", ")
		}
		diagnostic.Summary = strings.Join(strings.Fields(summary), " ")
		diagnostic.Detail = ""
		diagnostic.QuotesValues = false
	}
	return filtered
}
