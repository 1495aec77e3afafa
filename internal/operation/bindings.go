package operation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// bindings maps the name of each input of a saved plan to that input's digest or version. Each entry is called a
// binding, and must be unchanged when the plan is applied. The keys are stored in run directories, and are shown to the
// user when a value differs.
type bindings map[string]string

// The keys of the bindings whose values are known only after the engine has started.
const (
	versionBinding   = "the engine's version"
	providersBinding = "the providers' versions"
	backendBinding   = "the state's location"
	modulesBinding   = "the downloaded modules"
)

const archiveBinding = "the saved working directory"

// fileBindings has the binding of each file in a run directory that an apply depends on.
var fileBindings = map[string]string{
	savedplan.PlanFile:    "the saved plan",
	savedplan.InputsFile:  "the saved plan's inputs",
	savedplan.SummaryFile: "the summary",
}

// computeSourceBindings returns the bindings of root that need no running engine: the digests of its input files and
// settings, of the TF_VAR_ and TF_CLI_ARGS environment variables, and of the executables.
func computeSourceBindings(ctx context.Context, project *checkout.Project, root *roots.Root) (bindings, error) {
	bound := bindings(root.ComputeInputHashes())
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "TF_VAR_") || strings.HasPrefix(name, "TF_CLI_ARGS") {
			bound["the variable "+name] = textutil.FormatSHA256([]byte(value))
		}
	}
	enginePath, err := runner.InstallEngine(ctx, project)
	if err != nil {
		return nil, err
	}
	executables := map[string]string{string(project.Spec.GetBinary()): enginePath}
	if root.IsTerragruntUnit {
		if executables[string(spec.Terragrunt)], err = runner.InstallTool(ctx, project, spec.Terragrunt); err != nil {
			return nil, err
		}
	}
	for name, file := range executables {
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		bound["the executable of "+name] = file + " " + textutil.FormatSHA256(content)
	}
	return bound, nil
}

// addFiles adds the digest of each file in fileBindings to b. contents holds the files' bytes, by file name.
func (b bindings) addFiles(contents map[string][]byte) {
	for file, binding := range fileBindings {
		b[binding] = textutil.FormatSHA256(contents[file])
	}
}

// addEngine initializes the root of task if necessary, and adds the engine version, the providers, the modules and the
// state location to b.
func (b bindings) addEngine(ctx context.Context, session *runner.Session, task *runner.Task) error {
	engineRoot, err := task.Init(ctx)
	if err != nil {
		return err
	}
	b[versionBinding] = session.GetEngineVersion()
	b[providersBinding] = fmt.Sprint(engineRoot.Providers)
	b[modulesBinding] = engineRoot.ModulesDigest
	b[backendBinding] = task.GetLocation()
	return nil
}

// checkEqual returns nil if b equals recorded, and otherwise a refusal that names the bindings which differ.
func (b bindings) checkEqual(recorded bindings) error {
	names := textutil.SortUnique(slices.AppendSeq(slices.Collect(maps.Keys(b)), maps.Keys(recorded)))
	changed := slices.DeleteFunc(names, func(name string) bool { return b[name] == recorded[name] })
	if len(changed) == 0 {
		return nil
	}
	return newChangedRefusal(changed...)
}

func newChangedRefusal(names ...string) error {
	return newRefusal("Nothing was applied, because this has changed since the plan: %s. Plan again.",
		textutil.JoinNames(names))
}

// verifiedPlan is a saved plan whose inputs were checked to be unchanged, except for the inputs that can be checked
// only with a running engine.
type verifiedPlan struct {
	saved    *savedplan.Run
	root     *roots.Root
	bindings bindings
	// contents has the exact bytes that were verified, by file name.
	contents map[string][]byte
}

// verifySavedPlan loads the session's work tree, and returns a refusal if an input of saved has changed since the plan.
// It skips the inputs that need a running engine, which [verifiedPlan.restoreTask] checks later.
func verifySavedPlan(
	ctx context.Context, session *runner.Session, saved *savedplan.Run,
) (plan verifiedPlan, err error) {
	if !saved.IsRecordIntact() {
		return plan, newChangedRefusal("the run's record")
	}
	if session.WorkTree.Snapshot, err = session.Project.LoadWorkTree(ctx); err != nil {
		return plan, err
	}
	plan = verifiedPlan{
		saved: saved, root: session.WorkTree.Snapshot.GetRoot(saved.Root), contents: map[string][]byte{},
	}
	if plan.root == nil || plan.root.State != saved.State {
		return plan, newRefusal(
			"Nothing was applied, because the root was removed or its state location has changed. Plan again.")
	}
	if plan.bindings, err = computeSourceBindings(ctx, session.Project, plan.root); err != nil {
		return plan, err
	}
	if err := plan.bindSavedFiles(); err != nil {
		return plan, newRefusal("Nothing was applied: %v.", err)
	}
	for _, name := range []string{versionBinding, providersBinding, backendBinding, modulesBinding} {
		plan.bindings[name] = saved.Bindings[name]
	}
	return plan, plan.bindings.checkEqual(saved.Bindings)
}

