package workdir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// fixture is a checkout at base/repo, with a pool beside it.
type fixture struct {
	*testing.T
	base     string
	pool     *Pool
	checkout *Checkout
}

// newFixture writes files, relative to the checkout. A content that starts with "-> " is a link's target.
func newFixture(t *testing.T, files map[string]string, rootDirs ...string) *fixture {
	t.Helper()
	f := &fixture{T: t, base: fsutil.ResolveLinks(t.TempDir())}
	for name, content := range files {
		f.writeFile(filepath.Join(f.base, "repo", name), strings.ReplaceAll(content, "$BASE", f.base))
	}
	f.pool, f.checkout = f.openPool(rootDirs...)
	return f
}

func (f *fixture) openPool(rootDirs ...string) (*Pool, *Checkout) {
	f.Helper()
	pool, err := Open(filepath.Join(f.base, "pool"), func(message string) { f.Log(message) })
	f.requireNoError(err)
	checkout, err := pool.NewCheckout(filepath.Join(f.base, "repo"), rootDirs, 1)
	f.requireNoError(err)
	f.Cleanup(func() { _ = pool.lock.Close() })
	return pool, checkout
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) createDirectory(request Request) *Directory {
	f.Helper()
	directory, err := f.checkout.Create(request)
	f.requireNoError(err)
	return directory
}

// writeFile overwrites in place, as a provider does.
func (f *fixture) writeFile(path, content string) {
	f.Helper()
	f.requireNoError(os.MkdirAll(filepath.Dir(path), 0o755))
	if target, isLink := strings.CutPrefix(content, "-> "); isLink {
		f.requireNoError(os.Symlink(target, path))
		return
	}
	f.requireNoError(os.WriteFile(path, []byte(content), 0o644))
}

// expectContent takes "" for a missing file. It leaves ".." to the kernel, as an engine does.
func (f *fixture) expectContent(directory, name, expected string) {
	f.Helper()
	actual, err := os.ReadFile(directory + "/" + name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || string(actual) != expected {
		f.Errorf("%s in %s is %q (%v), expected %q", name, directory, actual, err, expected)
	}
}

func TestWritesStayInTheirOwnDirectory(t *testing.T) {
	names := []string{
		"out.zip", "new.zip", "build/out.zip", "../../modules/job/out.zip", "../../dist/out.zip",
		"../../missing/a/out.zip", "../sibling.zip", "linked/out.zip", "absolute/out.zip",
	}
	f := newFixture(t, map[string]string{
		"live/app/out.zip": "old", "live/app/build/out.zip": "old", "modules/job/out.zip": "old", "dist/out.zip": "old",
		"live/app/linked": "-> ../../assets", "assets/out.zip": "old",
		"live/app/absolute": "-> $BASE/repo/other", "other/out.zip": "old",
	}, "live/app")
	before := f.checkout.takeSnapshot()
	directories := map[string]*Directory{}
	for _, workspace := range []string{"dev", "prod"} {
		directories[workspace] = f.createDirectory(Request{
			Name: "app@" + workspace, Dir: "live/app", Inputs: []string{"modules/job"},
			Trees: []string{"dist/out.zip", "missing/a/out.zip", "live/app/linked/out.zip", "live/app/absolute"},
		})
		for _, name := range names {
			f.writeFile(filepath.Join(directories[workspace].Path(), name), workspace)
		}
	}
	for workspace, directory := range directories {
		for _, name := range names {
			f.expectContent(directory.Path(), name, workspace)
		}
	}
	f.requireNoError(f.pool.Close())
	if changes := f.checkout.takeSnapshot().listChanges(before); len(changes) > 0 {
		t.Errorf("the checkout changed: %v", changes)
	}
	if entries := readDirectory(f.pool.parent); len(entries) != 1 {
		t.Errorf("the pool has %v after Close, expected only its own lock", entries)
	}
}

func TestEveryPathReadsAsInTheCheckout(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		pickPath := func() string {
			parts := make([]string, 1+random.IntN(3))
			for i := range parts {
				parts[i] = string(rune('a' + random.IntN(3)))
			}
			return strings.Join(parts, "/")
		}
		files := map[string]string{"a/root/main.tf": "main", "../outside/file": "outside"}
		for i := range 20 {
			files[fmt.Sprintf("%s/file%d", pickPath(), i)] = fmt.Sprint(i)
		}
		f := newFixture(t, files, "a/root")
		f.checkout.budget = budget{random.IntN(20), random.IntN(5), int64(random.IntN(10))}
		f.checkout.programEntries = f.checkout.budget.optionalEntries
		f.pool.canSymlink = seed%5 > 0
		directory := f.createDirectory(Request{
			Name: "root", Dir: "a/root", Inputs: []string{pickPath()}, Trees: []string{pickPath()},
			RunsPrograms: seed%2 == 0,
		})
		for name, content := range files {
			if f.pool.canSymlink || filepath.IsLocal(name) {
				f.expectContent(directory.Path(), "../../"+name, content)
			}
		}
	}
}

