package lint

var localStateRule = rule{code: "TF001", severity: Warning, check: checkLocalState}

// checkLocalState reports root if it stores its state in a local file.
func checkLocalState(root target, report reportFunc) {
	// A root with a syntax error is skipped, because the unparsed part of the file may declare the backend. A live root
	// is skipped because it has no state. TF024 reports a live root that also declares a backend, and TF027 reports one
	// whose engine is not choudoufu.
	if root.Backend == "local" && root.liveConfig == nil && root.Err == nil {
		file, line := root.getPosition()
		report(file, line, "%s keeps its state in a local file, which a CI job would lose; add a remote backend",
			root.Path)
	}
}