// bindSavedFiles reads the run directory's files into p.contents, and adds their digests to p.bindings. It also checks
// the files that the plan wrote outside its working directory. For each one that has changed, it adds an extra entry to
// p.bindings, so that the comparison with the saved bindings fails.
func (p verifiedPlan) bindSavedFiles() (err error) {
	for file := range fileBindings {
		if p.contents[file], err = p.saved.ReadFile(file); err != nil {
			return err
		}
	}
	p.bindings.addFiles(p.contents)
	for _, file := range p.saved.ExternalFiles {
		if !file.IsUnchanged() {
			p.bindings["the file "+file.Path] = "changed"
		}
	}
	return p.readArchive(func(archive io.Reader) (err error) {
		p.bindings[archiveBinding], err = savedplan.ComputeStreamDigest(archive)
		return err
	})
}

// readArchive calls read with the archive of the saved working directory. It does nothing for a plan that was made in
// the checkout, which has no archive.
func (p verifiedPlan) readArchive(read func(archive io.Reader) error) error {
	if p.saved.WorkingDirectory == "" {
		return nil
	}
	file, err := p.saved.OpenFile(savedplan.FilesArchive)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}

// restoreTask starts the engine, restores the saved working directory and initializes the root. It returns the root's
// task and the saved plan. It refuses if the engine's version, the providers, the modules or the backend differ from
// the values that were recorded with the plan.
func (p verifiedPlan) restoreTask(ctx context.Context, session *runner.Session) (*runner.Task, *engine.Plan, error) {
	if err := session.StartEngine(ctx); err != nil {
		return nil, nil, err
	}
	p.bindings[versionBinding] = session.GetEngineVersion()
	if err := p.bindings.checkEqual(p.saved.Bindings); err != nil {
		return nil, nil, err
	}
	task := session.WorkTree.GetTask(p.root)
	if err := p.restoreFiles(task); err != nil {
		return nil, nil, err
	}
	if err := p.bindings.addEngine(ctx, session, task); err != nil {
		return nil, nil, err
	}
	if err := p.bindings.checkEqual(p.saved.Bindings); err != nil {
		return nil, nil, err
	}
	if err := p.readArchive(task.RestoreCaches); err != nil {
		return nil, nil, err
	}
	exported := engine.SavedPlan{File: p.contents[savedplan.PlanFile]}
	if err := json.Unmarshal(p.contents[savedplan.InputsFile], &exported); err != nil {
		return nil, nil, err
	}
	engineRoot, err := task.Init(ctx)
	if err != nil {
		return nil, nil, err
	}
	enginePlan, err := engineRoot.RestorePlan(ctx, exported)
	return task, enginePlan, err
}

// restoreFiles recreates the working directory of task from the saved archive. It returns a refusal if a file has
// changed since the plan, or if another run is using the directory.
func (p verifiedPlan) restoreFiles(task *runner.Task) error {
	err := p.readArchive(func(archive io.Reader) error { return task.RestoreFiles(p.saved.WorkingDirectory, archive) })
	if changed, isChanged := errors.AsType[workdir.ChangedFileError](err); isChanged {
		return newChangedRefusal("the file " + changed.Path)
	}
	if errors.Is(err, workdir.ErrInUse) {
		return newRefusal("Another run on this machine is working on root %q. Apply the plan once that run has ended.",
			p.root.Name)
	}
	return err
}

// VerifySavedPlan returns nil if the inputs of saved are unchanged, and otherwise an error that explains why it cannot
// be applied. It starts no engine, so it does not check the bindings that need one.
func VerifySavedPlan(ctx context.Context, project *checkout.Project, saved *savedplan.Run) (err error) {
	session, _, err := newManualSession(ctx, project, saved.Root, saved.Intent)
	if err != nil {
		return err
	}
	defer session.Close(&err)
	_, err = verifySavedPlan(ctx, session, saved)
	return err
}
