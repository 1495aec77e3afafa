package engine

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func (f *engineFixture) statInstalledProbe(root *Root) os.FileInfo {
	dir := getInstalledProviderDir(root.workDir, lockEntry{Address: probeAddress, Version: "1.0.0"})
	info, err := os.Stat(filepath.Join(dir, "terraform-provider-probe_v1.0.0"))
	f.requireNoError(err)
	return info
}

func TestUnservedProviderIsDownloadedOnce(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.options.DisableProviderProxy = true
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		fixture.publishProbe("1.0.0", "")
		// This is the lock file that another platform writes.
		archiveLock := fmt.Sprintf("provider %q {\n version = \"1.0.0\"\n hashes = [\"zh:%x\"]\n}\n",
			probeAddress, sha256.Sum256([]byte(fixture.readFile(fixture.getProbeArchivePath("1.0.0")))))
		for _, lock := range []string{archiveLock, "", fixture.generateLockFile(probeRequirement)} {
			fixture.options.CacheDir = fixture.TempDir()
			engine := fixture.newEngine()
			roots := make([]*Root, 3)
			var group errgroup.Group
			for i := range roots {
				files := map[string]string{"app/main.tf": probeRequirement + probeResource, "app/" + lockFileName: lock}
				if i == 0 {
					files["app/terragrunt.hcl"] = ""
				}
				target := fixture.createCheckout(files)
				group.Go(func() (err error) {
					roots[i], err = engine.Init(fixture.Context(), target)
					return err
				})
			}
			fixture.requireNoError(group.Wait())
			for _, root := range roots[1:] {
				if !os.SameFile(fixture.statInstalledProbe(root), fixture.statInstalledProbe(roots[0])) {
					fixture.Errorf("the provider was downloaded twice with the lock file %q", lock)
				}
				assertEqual(fixture.T, root.Providers, roots[0].Providers)
			}
		}
	})
}

func TestUnservedProviderIsCachedButNotTrusted(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.options.DisableProviderProxy = true
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		fixture.publishProbe("1.0.0", "")
		const config = probeRequirement + probeResource
		lock := fixture.generateLockFile(probeRequirement)
		files := map[string]string{"app/main.tf": config, "app/" + lockFileName: lock}
		fixture.initAndPlan(fixture.newEngine(), fixture.createCheckout(files))
		fixture.tamperWithCachedProbe()
		fixture.initAndPlan(fixture.newEngine(), fixture.createCheckout(map[string]string{"app/main.tf": config}))
		fixture.initAndPlan(fixture.newEngine(), fixture.createCheckout(files))
		assertEqual(fixture.T, fixture.listProbePIDs("tampered"), nil)

		fixture.requireNoError(os.Truncate(fixture.getProbeArchivePath("1.0.0"), 0))
		fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files))
		files["app/terragrunt.hcl"] = ""
		fixture.initRoot(fixture.newEngine(), fixture.createCheckout(files))
	})
}

func TestStoredProviderMatchesLock(t *testing.T) {
	for name, test := range map[string]struct {
		verifiedBy, lockHashes string
		expected               bool
	}{
		"same h1 hash":               {"", "h1:own", true},
		"superset of the zh hashes":  {"zh:a zh:b", "zh:a zh:b zh:c", true},
		"subset of the zh hashes":    {"zh:a zh:b", "zh:a", false},
		"verified by its h1 instead": {"h1:own zh:a", "zh:a", false},
		"never verified":             {"", "zh:a", false},
	} {
		stored := storedProvider{hash: "h1:own", verifiedBy: strings.Fields(test.verifiedBy)}
		if actual := stored.matchesLock(lockEntry{Hashes: strings.Fields(test.lockHashes)}); actual != test.expected {
			t.Errorf("%s: matchesLock = %t, expected %t", name, actual, test.expected)
		}
	}
}
