package engine

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// createCheckout writes files into a new repository directory, and returns the target of its root "app".
func (f *engineFixture) createCheckout(files map[string]string) Target {
	checkoutDir := filepath.Join(f.TempDir(), "checkout")
	for name, text := range files {
		f.writeFiles(map[string]string{filepath.Join(checkoutDir, name): text})
	}
	target := f.newTarget(filepath.Join(checkoutDir, "app"))
	target.RepositoryDirs = []string{checkoutDir}
	_, target.Terragrunt = files["app/terragrunt.hcl"]
	return target
}

func (f *engineFixture) initRoot(engine *Engine, target Target) *Root {
	f.Helper()
	root, err := engine.Init(f.Context(), target)
	f.requireNoError(err)
	return root
}

func formatGitSource(repositoryDir, subdirectory string) string {
	return "git::" + (&url.URL{Scheme: "file", Path: repositoryDir}).String() + "//" + subdirectory
}

func formatModuleCall(name, source string) string {
	return fmt.Sprintf("module %q { source = %q }\n", name, source)
}

func TestPackageHashCoversEveryFile(t *testing.T) {
	writeFile := func(name string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte("new"), 0o644) }
	}
	setMode := func(mode os.FileMode) func(string) error {
		return func(dir string) error { return os.Chmod(filepath.Join(dir, "run.sh"), mode) }
	}
	for name, test := range map[string]struct {
		change    func(dir string) error
		isCovered bool
	}{
		"content":        {writeFile("run.sh"), true},
		"hidden file":    {writeFile("sub/.env"), true},
		"executable bit": {setMode(0o755), true},
		"name": {func(dir string) error {
			return os.Rename(filepath.Join(dir, "run.sh"), filepath.Join(dir, "sub/run.sh"))
		}, true},
		"link target": {func(dir string) error {
			_ = os.Remove(filepath.Join(dir, "link"))
			return os.Symlink("sub", filepath.Join(dir, "link"))
		}, true},
		"umask":         {setMode(0o600), false},
		"git metadata":  {writeFile(".git/index"), false},
		"git submodule": {writeFile("sub/.git"), false},
	} {
		fixture := newFileFixture(t)
		hashNewPackage := func(change func(string) error) packageHash {
			fixture.dir = t.TempDir()
			fixture.writeFiles(map[string]string{"run.sh": "old", "sub/main.tf": "", ".git/index": fixture.dir})
			fixture.requireNoError(os.Symlink("run.sh", fixture.getPath("link")))
			fixture.requireNoError(change(fixture.dir))
			hash, err := packageLister{}.hashDirectory(fixture.dir)
			fixture.requireNoError(err)
			return hash
		}
		differs := hashNewPackage(test.change) != hashNewPackage(func(string) error { return nil })
		if differs != test.isCovered {
			t.Errorf("%s: the hash differs: %v, expected %v", name, differs, test.isCovered)
		}
	}
}

func TestModulesDigestFollowsEverySource(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		inner := testenv.NewCheckout(fixture, map[string]string{"m/main.tf": "", "m/run.sh": "old"})
		outer := testenv.NewCheckout(fixture, map[string]string{
			"m/main.tf": formatModuleCall("inner", formatGitSource(inner.Origin, "m")), "above.sh": "old",
		})
		fixture.writeFiles(map[string]string{
			"linked/main.tf": formatModuleCall("child", "./child"), "linked/child/main.tf": "", "linked/run.sh": "old",
			"outside/main.tf": "", "outside/run.sh": "old", "shared.sh": "old",
		})
		fixture.requireNoError(os.Symlink("../shared.sh", fixture.getPath("linked/shared.sh")))
		// Each checkout is as deep as the fixture's own directory.
		parentName, dirName := filepath.Base(filepath.Dir(fixture.dir)), filepath.Base(fixture.dir)
		outsideSource := "../../../" + parentName + "/" + dirName + "/outside"
		files := map[string]string{"app/main.tf": formatModuleCall("remote", formatGitSource(outer.Origin, "m")) +
			formatModuleCall("linked", fixture.getPath("linked")) + formatModuleCall("outside", outsideSource)}
		getDigest := func() string {
			return fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files)).ModulesDigest
		}

		first := fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files))
		fixture.writeFiles(map[string]string{first.getPackageDir("linked") + "/built.zip": "written by a plan"})
		digest := first.ModulesDigest
		assertEqual(fixture.T, getDigest(), digest)
		for name, change := range map[string]func(){
			"a file above the subdirectory": func() {
				outer.WriteFiles(map[string]string{"above.sh": "new"})
				outer.Commit("Change the script")
				outer.Push()
			},
			"a nested module": func() {
				inner.WriteFiles(map[string]string{"m/run.sh": "new"})
				inner.Commit("Change the script")
				inner.Push()
			},
			"a linked package":        func() { fixture.writeFiles(map[string]string{"linked/run.sh": "new"}) },
			"a link out of a package": func() { fixture.writeFiles(map[string]string{"shared.sh": "new"}) },
			"a module outside":        func() { fixture.writeFiles(map[string]string{"outside/run.sh": "new"}) },
		} {
			change()
			previous := digest
			digest = getDigest()
			if digest == previous {
				fixture.Errorf("the digest does not cover %s", name)
			}
		}
	})
}

