package engine

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/ops/spec"
)

// newUninitialisedRoot writes files, and returns an OpenTofu root for the fixture's directory without running init.
func (f *engineFixture) newUninitialisedRoot(files map[string]string) *Root {
	f.writeFiles(files)
	return &Root{
		engine: &Engine{options: Options{Binary: spec.Tofu}, version: "1.11.0"},
		target: Target{Dir: f.dir}, workDir: f.dir, config: readModuleConfig(f.dir, spec.Tofu),
	}
}

func TestListConfigFiles(t *testing.T) {
	fixture := newFileFixture(t)
	fixture.writeFiles(map[string]string{"a.tf": "", "a.tofu": "", "a.tf.json": "", ".b.tf": "", "c.tf/file": ""})
	for binary, expected := range map[spec.Binary]string{
		spec.Tofu: "a.tf.json a.tofu", spec.Terraform: "a.tf a.tf.json",
	} {
		var names []string
		for _, path := range listConfigFiles(fixture.dir, binary) {
			names = append(names, filepath.Base(path))
		}
		assertEqual(t, strings.Join(names, " "), expected)
	}
}

func TestOverrideFileSelectsTheBackend(t *testing.T) {
	root := newFileFixture(t).newUninitialisedRoot(map[string]string{
		"a_override.tf": "terraform {\n backend \"gcs\" {}\n}",
		"main.tf":       "terraform {\n backend \"s3\" {}\n}",
	})
	assertEqual(t, root.config.backendType, "gcs")
	assertEqual(t, root.config.isAmbiguous, false)
}

func TestExpandProviderAddress(t *testing.T) {
	for source, expected := range map[string]string{
		"aws":                 "default.test/hashicorp/aws",
		"Acme/Widget":         "default.test/acme/widget",
		"other.test/acme/aws": "other.test/acme/aws",
	} {
		assertEqual(t, expandProviderAddress(source, "default.test"), expected)
	}
}

func TestSelectServedProviders(t *testing.T) {
	lock := lockEntry{Address: probeAddress, Version: "1.2.0"}
	terraformLock := lockEntry{Address: terraformRegistry + "/hashicorp/null", Version: "1.0.0"}
	const localExec = "resource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" {}\n}"
	for name, test := range map[string]struct {
		config string
		locks  []lockEntry
		// expected is the constraints of the served probe, or part of the reason to serve no provider.
		expected string
	}{
		"unlocked":          {formatProbeRequirement("~> 1.0"), nil, "~> 1.0"},
		"locked":            {formatProbeRequirement("~> 1.0"), []lockEntry{lock}, "1.2.0"},
		"outdated lock":     {formatProbeRequirement(">= 2"), []lockEntry{lock}, "may not meet"},
		"other engine":      {probeRequirement, []lockEntry{terraformLock}, "written by Terraform"},
		"local-exec":        {probeRequirement + localExec, nil, "local-exec"},
		"module call cycle": {formatModuleCall("self", "./"), nil, "cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newFileFixture(t)
			root := fixture.newUninitialisedRoot(map[string]string{"main.tf": test.config})
			root.locks = test.locks
			served, noRelayReason := root.selectServedProviders(root.readModuleTree())
			fixture.assertContains(strings.Join(served[probeAddress].constraints, ",")+noRelayReason, test.expected)
		})
	}
}

func TestRenameCallKeepsOnlyItsDescendants(t *testing.T) {
	records := []moduleRecord{
		{Key: "net", Dir: modulesDir + "/net/sub"},
		{Key: "net.inner", Dir: modulesDir + "/net.inner"},
		{Key: "network", Dir: modulesDir + "/network"},
	}
	renamed, err := renameCall(records, "net", "vpc")
	assertEqual(t, err, nil)
	assertEqual(t, renamed, []moduleRecord{
		{Key: "vpc", Dir: modulesDir + "/vpc/sub"},
		{Key: "vpc.inner", Dir: modulesDir + "/vpc.inner"},
	})
	_, err = renameCall([]moduleRecord{{Key: "net", Dir: "../outside"}}, "net", "vpc")
	assertEqual(t, err != nil, true)
}
