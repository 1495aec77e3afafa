package report

import (
	"fmt"
	"strings"
	"sync"
	"text/template"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/templates"
)

// loadTemplates parses the templates on first use, which keeps the parsing out of the program's start-up time.
var loadTemplates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		"formatCode":      formatCode,
		"formatCodeBlock": formatCodeBlock,
		"formatCommit":    formatCommit,
		"formatCount":     textutil.FormatCount,
		"formatLink":      formatLink,
		"formatNames":     formatNames,
		"formatText":      formatText,
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(templates.Comments, "comments/*.tmpl"))
})

// executeTemplate renders view with the template called name. An error is a bug in an embedded template, and no input
// can cause one, so it panics.
func executeTemplate(name string, view any) string {
	var output strings.Builder
	if err := loadTemplates().ExecuteTemplate(&output, name, view); err != nil {
		panic(err)
	}
	return output.String()
}

// formatCommit returns the first 8 characters of commit as a code span.
func formatCommit(commit string) string { return formatCode(fmt.Sprintf("%.8s", commit)) }
