//go:build ruleguard

// Package gorules holds the project's own rules for gocritic's ruleguard check.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// reportAssignmentInIfHeader finds side effects that hide in an if header. A declaration is allowed, since it ends with
// the statement, and so is an assignment whose last operand is the error that the condition tests.
func reportAssignmentInIfHeader(m dsl.Matcher) {
	m.Match(
		`if $*_, $last = $*_; $_ { $*_ }`,
		`if $*_, $last = $*_; $_ { $*_ } else { $*_ }`,
		`if $*_, $last = $*_; $_ { $*_ } else if $*_ { $*_ }`,
		`if $last += $_; $_ { $*_ }`,
	).
		Where(!m["last"].Type.Is("error")).
		Report("move the assignment to $last out of the if header")
}
