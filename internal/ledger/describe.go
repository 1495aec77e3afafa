package ledger

import (
	"cmp"
	"fmt"
	"time"
)

// DescribeRun returns a relative clause that states who started the run of r and when, followed by the run's URL if r
// has one: "which LOGIN started at TIME in URL".
func (r *Record) DescribeRun() string {
	text := fmt.Sprintf("which %s started at %s", cmp.Or(r.By, "someone"), r.At.Format(time.DateTime+" MST"))
	if r.RunURL != "" {
		text += " in " + r.RunURL
	}
	return text
}