func TestCopiesKeepModeAndTime(t *testing.T) {
	f := newFixture(t, map[string]string{"app/run.sh": "true", "app/.terraform/providers/old": "x"}, "app")
	original := filepath.Join(f.checkout.top, "app/run.sh")
	f.requireNoError(errors.Join(os.Chmod(original, 0o751), os.Chtimes(original, time.Time{}, time.Unix(1e9, 0))))
	directory := f.createDirectory(Request{Name: "app", Dir: "app"})
	info, err := os.Lstat(filepath.Join(directory.Path(), "run.sh"))
	f.requireNoError(err)
	if info.Mode() != 0o751 || info.ModTime().Unix() != 1e9 {
		t.Errorf("the copy has mode %v and time %v", info.Mode(), info.ModTime())
	}
	f.expectContent(directory.Path(), ".terraform/providers/old", "")
}

func TestSharedWriteIsDetectedAndThenPrivate(t *testing.T) {
	for name, path := range map[string]string{
		"through a symbolic link": "../dist/out.zip",
		"through a hard link":     "big.zip",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, map[string]string{"app/big.zip": "too large", "dist/out.zip": "old"}, "app")
			f.checkout.budget = budget{copiedFiles: 5, copiedBytes: 3}
			f.checkout.programEntries = 0
			request := Request{Name: "app", Dir: "app", RunsPrograms: true}
			for _, expectedCount := range []int{1, 0} {
				f.checkout.StartWatch()
				directory := f.createDirectory(request)
				f.writeFile(filepath.Join(directory.Path(), path), fmt.Sprint("built ", expectedCount))
				changes := f.checkout.StopWatch()
				if len(changes) != expectedCount || expectedCount > 0 && !directory.IsShared(changes[0]) {
					t.Fatalf("found %v, expected %d shared files", changes, expectedCount)
				}
			}
		})
	}
}

func TestPathIsStableAndNeverShared(t *testing.T) {
	f := newFixture(t, map[string]string{"app/main.tf": ""}, "app")
	request := Request{Name: "app", Dir: "app"}
	first := f.createDirectory(request).Path()
	_, otherRun := f.openPool("app")
	concurrent, err := otherRun.Create(request)
	f.requireNoError(err)
	if _, err := os.Stat(first); err != nil || concurrent.Path() == first {
		t.Errorf("a concurrent run uses %s, and the first directory has the error %v", concurrent.Path(), err)
	}

	// A killed run releases its lock, and leaves its directory.
	f.writeFile(filepath.Join(first, erroredStateFile), "the only copy")
	f.requireNoError(f.pool.lock.Close())
	f.pool, f.checkout = f.openPool("app")
	if again := f.createDirectory(request).Path(); again != first || !strings.HasSuffix(first, f.base+"/repo/app") {
		t.Errorf("the next run uses %s, expected %s", again, first)
	}
	preserved, _ := filepath.Glob(filepath.Join(f.pool.parent, "*-"+erroredStateFile))
	if len(preserved) != 1 {
		t.Fatalf("preserved %v, expected one state", preserved)
	}
	f.expectContent(f.pool.parent, filepath.Base(preserved[0]), "the only copy")
}

func TestExportChangesUpdatesTheCheckout(t *testing.T) {
	f := newFixture(t, map[string]string{
		"app/changed": "old", "app/deleted": "old", "app/contested": "old", "app/terraform.tfstate": "serial 1",
	}, "app")
	directory := f.createDirectory(Request{Name: "app", Dir: "app"})
	toPrivate := func(name string) string { return filepath.Join(directory.Path(), name) }
	original := filepath.Join(f.checkout.top, "app")
	f.writeFile(toPrivate("generated.tf"), "init")
	directory.MarkInitialized()
	f.writeFile(toPrivate("planned.zip"), "plan")
	f.requireNoError(directory.LinkState(toPrivate("../../states/custom.json"), true))
	for _, name := range []string{"changed", "a/b/new", "../../outside", ".terraform/x", dependencyLockFile} {
		f.writeFile(toPrivate(name), "new")
	}
	f.writeFile(toPrivate("../../states/custom.json"), "serial 2")
	f.expectContent(original, "../../states/custom.json", "serial 2") // Before the export, as a kill would leave it.
	f.writeFile(filepath.Join(original, "contested"), "another root's")
	for _, name := range []string{"deleted", "contested", "terraform.tfstate"} {
		f.requireNoError(os.Remove(toPrivate(name)))
	}
	f.requireNoError(directory.ExportChanges())
	for name, expected := range map[string]string{
		"changed": "new", "a/b/new": "new", "../../outside": "new", "deleted": "", "contested": "another root's",
		"planned.zip": "plan", "generated.tf": "", ".terraform/x": "", dependencyLockFile: "",
		"terraform.tfstate": "serial 1", "../../states/custom.json": "serial 2",
	} {
		f.expectContent(original, name, expected)
	}
}

