package generate

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/engine/install"
	"github.com/sluice-ci/sluice/ops/spec"
)

// pinnablePrograms lists, by executable name, the programs whose version the starter file can pin.
var pinnablePrograms = map[string]struct {
	// versionManagerName is the program's name in tfenv, tenv and asdf.
	versionManagerName string
	// defaultVersion is a tested version. It is used if the repository pins none and the program is not on PATH.
	defaultVersion string
}{
	string(spec.Tofu):       {"opentofu", "1.11.5"},
	string(spec.Terraform):  {"terraform", "1.15.5"},
	string(spec.Choudoufu):  {"choudoufu", "0.22.0"},
	string(spec.Terragrunt): {"terragrunt", "1.0.6"},
}

// detectPrograms returns a StarterOptions with the engine, the engine version and the Terragrunt version that the files
// under dir use. A non-empty binary overrides the detected engine.
func detectPrograms(ctx context.Context, dir string, binary spec.Binary) StarterOptions {
	files := os.DirFS(dir)
	isUsed := findUsedPrograms(files)
	options := StarterOptions{Binary: cmp.Or(binary, chooseBinary(isUsed))}
	options.Version = detectVersion(ctx, files, string(options.Binary))
	if isUsed[string(spec.Terragrunt)] {
		options.Terragrunt = detectVersion(ctx, files, string(spec.Terragrunt))
	}
	return options
}

// chooseBinary returns the engine for a repository that uses the set of programs isUsed. It prefers choudoufu, then
// tofu, then terraform. If the set has no engine, the result is tofu, unless only terraform is on PATH.
func chooseBinary(isUsed map[string]bool) spec.Binary {
	switch {
	case isUsed[string(spec.Choudoufu)]: // Prefer choudoufu, because it can also run ordinary OpenTofu roots.
		return spec.Choudoufu
	case isUsed[string(spec.Tofu)]:
		return spec.Tofu
	case isUsed[string(spec.Terraform)], !isOnPath(spec.Tofu) && isOnPath(spec.Terraform):
		return spec.Terraform
	}
	return spec.Tofu
}

func isOnPath(binary spec.Binary) bool {
	_, err := exec.LookPath(string(binary))
	return err == nil
}

// findUsedPrograms returns the set of programs that the repository in files uses. A program counts as used if its
// version is pinned, or if a file is specific to it. Hidden directories and node_modules are skipped.
func findUsedPrograms(files fs.FS) map[string]bool {
	isUsed := map[string]bool{}
	for program := range pinnablePrograms {
		isUsed[program] = readPinnedVersion(files, program) != ""
	}
	_ = fs.WalkDir(files, ".", func(filePath string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fs.SkipDir // Detection ignores unreadable directories.
		case !entry.IsDir():
			isUsed[identifyProgram(files, filePath)] = true
		case filePath != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		}
		return nil
	})
	return isUsed
}

// identifyProgram returns the program that the file at filePath is specific to, or "".
func identifyProgram(files fs.FS, filePath string) string {
	switch name := path.Base(filePath); {
	case name == choudoufu.SidecarFileName, hasLiveBlock(files, filePath):
		return string(spec.Choudoufu)
	case name == ".opentofu-version", strings.HasSuffix(name, ".tofu"), strings.HasSuffix(name, ".tofu.json"):
		return string(spec.Tofu)
	case name == ".terraform-version":
		return string(spec.Terraform)
	case name == "terragrunt.hcl":
		return string(spec.Terragrunt)
	case name == ".terraform.lock.hcl":
		// The comment in the first line of a lock file names the command that wrote it.
		content, _ := fs.ReadFile(files, filePath)
		for _, binary := range spec.Tofu.Values() {
			if bytes.Contains(content, []byte(`"`+binary+` init"`)) {
				return binary
			}
		}
	}
	return ""
}

// hasLiveBlock reports whether filePath is a configuration file that has choudoufu's live block.
func hasLiveBlock(files fs.FS, filePath string) bool {
	if extension := path.Ext(strings.TrimSuffix(filePath, ".json")); extension != ".tf" && extension != ".tofu" {
		return false
	}
	readFile := func(name string) []byte {
		content, _ := fs.ReadFile(files, name)
		return content
	}
	return choudoufu.ReadConfig([]string{filePath}, "", readFile) != nil
}

// detectVersion returns the version of program to write to sluice.yml. In order of preference, that is the version that
// a version manager's file in files pins, the version on PATH, or a default version. The pinned version is preferred
// because a newer engine may write a state that the team's engine cannot read.
func detectVersion(ctx context.Context, files fs.FS, program string) string {
	if version := readPinnedVersion(files, program); version != "" {
		return version
	}
	return cmp.Or(install.GetProgramVersion(ctx, program), pinnablePrograms[program].defaultVersion)
}

// readPinnedVersion returns the exact version of program in the version file of tfenv, tenv or asdf, or "".
func readPinnedVersion(files fs.FS, program string) string {
	name := pinnablePrograms[program].versionManagerName
	readWords := func(filePath string) []string {
		text, _ := readTextFile(files, filePath) // An unreadable file pins no version.
		return strings.Fields(text)
	}
	if words := readWords("." + name + "-version"); len(words) > 0 {
		return install.ParseExactVersion(words[0])
	}
	words := readWords(".tool-versions")
	if index := slices.Index(words, name); index >= 0 && index+1 < len(words) {
		return install.ParseExactVersion(words[index+1])
	}
	return ""
}
