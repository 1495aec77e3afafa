package changeset

import (
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Counts is the number of changes of each kind.
type Counts struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	Move    int `json:"move"`
	Import  int `json:"import"`
	Forget  int `json:"forget"`
	Outputs int `json:"outputs"`
	Invoke  int `json:"invoke,omitempty"`
	Unknown int `json:"unknown,omitempty"`
	// Adopt is the number of resources that an adoption tags. It is zero for a plan.
	Adopt int `json:"adopt,omitempty"`
}

// CountChanges counts the plan's changes. A resource that is moved or imported and also updated counts as both.
func (p *Plan) CountChanges() Counts {
	var counts Counts
	if p == nil {
		return counts
	}
	for i := range p.entries {
		counts.addChange(p.entries[i].Change)
	}
	return counts
}

func (c *Counts) addChange(change Change) {
	switch change.Action {
	case Create:
		c.Create++
	case Update:
		c.Update++
	case Replace:
		c.Replace++
	case Delete:
		c.Delete++
	case Forget:
		c.Forget++
	case Output:
		c.Outputs++
	case Invoke:
		c.Invoke++
	case Unknown:
		c.Unknown++
	}
	if change.From != "" {
		c.Move++
	}
	if change.Imported {
		c.Import++
	}
}

// IsZero reports whether there are no changes.
func (c Counts) IsZero() bool { return c == Counts{} }

// CountDestructive returns the number of destructive changes.
func (c Counts) CountDestructive() int { return c.Delete + c.Replace + c.Forget + c.Invoke + c.Unknown }

// Add returns the sum of c and other.
func (c Counts) Add(other Counts) Counts {
	return Counts{
		Create: c.Create + other.Create, Update: c.Update + other.Update, Replace: c.Replace + other.Replace,
		Delete: c.Delete + other.Delete, Move: c.Move + other.Move, Import: c.Import + other.Import,
		Forget: c.Forget + other.Forget, Outputs: c.Outputs + other.Outputs, Invoke: c.Invoke + other.Invoke,
		Unknown: c.Unknown + other.Unknown, Adopt: c.Adopt + other.Adopt,
	}
}

// String returns a summary such as "1 to destroy, 2 to create", with the destructive changes first.
func (c Counts) String() string {
	var parts []string
	addVerb := func(count int, verb string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", count, verb))
		}
	}
	addNoun := func(count int, noun string) {
		if count > 0 {
			parts = append(parts, textutil.FormatCount(count, noun))
		}
	}
	addVerb(c.Delete, "destroy")
	addVerb(c.Replace, "replace")
	addVerb(c.Forget, "forget")
	addVerb(c.Invoke, "invoke")
	addNoun(c.Unknown, "unknown action")
	addVerb(c.Create, "create")
	addVerb(c.Update, "update")
	addVerb(c.Move, "move")
	addVerb(c.Import, "import")
	addVerb(c.Adopt, "adopt")
	addNoun(c.Outputs, "output change")
	if parts == nil {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}
