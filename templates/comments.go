package templates

import "embed"

// Comments holds the text/template files under comments/, with which package report renders comments, issues and step
// summaries as Markdown.
//
//go:embed comments/*.tmpl
var Comments embed.FS
