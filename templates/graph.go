package templates

import _ "embed" // Required by the go:embed directives.

// The static parts of the SVG and HTML formats of "sluice graph".
var (
	// GraphStyle is the style sheet of the SVG drawing, whether that is standalone or in the page.
	//go:embed graph/drawing.css
	GraphStyle string
	// GraphPage is the HTML page, with a {{name}} placeholder for each part that is inserted.
	//go:embed graph/page.html
	GraphPage string
	// GraphPageStyle is the style sheet of the page's controls and of its highlighting.
	//go:embed graph/page.css
	GraphPageStyle string
	// GraphScript implements the page's panning, zooming, search and selection.
	//go:embed graph/page.js
	GraphScript string
)
