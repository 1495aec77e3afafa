package report

// displayLimits bounds every part of a body except the diffs, which get the bytes that remain. A view shares one
// displayLimits with its table and its lists, so that lowering the limits shortens all of them.
type displayLimits struct {
	allowGraph bool
	maxRows    int // in the table of roots
	maxItems   int // in each list
}

// initialLimits are the limits with which renderToFit starts. They allow more than a person will read, and exist only
// to bound the rendering time.
var initialLimits = displayLimits{allowGraph: true, maxRows: 300, maxItems: 1000}

// renderToFit renders view with the template templateName, and lowers the limits l until the output has at most
// maxBytes. view must refer to l. It drops the graph first, then table rows, then list items. If the output is still
// too long, it returns only headline, truncated. isComplete reports whether the output fitted without lowering l.
func (l *displayLimits) renderToFit(
	maxBytes int, templateName string, view any, headline string,
) (body string, isComplete bool) {
	*l = initialLimits
	for {
		if body := executeTemplate(templateName, view); len(body) <= maxBytes {
			return body, *l == initialLimits
		}
		switch {
		case l.allowGraph:
			l.allowGraph = false
		case l.maxRows > 0:
			l.maxRows = l.maxRows * 2 / 3
		case l.maxItems > 0:
			l.maxItems = l.maxItems * 2 / 3
		default:
			return truncateText(headline, maxBytes), false
		}
	}
}
