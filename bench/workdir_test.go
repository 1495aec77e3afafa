package bench

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/runner/workdir"
)

// writeLargeCheckout writes rootCount roots beside 20,000 source files and 1 GB of assets, and returns their
// directories.
func writeLargeCheckout(b *testing.B, checkoutDir string, rootCount int) (rootDirs []string) {
	writeFile := func(name string, size int) {
		path := filepath.Join(checkoutDir, name)
		requireNoError(b, os.MkdirAll(filepath.Dir(path), 0o755))
		requireNoError(b, os.WriteFile(path, bytes.Repeat([]byte("x"), size), 0o644))
	}
	for i := range rootCount {
		rootDirs = append(rootDirs, fmt.Sprintf("stacks/%05d", i))
		for _, name := range []string{"main.tf", "variables.tf", "outputs.tf", ".terraform.lock.hcl"} {
			writeFile(rootDirs[i]+"/"+name, 2<<10)
		}
	}
	for i := range 20_000 {
		writeFile(fmt.Sprintf("services/%03d/%03d.go", i/100, i%100), 4<<10)
	}
	for i := range 20 {
		writeFile(fmt.Sprintf("assets/%02d.bin", i), 50<<20)
		writeFile(fmt.Sprintf("modules/%02d/main.tf", i), 8<<10)
	}
	return rootDirs
}

func countPrivateBytes(b *testing.B, directory *workdir.Directory) (total int64) {
	requireNoError(b, filepath.WalkDir(directory.TopPath(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || directory.IsShared(directory.ToOriginalPath(path)) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

// BenchmarkWorkingDirectories creates and removes the directories of 200 of the roots. Each reads a module and a
// 50 MB asset.
func BenchmarkWorkingDirectories(b *testing.B) {
	const sampleSize = 200
	for _, rootCount := range []int{1_000, 10_000} {
		checkoutDir := b.TempDir()
		rootDirs := writeLargeCheckout(b, checkoutDir, rootCount)
		for _, runsPrograms := range []bool{false, true} {
			if runsPrograms && rootCount > 1_000 {
				continue // It takes minutes, and docs/performance.md explains why.
			}
			b.Run(fmt.Sprintf("roots=%d/programs=%t", rootCount, runsPrograms), func(b *testing.B) {
				for b.Loop() {
					start := time.Now()
					pool, err := workdir.Open(b.TempDir(), func(message string) { b.Log(message) })
					requireNoError(b, err)
					checkout, err := pool.NewCheckout(checkoutDir, rootDirs, rootCount)
					requireNoError(b, err)
					checkout.StartWatch()
					var directory *workdir.Directory
					for i, rootDir := range rootDirs[:sampleSize] {
						directory, err = checkout.Create(workdir.Request{
							Name: rootDir, Dir: rootDir, RunsPrograms: runsPrograms,
							Inputs: []string{fmt.Sprintf("modules/%02d", i%20), fmt.Sprintf("assets/%02d.bin", i%20)},
						})
						requireNoError(b, err)
					}
					if changes := checkout.StopWatch(); len(changes) > 0 {
						b.Fatalf("the checkout changed: %v", changes)
					}
					b.ReportMetric(float64(countPrivateBytes(b, directory))/1024, "KiB/root")
					requireNoError(b, pool.Close())
					b.ReportMetric(time.Since(start).Seconds()*1000/sampleSize, "ms/root")
				}
			})
		}
	}
}
