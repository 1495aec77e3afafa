// Command release builds Sluice's release archives. Run it from the repository's root directory, with "make release".
//
// The build is reproducible: the same sources, flags and Go version produce the same bytes, on any machine and in any
// directory.
package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
)

const allTargets = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64"

func main() {
	var config release
	flag.StringVar(&config.version, "version", "", "the version, such as v1.2.3")
	flag.StringVar(&config.baseURL, "url", "", "the URL of the directory that will serve the release's files")
	flag.StringVar(&config.outputDir, "dir", "dist", "the output directory")
	flag.IntVar(&config.maxBinarySize, "max-size", 45_000_000, "the maximum size of a binary, in bytes")
	targets := flag.String("targets", allTargets, "the platforms, as OS/ARCH separated by spaces")
	flag.Parse()
	for name := range strings.FieldsSeq(*targets) {
		config.targets = append(config.targets, target(name))
	}
	if err := config.createRelease(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}
