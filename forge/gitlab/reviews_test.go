package gitlab

import (
	"testing"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
)

func TestFindHeadAt(t *testing.T) {
	newTime := func(milliseconds int64) time.Time { return time.UnixMilli(1_800_000_000_000 + milliseconds) }
	versions := []*gl.MergeRequestDiffVersion{
		{ID: 3, HeadCommitSHA: "third", CreatedAt: new(newTime(30))},
		{ID: 2, HeadCommitSHA: "second", CreatedAt: new(newTime(20))},
		{ID: 1, HeadCommitSHA: "first", CreatedAt: new(newTime(10))},
	}
	for name, test := range map[string]struct {
		approvedAt time.Time
		expected   string
	}{
		"between two pushes":         {newTime(21), "second"},
		"after the last push":        {newTime(31), "third"},
		"same millisecond as a push": {newTime(20), ""},
		"before any version":         {newTime(9), ""},
		"no approved_at":             {time.Time{}, ""},
	} {
		if actual := findHeadAt(versions, test.approvedAt); actual != test.expected {
			t.Errorf("%s: the head is %q, expected %q", name, actual, test.expected)
		}
	}
}
