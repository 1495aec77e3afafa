// Command sluice turns a Terraform or OpenTofu repository into a reviewed delivery pipeline.
package main

import (
	"context"
	"os"
	"runtime/debug"
)

// The release build sets these variables with the linker. jobURL and jobSHA256 are the fields of [generate.Release].
var version, jobURL, jobSHA256 string

func main() {
	application := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(int(application.execute(context.Background(), os.Args[1:])))
}

// getVersion returns the release version, the version that Go derived from the checkout's commit, or "dev".
func getVersion() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "dev"
}
