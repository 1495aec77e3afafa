package preview

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// RenderFiles returns a report of the JSON plans in files, which were made outside Sluice. Relative paths are resolved
// against dir. It needs no project.
func RenderFiles(dir string, files []string, forgeKind forge.Kind, detail spec.Detail) (*result.Run, error) {
	plans, errs := make([]*changeset.Plan, len(files)), make([]error, len(files))
	for i, file := range files {
		plans[i], errs[i] = readPlanFile(dir, file)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, usage.Error{Err: err}
	}
	// Run the garbage collector now, because the raw text of the files is most of the heap and is no longer needed.
	// Otherwise the heap would double before the next automatic collection.
	runtime.GC()
	masks := new(redact.Masks)
	masks.Add(environ.ListSecrets(os.Environ())...)
	for _, plan := range plans {
		masks.Add(plan.ListSecrets()...)
	}
	planReport := result.Report{Op: "plan", Forge: forgeKind, Detail: detail}
	for i, name := range deriveRootNames(files) {
		planReport.Roots = append(planReport.Roots, report.ConvertPlan(name, plans[i], masks))
	}
	return report.Summarize(spec.Plan, planReport), nil
}

func readPlanFile(dir, file string) (*changeset.Plan, error) {
	fullPath := file
	if !filepath.IsAbs(file) {
		fullPath = filepath.Join(dir, file)
	}
	reader, err := os.Open(fullPath)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	plan, err := changeset.Read(reader)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return plan, nil
}

// deriveRootNames returns a root name for each plan in files: its path without ".json". If there are several files and
// all have the same base name, it uses their directories instead.
func deriveRootNames(files []string) []string {
	hasOtherBaseName := func(file string) bool { return filepath.Base(file) != filepath.Base(files[0]) }
	usesDirectories := len(files) > 1 && !slices.ContainsFunc(files, hasOtherBaseName)
	names := make([]string, len(files))
	for i, file := range files {
		name := strings.TrimSuffix(filepath.Clean(file), ".json")
		if usesDirectories {
			name = filepath.Dir(file)
		}
		names[i] = filepath.ToSlash(name)
	}
	return names
}
