package generate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestGolden(t *testing.T) {
	for name := range goldenCaseDirs {
		for _, forgeKind := range forges {
			t.Run(name+"/"+string(forgeKind), func(t *testing.T) {
				output, dir := generateGoldenCase(t, forgeKind, name), filepath.Join(goldenDir, name, string(forgeKind))
				files := map[string]string{"steps.txt": strings.Join(append(output.Steps, ""), "\n")}
				if len(output.Steps) == 0 {
					clear(files)
				}
				for _, file := range output.Files {
					files[filepath.Base(file.Path)] = string(file.Content)
				}
				if *update {
					must(0, os.RemoveAll(dir))(t)
					writeFiles(t, dir, files)
				}
				assertEqual(t, "files; rewrite them with -update", files, readFiles(t, dir))
				assertEqual(t, "warnings", output.Warnings, []string(nil))
			})
		}
	}
}

func TestByteOrderMarkAndCRLFDoNotChangeTheOutput(t *testing.T) {
	text := "\ufeff" + strings.ReplaceAll(readFiles(t, filepath.Join(goldenDir, "full"))[spec.FileName], "\n", "\r\n")
	expected := getFileContents(generateGoldenCase(t, forge.GitHub, "full"))
	assertEqual(t, "files", getFileContents(generateOutput(t, forge.GitHub, ".", text)), expected)
}
