package approval

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/ledger"
)

// MinDigestPrefixLength is the minimum number of hexadecimal digits that identify a digest.
const MinDigestPrefixLength = 7

// The verbs of a [Command].
const (
	VerbApprove  = "approve"
	VerbOverride = "override"
	VerbPlan     = "plan"
)

// Command is the first line of a comment: /sluice VERB [DIGEST] [REASON].
type Command struct{ Verb, Digest, Reason string }

// ParseCommand parses the /sluice command in the first line of a comment's body, and reports whether there is one. The
// command must be at the very start of body, so a quoted or fenced command does not match.
func ParseCommand(body string) (Command, bool) {
	firstLine, _, _ := strings.Cut(body, "\n")
	fields := strings.Fields(firstLine)
	if !strings.HasPrefix(firstLine, "/sluice ") || len(fields) < 2 {
		return Command{}, false
	}
	command := Command{Verb: fields[1]}
	if len(fields) > 2 {
		command.Digest = strings.Trim(fields[2], "`")
		command.Reason = strings.Join(fields[3:], " ")
	}
	return command, true
}

// String returns c as one line that [ParseCommand] accepts.
func (c Command) String() string {
	return strings.Join(strings.Fields("/sluice "+c.Verb+" "+c.Digest+" "+c.Reason), " ")
}

// GetVerb returns the verb of the command that approves request.
func GetVerb(request *ledger.Record) string {
	if getRecordKind(request) == ledger.Override {
		return VerbOverride
	}
	return VerbApprove
}

// FilterByDigestPrefix returns the requests whose digest starts with prefix, in which "sha256:" is optional.
// A prefix with fewer than [MinDigestPrefixLength] digits matches none.
func FilterByDigestPrefix(requests []*ledger.Record, prefix string) []*ledger.Record {
	return slices.DeleteFunc(slices.Clone(requests), func(request *ledger.Record) bool {
		return !hasDigestPrefix(request, prefix)
	})
}

func hasDigestPrefix(request *ledger.Record, prefix string) bool {
	digits := strings.TrimPrefix(strings.ToLower(prefix), "sha256:")
	return len(digits) >= MinDigestPrefixLength && strings.HasPrefix(request.Digest, "sha256:"+digits)
}
