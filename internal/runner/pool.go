package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/ops/result"
)

// heartbeatInterval is how often a run logs what it is working on, since the engine's output is buffered.
const heartbeatInterval = 30 * time.Second

// RunTasks calls work for each task on the worker pool. activity is a verb for the log, such as "planning".
// A task that has not started when ctx is cancelled is reported as cancelled.
func (s *Session) RunTasks(ctx context.Context, activity string, tasks []*Task, work func(context.Context, *Task)) {
	names := make([]string, len(tasks))
	for i, task := range tasks {
		names[i] = task.Root.Name
	}
	skipped := s.RunParallel(ctx, activity, names, func(index int) { work(ctx, tasks[index]) })
	for _, index := range skipped {
		tasks[index].SetStatus(result.RootCancelled,
			fmt.Sprintf("The run was cancelled before %s this root.", activity))
	}
}

// RunParallel calls work with each index of rootNames on the worker pool, and returns the indexes that it skipped
// because ctx was cancelled. It starts the roots that took longest in the previous run first, so that a slow root does
// not delay the end of the run. activity is a verb for the log, such as "planning".
func (s *Session) RunParallel(ctx context.Context, activity string, rootNames []string, work func(index int)) []int {
	if len(rootNames) == 0 {
		return nil
	}
	durationsFile := filepath.Join(s.Home.CacheDir, "durations", activity+".json")
	durations := readDurations(durationsFile)

	var mu sync.Mutex // Guards startTimes, durations and skipped.
	var skipped []int
	startTimes := map[string]time.Time{}
	stopHeartbeat := startTicker(heartbeatInterval, func() {
		mu.Lock()
		defer mu.Unlock()
		s.Logf("still %s %s", activity, formatElapsedTimes(startTimes))
	})
	defer stopHeartbeat()

	var pool errgroup.Group
	pool.SetLimit(cmp.Or(s.Parallel, engine.GetDefaultParallelism()))
	for position, index := range durations.sortLongestFirst(rootNames) {
		pool.Go(func() error {
			name := rootNames[index]
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() != nil {
				skipped = append(skipped, index)
				return nil
			}
			s.Logf("%s %s (%d of %d)", activity, name, position+1, len(rootNames))
			start := time.Now()
			startTimes[name] = start
			mu.Unlock()
			work(index)
			mu.Lock()
			durations[name] = time.Since(start)
			delete(startTimes, name)
			return nil
		})
	}
	_ = pool.Wait() // No worker returns an error.
	durations.writeFile(durationsFile)
	return skipped
}

func formatElapsedTimes(startTimes map[string]time.Time) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(startTimes)) {
		entries = append(entries, fmt.Sprintf("%s (%s)", name, time.Since(startTimes[name]).Round(time.Second)))
	}
	return strings.Join(entries, ", ")
}

// startTicker calls onTick every interval until stop is called. stop waits for a call that is in progress.
func startTicker(interval time.Duration, onTick func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				onTick()
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// durationsByRoot holds how long each root took last time. It only orders the work, so I/O errors are ignored.
type durationsByRoot map[string]time.Duration

// readDurations returns the durations stored in file, or an empty map if the file is missing or invalid.
func readDurations(file string) durationsByRoot {
	var durations durationsByRoot
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &durations) != nil || durations == nil {
		return durationsByRoot{}
	}
	return durations
}

// sortLongestFirst returns the indexes of rootNames, sorted by descending duration. A root without a recorded duration
// may be the slowest, so it comes first.
func (d durationsByRoot) sortLongestFirst(rootNames []string) []int {
	indexes := make([]int, len(rootNames))
	for i := range indexes {
		indexes[i] = i
	}
	getDuration := func(index int) time.Duration { return cmp.Or(d[rootNames[index]], math.MaxInt64) }
	slices.SortStableFunc(indexes, func(a, b int) int { return cmp.Compare(getDuration(b), getDuration(a)) })
	return indexes
}

func (d durationsByRoot) writeFile(file string) {
	if data, err := json.Marshal(d); err == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, data, 0o600)
	}
}
