package sshsig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	// maxSignersSize holds over a thousand of the largest keys. It is limited because the ledger stores the whole file.
	maxSignersSize    = 1 << 20
	maxReportedErrors = 10
)

// Signers is a parsed allowed_signers file, in the format of ssh-keygen. Patterns and certificate authorities are
// rejected, because each signature must identify one person.
type Signers []signerEntry

// signerEntry is one line of the file.
type signerEntry struct {
	principals []string
	key        ssh.PublicKey
	// validAfter and validBefore are inclusive. The zero time means no limit.
	validAfter, validBefore time.Time
	// excludesNamespace means that the namespaces option does not include [Namespace].
	excludesNamespace bool
}

// ParseSigners parses content as an allowed_signers file. If some lines are invalid, it returns the valid entries
// together with the error. fileName is used only in errors.
func ParseSigners(fileName, content string) (Signers, error) {
	if len(content) > maxSignersSize {
		return nil, fmt.Errorf("%s: larger than %d MiB; list only the people who approve", fileName, maxSignersSize>>20)
	}
	var signers Signers
	var errs []error
	for i, line := range strings.Split(content, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if entry, err := parseSignerEntry(line); err != nil {
			errs = append(errs, fmt.Errorf("%s:%d: %w", fileName, i+1, err))
		} else {
			signers = append(signers, entry)
		}
	}
	return signers, errors.Join(errs[:min(len(errs), maxReportedErrors)]...)
}

func parseSignerEntry(line string) (signerEntry, error) {
	principalsEnd := max(strings.IndexFunc(line, unicode.IsSpace), 0)
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line[principalsEnd:]))
	if err != nil || principalsEnd == 0 {
		return signerEntry{}, errors.New("expected a login and then a public key, as in: LOGIN ssh-ed25519 AAAA; " +
			"correct the line")
	}
	principals, err := parsePrincipals(line[:principalsEnd])
	if err != nil {
		return signerEntry{}, err
	}
	entry := signerEntry{principals: principals, key: key}
	for _, option := range options {
		if err := entry.applyOption(option); err != nil {
			return signerEntry{}, err
		}
	}
	return entry, nil
}

// parsePrincipals parses a comma-separated list of logins, which may be quoted as a whole.
func parsePrincipals(field string) ([]string, error) {
	field = strings.Trim(field, `"`)
	if strings.ContainsAny(field, "*?!") {
		return nil, fmt.Errorf("%q is a pattern; list each person by login", field)
	}
	principals := strings.Split(field, ",")
	if slices.Contains(principals, "") || strings.Contains(field, `"`) {
		return nil, fmt.Errorf("%q has an empty login or an unexpected quote; put only commas between logins", field)
	}
	return principals, nil
}

func (e *signerEntry) applyOption(option string) (err error) {
	name, quotedValue, _ := strings.Cut(option, "=")
	value := strings.Trim(quotedValue, `"`)
	switch strings.ToLower(name) {
	case "namespaces":
		e.excludesNamespace = value != "*" && !slices.Contains(strings.Split(value, ","), Namespace)
	case "valid-after":
		e.validAfter, err = parseTime(value)
	case "valid-before":
		e.validBefore, err = parseTime(value)
	default:
		err = fmt.Errorf("the option %q is not supported; use namespaces, valid-after or valid-before", name)
	}
	return err
}

// parseTime parses the value of a valid-after or valid-before option. It interprets every value as UTC, so that the
// result does not depend on the machine's time zone.
func parseTime(value string) (time.Time, error) {
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if parsed, err := time.Parse(layout, strings.TrimSuffix(value, "Z")); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 20270131 or 202701311200Z", value)
}

// isValidAt reports whether e may sign an approval at the time now: e allows [Namespace], and now is within its
// validity period.
func (e signerEntry) isValidAt(now time.Time) bool {
	isExpired := !e.validBefore.IsZero() && now.After(e.validBefore)
	return !e.excludesNamespace && !now.Before(e.validAfter) && !isExpired
}

// ListPrincipals returns the logins for which key is valid at the time now.
func (s Signers) ListPrincipals(key ssh.PublicKey, now time.Time) []string {
	var principals []string
	for _, entry := range s {
		if entry.isValidAt(now) && isSameKey(entry.key, key) {
			principals = append(principals, entry.principals...)
		}
	}
	return principals
}

// ListKeys returns the public keys that are valid at the time now, in authorized_keys format.
func (s Signers) ListKeys(now time.Time) []string {
	var keys []string
	for _, entry := range s {
		if entry.isValidAt(now) {
			keys = append(keys, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(entry.key))))
		}
	}
	return keys
}

// ListNames returns every login in s, sorted and without duplicates.
func (s Signers) ListNames() []string {
	var names []string
	for _, entry := range s {
		names = append(names, entry.principals...)
	}
	return textutil.SortUnique(names)
}