func TestModulesDigestOfLocalModules(t *testing.T) {
	fixture := newFixture(t, spec.Tofu)
	getDigest := func(config, script string) string {
		files := map[string]string{"app/main.tf": config, "m/main.tf": "", "m/run.sh": script}
		return fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files)).ModulesDigest
	}
	assertEqual(t, getDigest(formatModuleCall("m", "../m"), "old"), "")
	const computed = "locals { name = \"m\" }\nmodule \"m\" { source = \"../${local.name}\" }"
	digest := getDigest(computed, "old")
	assertEqual(t, getDigest(computed, "old"), digest)
	assertEqual(t, getDigest(computed, "new") != digest, true)
}

// The engine copies a package that one root needs twice, and leaves out its hidden files.
func TestModulesDigestIsIndependentOfSharing(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		moduleFiles := map[string]string{"a/main.tf": "", "b/main.tf": "", "b/.run.sh": "hidden"}
		repository := testenv.NewCheckout(fixture, moduleFiles)
		callA := formatModuleCall("a", formatGitSource(repository.Origin, "a"))
		callB := formatModuleCall("b", formatGitSource(repository.Origin, "b"))
		both := map[string]string{"app/main.tf": callB + callA}
		single := map[string]string{"app/main.tf": callB}
		expectedSingle := fixture.initRoot(fixture.newEngine(), fixture.createCheckout(single)).ModulesDigest

		engine := fixture.newEngine()
		expectedBoth := fixture.initRoot(engine, fixture.createCheckout(both)).ModulesDigest
		fixture.requireNoError(os.RemoveAll(repository.Origin))
		assertEqual(fixture.T, fixture.initRoot(engine, fixture.createCheckout(both)).ModulesDigest, expectedBoth)
		root := fixture.initRoot(engine, fixture.createCheckout(single))
		assertEqual(fixture.T, root.ModulesDigest, expectedSingle)
		assertEqual(fixture.T, fixture.readFile(root.getPackageDir("b")+"/b/.run.sh"), "hidden")
	})
}

func TestModulesDigestCoversUnitSource(t *testing.T) {
	fixture := newFixture(t, spec.Tofu)
	fixture.options.TerragruntPath = testenv.RequireTool(t, "terragrunt")
	called := testenv.NewCheckout(fixture, map[string]string{"m/main.tf": "", "m/run.sh": "old"})
	source := testenv.NewCheckout(fixture, map[string]string{
		"m/main.tf": formatModuleCall("called", formatGitSource(called.Origin, "m")), "above.sh": "old",
	})
	files := map[string]string{"app/terragrunt.hcl": fmt.Sprintf(`
terraform {
  source = %q
  before_hook "build" {
    commands = ["init"]
    execute  = ["sh", "-c", "pwd >built.txt"]
  }
}
generate "run" {
  path              = "run.tf"
  if_exists         = "overwrite"
  disable_signature = true
  contents          = "# ${uuid()}"
}`, formatGitSource(source.Origin, "m"))}
	getDigest := func() string {
		return fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files)).ModulesDigest
	}

	target := fixture.createCheckout(files)
	digest := fixture.initRoot(fixture.newEngine(), target).ModulesDigest
	assertEqual(t, fixture.initRoot(fixture.newEngine(), target).ModulesDigest, digest) // This reuses the download.
	files["app/ignored.log"] = "only on this machine"
	assertEqual(t, getDigest(), digest)
	for name, repository := range map[string]*testenv.Checkout{"above.sh": source, "m/run.sh": called} {
		repository.WriteFiles(map[string]string{name: "new"})
		repository.Commit("Change the script")
		repository.Push()
		previous := digest
		digest = getDigest()
		if digest == previous {
			t.Errorf("the digest does not cover %s", name)
		}
	}

	local := fixture.createCheckout(map[string]string{
		"app/terragrunt.hcl": `terraform { source = "../m" }`, "m/main.tf": "",
	})
	local.SourceInInputs = true
	assertEqual(t, fixture.initRoot(fixture.newEngine(), local).ModulesDigest, "")
}

func TestUnpinnedProviderIsIdentifiedByHash(t *testing.T) {
	forEachEngineAndRelayMode(t, func(fixture *engineFixture) {
		fixture.publishProbe("1.0.0", "")
		lock := fixture.generateLockFile(probeRequirement)
		getIdentity := func(lock string, isLockIgnored bool) string {
			files := map[string]string{"app/main.tf": probeRequirement, "app/" + lockFileName: lock}
			target := fixture.createCheckout(files)
			target.LockFileIgnored = isLockIgnored
			return fixture.initRoot(fixture.newEngine(), target).Providers[probeAddress]
		}
		assertEqual(fixture.T, getIdentity(lock, false), "1.0.0")
		unpinned := getIdentity("", false)
		fixture.assertContains(lock, `"`+strings.TrimPrefix(unpinned, "1.0.0 ")+`"`)
		otherPlatform := `hashes = ["h1:` + strings.Repeat("A", 43) + `=",`
		assertEqual(fixture.T, getIdentity(strings.Replace(lock, "hashes = [", otherPlatform, 1), true), unpinned)
		fixture.publishProbe("1.0.0", "replaced")
		assertEqual(fixture.T, getIdentity("", false) != unpinned, true)
	})
}
