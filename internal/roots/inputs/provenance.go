package inputs

// Provenance is the chain of includes, module calls and expressions through which a root reads a file.
// It is an immutable linked list. Nil is the empty chain: the file is the root's own.
type Provenance struct {
	step string
	// parent is the rest of the chain, toward the root.
	parent *Provenance
}

// NewProvenance returns a chain of one step.
func NewProvenance(step string) *Provenance { return &Provenance{step: step} }

// Extend returns the chain with step added at the end that is farthest from the root.
func (p *Provenance) Extend(step string) *Provenance { return &Provenance{step: step, parent: p} }

// ListSteps returns the steps in order from the file to the root.
func (p *Provenance) ListSteps() []string {
	var steps []string
	for link := p; link != nil; link = link.parent {
		steps = append(steps, link.step)
	}
	return steps
}
