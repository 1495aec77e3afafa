package ops_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The Op here only runs scripts, and so needs no engine. A plan or an apply is run in the same way.
func ExampleProject_Run() {
	dir, remove := createExampleCheckout()
	defer remove()

	build := spec.RunStep("build", "echo 1.4.0", nil)
	name := spec.RunStep("name", `echo "app-$VERSION"`, map[string]spec.Ref{"VERSION": build.Output(spec.StdoutOutput)})
	s := &spec.Spec{Ops: map[string]spec.Op{"package": {
		Kind:     spec.Steps,
		Phases:   []spec.Phase{spec.NewPhase("Build", build, name)},
		Outcomes: map[string]spec.Ref{"artifact": name.Output(spec.StdoutOutput)},
	}}}

	// With os.Getenv, this would find the CI job around the program.
	job, err := action.Detect(func(string) string { return "" }, io.Discard)
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	project, err := ops.Open(ctx, dir, ops.Options{Spec: s, Job: job, Forge: job.Forge, Event: job.Event})
	if err != nil {
		panic(err)
	}
	defer project.Close()
	result, err := project.Run(ctx, "package", ops.RunOptions{})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Status, result.Outcomes["artifact"])
	// Output: ok app-1.4.0
}

// createExampleCheckout creates a repository with one commit, and keeps Sluice's own files beside it.
func createExampleCheckout() (dir string, remove func()) {
	top, err := os.MkdirTemp("", "sluice-example-")
	if err != nil {
		panic(err)
	}
	const script = "git init work; " +
		"git -C work -c user.name=author -c user.email=author@example.invalid commit --allow-empty -m Start"
	git := exec.Command("sh", "-ec", script)
	git.Dir, git.Env = top, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + top}
	if output, err := git.CombinedOutput(); err != nil {
		panic(string(output))
	}
	os.Setenv("SLUICE_HOME", filepath.Join(top, "home"))
	return filepath.Join(top, "work"), func() {
		os.Unsetenv("SLUICE_HOME")
		os.RemoveAll(top)
	}
}
