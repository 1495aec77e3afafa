package audit

import (
	"fmt"
	"testing"
	"time"
)

func TestIndexKeepsTheNewestRunsAndWatches(t *testing.T) {
	index, err := ParseIndex(nil)
	requireNoError(t, err)
	getTime := func(minute int) Time { return FormatTime(time.Date(2027, 1, 1, 0, minute, 0, 0, time.UTC)) }
	index.Add(Run{Op: "drift", At: getTime(1), Path: "newer"}, map[string]Watch{"s": {At: getTime(1)}})
	index.Add(Run{Op: "drift", At: getTime(0), Path: "older"}, map[string]Watch{"s": {At: getTime(0), Differs: true}})
	for i := range maxIndexedRuns + 10 {
		run := Run{Op: "plan", At: getTime(2 + i), Path: fmt.Sprint(i)}
		index.Add(run, nil)
		index.Add(run, nil)
	}
	expectEqual(t, len(index.Runs), maxIndexedRuns+1)
	expectEqual(t, index.Runs[1].Path, "508")
	expectEqual(t, index.Runs[maxIndexedRuns].Path, "newer")
	expectEqual(t, index.Watched["s"].Differs, false)
}

func TestIndexPathStaysInTheReportsDirectory(t *testing.T) {
	expectEqual(t, GetIndexPath("../origin.git"), "runs/origin.git/index.json")
}
