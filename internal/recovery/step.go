package recovery

import (
	"fmt"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Step describes what the user must do so that a root can be applied again after the backend did not store its state.
// [Step.String] formats it as an instruction.
type Step struct {
	Root string
	// File is the argument for "sluice recover", or "" if there is no file to push.
	File string
	// IsPartial means that the file holds an incomplete state, which cannot be pushed to the backend.
	IsPartial bool
	// IsInLedger is false for a root that no pipeline manages.
	IsInLedger bool
}

func (s Step) String() string {
	discard := fmt.Sprintf("run `sluice recover --discard %s --reason TEXT`", textutil.QuoteShellWord(s.Root))
	if !s.IsInLedger {
		discard = "delete the file"
	}
	file := textutil.QuoteShellWord(s.File)
	switch {
	case s.File == "" && !s.IsInLedger:
		return "Before the next apply, import or delete the resources that the backend's state lacks."
	case s.File == "":
		return fmt.Sprintf("Import or delete the resources that the backend's state lacks, and then %s.", discard)
	case s.IsPartial:
		return fmt.Sprintf("The copy is partial, so it cannot be pushed. "+
			"Read it with `sluice recover %s --output FILE`, "+
			"import the resources that the backend's state lacks, and then %s.", file, discard)
	}
	return fmt.Sprintf("Run `sluice recover %s` once the backend accepts writes.", file)
}
