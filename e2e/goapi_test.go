package e2e

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const modulePath = "github.com/sluice-ci/sluice"

const importingProgram = `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	config := &spec.Spec{Forge: forge.GitHub, Ops: map[string]spec.Op{"plan": {Kind: spec.Plan}}}
	fmt.Println(must(generate.Generate(config, generate.Options{})).Files[0].Path)

	job := must(action.Detect(os.Getenv, os.Stderr))
	project := must(ops.Open(context.Background(), ".", ops.Options{Spec: config, Job: job}))
	defer project.Close()
	result := must(project.Run(context.Background(), "plan", ops.RunOptions{}))
	fmt.Println(result.Status, result.Roots[0].Changes.Create)
}
`

func TestAnotherModuleGeneratesAndRuns(t *testing.T) {
	runWithoutForge(t, func(t *scenario) {
		projectDir, err := filepath.Abs("..")
		t.requireNoError(err)
		// The module has the project's own requirements, so nothing is downloaded.
		goMod := strings.Replace(t.readFile("../go.mod"), modulePath, "example.com/other", 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", modulePath, projectDir)
		moduleFiles := files{"go.mod": goMod, "go.sum": t.readFile("../go.sum"), "main.go": importingProgram}
		dir := testenv.NewCheckout(t.T, mergeFiles(t.newRoot("app", "first"), moduleFiles)).Dir
		testenv.RunTool(t.T, dir, os.Environ(), "go", "build", "-o", "other")
		output := testenv.RunTool(t.T, dir, testenv.NewEngineEnv(t.T), "env", "./other")
		t.requireContains(output, ".github/workflows/plan.yml\nok 1")
	})
}

// importPublicPackages returns the type information of the packages that another module can import.
func importPublicPackages(t *testing.T) []*types.Package {
	listing := testenv.RunTool(t, "..", os.Environ(), "go",
		"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		"./action/...", "./forge/...", "./generate/...", "./ops/...")
	exportFiles := map[string]string{}
	for line := range strings.Lines(listing) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
	var packages []*types.Package
	for path := range exportFiles {
		if !strings.HasPrefix(path, modulePath+"/") || isInternal(path) {
			continue
		}
		imported, err := loader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, imported)
	}
	return packages
}

func TestAnotherModuleCanNameEveryType(t *testing.T) {
	t.Parallel()
	reachable := reachableTypes{}
	hasPublicName := map[types.Type]bool{}
	for _, publicPackage := range importPublicPackages(t) {
		for _, name := range publicPackage.Scope().Names() {
			object := publicPackage.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			if _, isType := object.(*types.TypeName); isType {
				hasPublicName[types.Unalias(object.Type())] = true
			}
			reachable.addType(object.Type(), publicPackage.Name()+"."+name)
		}
	}
	if len(reachable) < 50 {
		t.Fatalf("only %d types were found", len(reachable))
	}
	for name, declaration := range reachable {
		if (!name.Exported() || isInternal(name.Pkg().Path())) && !hasPublicName[name.Type()] {
			t.Errorf("%s uses %s, which no other module can name; give it an exported alias", declaration, name.Type())
		}
	}
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// reachableTypes maps each of the project's named types in the public API to one exported declaration that uses it.
type reachableTypes map[*types.TypeName]string

// addType adds goType, which declaration uses, and the types of its exported members.
func (r reachableTypes) addType(goType types.Type, declaration string) {
	addMember := func(member types.Object) {
		if member.Exported() {
			r.addType(member.Type(), declaration+"."+member.Name())
		}
	}
	switch goType := types.Unalias(goType).(type) {
	case *types.Named:
		for argument := range goType.TypeArgs().Types() {
			r.addType(argument, declaration)
		}
		name := goType.Obj()
		if name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), modulePath) || r[name] != "" {
			return
		}
		r[name] = declaration
		r.addType(goType.Underlying(), declaration)
		for method := range goType.Methods() {
			addMember(method)
		}
	case *types.Struct:
		for field := range goType.Fields() {
			addMember(field)
		}
	case *types.Interface:
		for method := range goType.Methods() {
			addMember(method)
		}
	case *types.Signature:
		r.addType(goType.Params(), declaration)
		r.addType(goType.Results(), declaration)
	case *types.Tuple:
		for variable := range goType.Variables() {
			r.addType(variable.Type(), declaration)
		}
	case *types.Map:
		r.addType(goType.Key(), declaration)
		r.addType(goType.Elem(), declaration)
	case interface{ Elem() types.Type }:
		r.addType(goType.Elem(), declaration)
	}
}