func TestArchiveRestoresWhatThePlanSaw(t *testing.T) {
	f := newFixture(t, map[string]string{"app/built": "v1", "app/large": "over the budget", "docs/a": "shared"}, "app")
	f.checkout.budget.copiedBytes = 5
	request := Request{Name: "app", Dir: "app"}
	directory := f.createDirectory(request)
	id, path := directory.ID(), directory.Path()
	f.writeFile(filepath.Join(path, ".terraform/modules/job/main.tf"), "downloaded")
	archiver := directory.NewArchiver()
	f.writeFile(filepath.Join(path, "out.zip"), "planned")
	f.writeFile(filepath.Join(path, ".terraform/modules/job/out.zip"), "planned in a module")
	var archive bytes.Buffer
	f.requireNoError(archiver.WriteArchive(&archive))
	if _, err := f.checkout.Restore(id, request, bytes.NewReader(archive.Bytes())); !errors.Is(err, ErrInUse) {
		t.Errorf("restoring over a directory in use: %v", err)
	}
	f.requireNoError(directory.Remove())

	f.writeFile(filepath.Join(f.checkout.top, "app/built"), "v2")
	f.writeFile(filepath.Join(f.checkout.top, "app/added"), "v2")
	restored, err := f.checkout.Restore(id, request, bytes.NewReader(archive.Bytes()))
	f.requireNoError(err)
	f.expectContent(path, ".terraform/modules/job/out.zip", "")
	f.requireNoError(restored.RestoreCaches(bytes.NewReader(archive.Bytes())))
	for name, expected := range map[string]string{
		"built": "v1", "added": "", "out.zip": "planned", "large": "over the budget", "../docs/a": "shared",
		".terraform/modules/job/out.zip": "planned in a module", ".terraform/modules/job/main.tf": "",
	} {
		f.expectContent(path, name, expected)
	}

	f.requireNoError(restored.Remove())
	f.requireNoError(os.Chtimes(filepath.Join(f.checkout.top, "app/large"), time.Time{}, time.Unix(1e9, 0)))
	_, err = f.checkout.Restore(id, request, bytes.NewReader(archive.Bytes()))
	if changed, ok := errors.AsType[ChangedFileError](err); !ok || filepath.Base(changed.Path) != "large" {
		t.Errorf("restoring after a hard-linked file changed: %v", err)
	}
}

func TestSizeDoesNotDependOnTheNumberOfRoots(t *testing.T) {
	files := map[string]string{"stacks/README": "text"}
	var rootDirs []string
	for i := range 2 * wideDirectoryEntries {
		rootDirs = append(rootDirs, fmt.Sprintf("stacks/%03d", i))
		files[rootDirs[i]+"/main.tf"] = "main"
	}
	f := newFixture(t, files, rootDirs...)
	directory := f.createDirectory(Request{Name: "a", Dir: "stacks/007", Inputs: []string{"stacks/001"}})
	listNames := func() (names []string) {
		for _, entry := range readDirectory(filepath.Dir(directory.Path())) {
			names = append(names, entry.Name())
		}
		return names
	}
	if diff := cmp.Diff([]string{"001", "007", "README"}, listNames()); diff != "" {
		t.Error(diff)
	}
	f.requireNoError(directory.AllowPrograms())
	if !slices.Contains(listNames(), "300") {
		t.Error("a root that runs programs cannot see the other roots")
	}
}

func TestMentionedDirectoryIsMirroredBeyondTheBudget(t *testing.T) {
	f := newFixture(t, map[string]string{
		"infra/build.sh":      "tar czf out.tgz -C .. app\ncd $TOP/services/api/ && make",
		"app/a/index.js":      "1",
		"services/api/x/a.go": "1", "services/web/a.go": "1", "application/a": "1",
	}, "infra")
	f.checkout.programEntries = 0
	directory := f.createDirectory(Request{Name: "infra", Dir: "infra", RunsPrograms: true})
	for name, expected := range map[string]bool{
		"app/a/index.js": false, "services/api/x/a.go": false, "services/web/a.go": true, "application/a": true,
	} {
		if actual := directory.IsShared(filepath.Join(f.checkout.top, name)); actual != expected {
			t.Errorf("%s is shared: %t, expected %t", name, actual, expected)
		}
	}
}

func TestFindExternalFilesReturnsWrittenFilesInThePlan(t *testing.T) {
	f := newFixture(t, map[string]string{
		"app/main.tf": "", "../old.zip": "old", "../new.zip": "new", "../a.tfstate": "state",
	}, "app")
	f.requireNoError(os.Chtimes(f.base+"/old.zip", time.Time{}, time.Unix(1e9, 0)))
	plan := fmt.Sprintf(`{"a":"cp %[1]s/old.zip %[1]s/new.zip","b":"%[1]s/a.tfstate","c":"%[1]s/missing"`, f.base)
	for suffix, expected := range map[string]bool{
		`}`: false,
		`,"output_base64sha256":"EVB6Di9eadXfpApiob17buV+a82FxnybhDGzb/8hxDc="}`: true,
	} {
		files := f.checkout.FindExternalFiles([]byte(plan+suffix), time.Now().Add(-time.Minute))
		if len(files) != 1 || files[0].Path != f.base+"/new.zip" || files[0].IsHashInPlan != expected {
			t.Errorf("found %+v, expected new.zip with IsHashInPlan %t", files, expected)
		}
	}
}
