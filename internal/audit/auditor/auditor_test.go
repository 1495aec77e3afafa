package auditor

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestGetProjectName(t *testing.T) {
	for originURL, expected := range map[string]string{
		"git@forge.example:Acme/infra.git":                 "forge.example/acme/infra",
		"https://forge.example/acme/infra":                 "forge.example/acme/infra",
		"../origin.git":                                    "../origin.git",
		"https://git.example/infra.git":                    "https://git.example/infra.git",
		"ssh://git@git.example:22/infra.git":               "git.example/infra.git",
		"https://user:a-long-secret@git.example/infra.git": "git.example/infra.git",
	} {
		project := &checkout.Project{
			Origin: origin.StripCredentials(originURL), OriginSecrets: origin.ListSecrets(originURL),
		}
		if actual := GetProjectName(project); actual != expected {
			t.Errorf("%s: name = %q, expected %q", originURL, actual, expected)
		}
	}
}

// fakeJob provides the job's token. Its other methods are never called.
type fakeJob struct{ checkout.Job }

func (fakeJob) GetForgeConfig(forge.Kind, string) (forge.Config, error) {
	return forge.Config{Token: "job-token"}, nil
}

func TestJobTokenIsSelectedOnlyForItsOwnForge(t *testing.T) {
	t.Setenv("AUDIT_TEST_TOKEN", "project-token\n")
	local := &checkout.Project{
		Origin: "https://forge.example/acme/infra", Job: fakeJob{}, Event: forge.Event{Trigger: forge.OnPullRequest},
	}
	for _, test := range []struct {
		listed   spec.Project
		expected string
	}{
		{spec.Project{URL: "https://forge.example/acme/other"}, "job-token"},
		{spec.Project{URL: "http://forge.example/acme/other"}, ""},
		{spec.Project{URL: "https://forge.example:8443/acme/other"}, ""},
		{spec.Project{URL: "https://other.example/acme/other"}, ""},
		{spec.Project{URL: "https://forge.example/acme/other", TokenEnv: "AUDIT_TEST_TOKEN"}, "project-token"},
	} {
		if actual, err := selectToken(local, test.listed); err != nil || actual != test.expected {
			t.Errorf("%+v: token = %q, %v; expected %q", test.listed, actual, err, test.expected)
		}
	}
}

func TestLinkLifetimeIsValidated(t *testing.T) {
	project := &checkout.Project{Origin: "../origin.git", Spec: &spec.Spec{Reports: spec.Reports{Bucket: "s3://b"}}}
	for lifetime, isValid := range map[time.Duration]bool{
		0: true, time.Second: true, maxLinkLifetime: true,
		-time.Hour: false, time.Millisecond: false, maxLinkLifetime + time.Second: false,
	} {
		if err := (Options{LinkLifetime: lifetime}).validate(project); (err == nil) != isValid {
			t.Errorf("%s: error = %v, expected valid: %t", lifetime, err, isValid)
		}
	}
}

func loadRoot(t *testing.T) *roots.Root {
	t.Helper()
	clone := testenv.NewCheckout(t, map[string]string{"app/main.tf": "provider \"null\" {}\n"})
	tree, err := (&git.Repo{Dir: clone.Dir}).ReadWorkTree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	rootSet, err := roots.Load(t.Context(), tree, ".", &spec.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	return rootSet.GetRoot("app")
}

func TestRootIsDriftedOnlyByACurrentWatch(t *testing.T) {
	root := loadRoot(t)
	records := ledger.New(&ledger.Record{Kind: ledger.Finished, ID: "last", Subject: ledger.StateSubject(root.State)})
	differs := audit.Watch{Differs: true, Inputs: root.ComputeFingerprint(), LastRecordID: "last"}
	clean, otherInputs, beforeApply := differs, differs, differs
	clean.Differs = false
	otherInputs.Inputs = "sha256:0"
	beforeApply.LastRecordID = "earlier"
	for _, test := range []struct {
		code                           rootstatus.Code
		watch                          audit.Watch
		hasApplyOp                     bool
		expectedStatus, expectedReason string
	}{
		{rootstatus.Current, differs, true, audit.Drifted, "the drift watch on"},
		{rootstatus.Current, clean, true, "current", ""},
		{rootstatus.Current, otherInputs, true, "current", ""},
		{rootstatus.Current, beforeApply, true, "current", ""},
		{rootstatus.OutOfDate, differs, true, "owed", ""},
		{rootstatus.OutOfDate, differs, false, audit.Drifted, "the drift watch on"},
		{rootstatus.OutOfDate, clean, false, "owed", "no Op applies it"},
		{rootstatus.Excluded, differs, false, "excluded", ""},
	} {
		watches := map[string]audit.Watch{root.State: test.watch}
		actual := describeRoot(root, rootstatus.Status{Code: test.code}, records, watches, test.hasApplyOp)
		if actual.Status != test.expectedStatus || !strings.Contains(actual.Reason, test.expectedReason) {
			t.Errorf("%+v: root = %+v", test, actual)
		}
	}
}
