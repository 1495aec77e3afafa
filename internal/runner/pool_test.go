package runner

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
)

func TestRunParallelStartsUnknownAndSlowRootsFirst(t *testing.T) {
	session := &Session{Project: &checkout.Project{Log: io.Discard}, Parallel: 1}
	session.Home.CacheDir = t.TempDir()
	durations := durationsByRoot{"quick": time.Second, "slow": time.Minute}
	durations.writeFile(filepath.Join(session.Home.CacheDir, "durations", "planning.json"))
	names := []string{"quick", "slow", "new"}
	var order []string
	session.RunParallel(t.Context(), "planning", names, func(index int) { order = append(order, names[index]) })
	if expected := []string{"new", "slow", "quick"}; !slices.Equal(order, expected) {
		t.Errorf("order = %v, expected %v", order, expected)
	}
}

func TestRunParallelReturnsTheRootsSkippedAfterCancel(t *testing.T) {
	session := &Session{Project: &checkout.Project{Log: io.Discard}, Parallel: 1}
	session.Home.CacheDir = t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	skipped := session.RunParallel(ctx, "planning", []string{"a", "b", "c"}, func(int) { cancel() })
	cancel()
	if expected := []int{1, 2}; !slices.Equal(skipped, expected) {
		t.Errorf("skipped = %v, expected %v", skipped, expected)
	}
}
