package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const mainPackage = "./cmd/sluice"

var (
	// completionFiles maps a shell to the file name of its completion script.
	completionFiles = map[string]string{
		"bash": "sluice.bash", "zsh": "_sluice", "fish": "sluice.fish", "powershell": "sluice.ps1",
	}
	licenseFilePattern = regexp.MustCompile(`(?i)^(licen[sc]e|copying|notice)`)
)

// target is a platform, as OS/ARCH.
type target string

// runGo runs the go tool with subcommand and args for the platform t, and returns its standard output. It overrides
// every local setting that would change the bytes of a binary.
func (t target) runGo(subcommand string, args ...string) ([]byte, error) {
	goos, goarch, _ := strings.Cut(string(t), "/")
	commonArgs := []string{subcommand, "-trimpath", "-buildvcs=false", "-tags=grpcnotrace"}
	cmd := exec.Command("go", slices.Concat(commonArgs, args)...)
	// Each variable is set to its default value explicitly, because an empty variable falls back to the value from "go
	// env -w". GOEXPERIMENT stays empty, because it has no value that means the default.
	cmd.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GOFIPS140=off", "GOEXPERIMENT=")
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf(`"go %s" failed for the platform %s: %w`, subcommand, t, err)
	}
	return output, nil
}

// buildBinary returns the stripped binary for platform. linkerVariables are NAME=VALUE arguments of the linker's -X.
func (r release) buildBinary(platform target, linkerVariables []string) ([]byte, error) {
	tempDir, err := os.MkdirTemp("", "sluice-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	fmt.Fprintln(os.Stderr, "release: building for", platform)
	path := filepath.Join(tempDir, "sluice")
	linkerFlags := "-s -w -buildid= -X " + strings.Join(linkerVariables, " -X ")
	if _, err := platform.runGo("build", "-ldflags="+linkerFlags, "-o", path, mainPackage); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "release: the binary's size is %.1f MB\n", float64(len(binary))/1e6)
	if len(binary) > r.maxBinarySize {
		return nil, fmt.Errorf("the binary for %s has %d bytes, over the limit of %d bytes; remove a dependency",
			platform, len(binary), r.maxBinarySize)
	}
	return binary, nil
}

// loadCommonMembers returns the files that are the same in every archive: the license and the completion scripts.
func loadCommonMembers() ([]archiveMember, error) {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return nil, err
	}
	members := []archiveMember{{"LICENSE", 0o644, license}}
	host := target(runtime.GOOS + "/" + runtime.GOARCH)
	for shell, name := range completionFiles {
		script, err := host.runGo("run", mainPackage, "completion", shell)
		if err != nil {
			return nil, err
		}
		members = append(members, archiveMember{"completions/" + name, 0o644, script})
	}
	return members, nil
}

// collectLicenseNotices returns the concatenated license files of the modules in the binary for t. Those licenses
// require that their text is distributed with the binary.
func (t target) collectLicenseNotices() ([]byte, error) {
	const moduleFormat = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}{{end}}{{end}}`
	output, err := t.runGo("list", "-deps", "-f", moduleFormat, mainPackage)
	if err != nil {
		return nil, err
	}
	var notices []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(output)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), "|")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !licenseFilePattern.MatchString(entry.Name()) {
				continue
			}
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			notices = fmt.Appendf(notices, "==== %s: %s\n\n%s\n", module, entry.Name(), content)
		}
	}
	return notices, nil
}
