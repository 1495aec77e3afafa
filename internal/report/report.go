// Package report renders results as Markdown for comments, issues and step summaries. It does no I/O.
//
// The text in a result is already redacted, but is untrusted. It is escaped so that it cannot close its code block,
// code span, table cell or graph label, mention a user, or run a GitLab quick action. A rendered body never exceeds its
// size limit, and states how many items it omits.
package report
