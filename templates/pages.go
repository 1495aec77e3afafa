package templates

import "embed"

// Pages holds the html/template files of the audit trail page and the root status page, under pages/.
//
//go:embed pages/*.tmpl
var Pages embed.FS

// PageStyle is the style sheet that is inlined in each page.
//
//go:embed pages/page.css
var PageStyle string

// PageScript is the script that is inlined in each page. It implements the page's filters.
//
//go:embed pages/page.js
var PageScript string
