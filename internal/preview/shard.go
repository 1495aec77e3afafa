package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
)

// Shard is one job's part of a preview. The zero Shard covers all roots.
type Shard struct {
	// Index counts from 1 to Count.
	Index, Count int
	// Dir receives the shard's redacted report, for [JoinShards]. Without it the result is only returned.
	Dir string
}

// hasRoot reports whether s plans the selected root at rootIndex. Roots are assigned to shards round-robin.
func (s Shard) hasRoot(rootIndex int) bool { return s.Count == 0 || rootIndex%s.Count == s.Index-1 }

func (s Shard) getFilePath() string {
	return filepath.Join(s.Dir, fmt.Sprintf("part-%d.json", s.Index))
}

// Publish writes the report of run to s.Dir, if that is set.
func (s Shard) Publish(_ context.Context, run *result.Run) error {
	if s.Dir == "" {
		return nil
	}
	data, err := json.Marshal(run.Report)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(s.getFilePath(), data, 0o644)
}

// readRoots returns the roots in the shard's report file. It returns an error unless that report has the same Op and
// commit as expected.
func (s Shard) readRoots(expected result.Report) ([]result.Root, error) {
	data, err := os.ReadFile(s.getFilePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the shard's result file does not exist; rerun that shard's job")
	}
	if err != nil {
		return nil, err
	}
	var part result.Report
	if err := json.Unmarshal(data, &part); err != nil {
		return nil, err
	}
	if part.Op != expected.Op || part.Commit != expected.Commit {
		return nil, errors.New("the shard's result file is from another Op or commit; rerun that shard's job")
	}
	return part.Roots, nil
}

// JoinShards combines the reports that the Op's shards wrote to dir into one result. A root that is in none of the
// reports is shown as failed. If a shard's report is missing, it returns both a failed result and an error.
func JoinShards(ctx context.Context, session *runner.Session, dir string, options Options) (*result.Run, error) {
	p, err := loadPreview(ctx, session, options)
	if err != nil {
		return nil, err
	}
	joined, shardCount := session.BuildReport(), session.Op.Shards
	entriesByName := map[string]result.Root{}
	var shardErrs []error
	for index := 1; index <= shardCount; index++ {
		entries, err := Shard{Index: index, Dir: dir}.readRoots(joined)
		if err != nil {
			shardErrs = append(shardErrs, fmt.Errorf("shard %d of %d is missing: %w", index, shardCount, err))
			joined.Notes = append(joined.Notes,
				fmt.Sprintf("Shard %d of %d is missing. Check the log of its job, and rerun the job.",
					index, shardCount))
		}
		for _, entry := range entries {
			entriesByName[entry.Name] = entry
		}
	}
	for _, selected := range p.listDirectRoots() {
		root := selected.Root
		entry, isReported := entriesByName[root.Name]
		if !isReported {
			entry = report.NewFailure(root.Name, "No shard reported on this root. Rerun its shard's job.")
			entry.Wave, entry.DependsOn, entry.Reasons = root.Wave, root.DependsOn, selected.Reasons
		}
		joined.Roots = append(joined.Roots, entry)
	}
	outcome, err := p.completeReport(ctx, joined)
	if outcome == nil {
		return nil, err
	}
	if failure, hasHookFailure := entriesByName[report.HooksName]; hasHookFailure {
		report.AddFailure(outcome, failure)
	}
	if len(shardErrs) > 0 {
		outcome.Status = result.Failed
	}
	return outcome, errors.Join(err, errors.Join(shardErrs...))
}
