// This program prints the pipeline that "sluice generate" writes for the
// sluice.yml in this directory. It requires only Go, and the pipeline does not use it.
//
//	go run ./examples/plan-on-pr [github|gitlab|forgejo]
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/spec"
)

//go:embed sluice.yml
var configFile []byte

func main() {
	log.SetFlags(0)
	flag.Parse()
	config, err := spec.Parse(spec.FileName, configFile)
	if err != nil {
		log.Fatal(err)
	}
	output, err := generate.Generate(config, generate.Options{Forge: forge.Kind(flag.Arg(0))})
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range output.Files {
		fmt.Printf("==> %s\n%s", file.Path, file.Content)
	}
}
