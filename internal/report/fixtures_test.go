package report

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/ops/result"
)

const (
	recordedPlansDirectory = "../../testdata/plans/"
	defaultMaxBytes        = 65_536
	testCommit             = "4f2a9c1e7b3d5a60918273645546372819abcdef"
	runURL                 = "https://forge.example/acme/infra/actions/runs/7"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// loadRecordedRoot returns two report entries for a recorded plan. fromText has the diff that the engine printed, as
// in a run, and fromJSON has the diff that [ConvertPlan] renders.
func loadRecordedRoot(t *testing.T, rootName, recording string) (fromText, fromJSON result.Root) {
	t.Helper()
	plan, err := changeset.Parse([]byte(readFile(t, recordedPlansDirectory+recording+".json")))
	if err != nil {
		t.Fatal(err)
	}
	masks := &redact.Masks{}
	fromJSON = ConvertPlan(rootName, plan, masks)
	fromText = fromJSON
	fromText.Wave = 1
	fromText.Text = masks.Redact(readFile(t, recordedPlansDirectory+recording+".txt"))
	return fromText, fromJSON
}

func newReport(roots ...result.Root) result.Report {
	return result.Report{Op: "plan", Commit: testCommit, RunURL: runURL, Forge: forge.GitHub, Roots: roots}
}

// newTenantRoot returns a root that changes an instance to instanceType. The diffs of two tenants with the same
// instanceType differ only in the tenant's name and in IDs.
func newTenantRoot(number int, instanceType string) result.Root {
	tenantName := fmt.Sprintf("t%03d", number)
	return result.Root{
		Name:      "tenants/" + tenantName,
		Wave:      2,
		DependsOn: []string{"network"},
		Reasons:   []string{"modules/service/main.tf changed -> tenants/" + tenantName},
		Status:    result.RootChanged,
		Counts:    changeset.Counts{Update: 1},
		Changes:   []changeset.Change{{Address: "aws_instance.web", Action: changeset.Update}},
		Text: fmt.Sprintf(`  # aws_instance.web will be updated in-place
  ~ resource "aws_instance" "web" {
        id            = "i-%017x"
      ~ instance_type = "t3.small" -> %q
      ~ tags          = {
          + "Service" = "web-%s"
        }
    }
`, number*7919, instanceType, tenantName),
	}
}

// newLargeReport returns the plan of a network root and 199 tenants, of which t137 also destroys its database.
func newLargeReport(t *testing.T) result.Report {
	t.Helper()
	network, _ := loadRecordedRoot(t, "network", "drift/tofu")
	network.Reasons = []string{"network/main.tf changed -> network"}
	network.OtherPullRequests = []int{41}
	report := newReport(network)
	report.GatePrediction = "After the merge, the apply waits at the gate approve-apply."
	for number := 1; number < 200; number++ {
		report.Roots = append(report.Roots, newTenantRoot(number, "t3.medium"))
	}
	outlier := &report.Roots[137]
	outlier.Counts.Delete++
	outlier.Changes = append(outlier.Changes, changeset.Change{
		Address: "aws_db_instance.orders",
		Action:  changeset.Delete,
		Reason:  "no longer in the configuration",
	})
	outlier.Text += `
  # aws_db_instance.orders will be destroyed
  - resource "aws_db_instance" "orders" {
      - engine = "postgres" -> null
    }
`
	return report
}

// newReportWithAlerts returns a plan with a replacement, an error, policy findings, a deferred root and removed roots.
func newReportWithAlerts(t *testing.T) result.Report {
	t.Helper()
	network, _ := loadRecordedRoot(t, "network", "drift/tofu")
	network.Findings = []result.Finding{
		{Rule: "tags", Message: "aws_vpc.main has no Owner tag"},
		{Rule: "flow_logs", Message: "aws_vpc.main has no flow log", IsDenial: true},
	}
	app, _ := loadRecordedRoot(t, "app", "replace/tofu")
	app.Wave = 2
	app.DependsOn = []string{"network"}
	app.Reasons = []string{"app/main.tf changed"}
	app.IsReplanned = true
	app.Unstable = []string{"*.tags.Built"}
	failedRoot := result.Root{
		Name:   "dns",
		Wave:   1,
		Status: result.RootFailed,
		Errors: []result.Diagnostic{{Summary: "Unsupported argument", File: "dns/main.tf", Line: 4}},
	}
	deferredRoot := result.Root{
		Name:      "edge",
		Wave:      3,
		Status:    result.RootDeferred,
		DependsOn: []string{"app", "dns"},
		Reasons:   []string{"depends on app"},
	}
	report := newReport(network, app, failedRoot, deferredRoot)
	report.Removed = []result.RemovedRoot{{Name: "legacy"}, {Name: "web", RenamedTo: "app"}}
	return report
}

// newRequest returns a waiting approval request for the plans of roots.
func newRequest(roots ...result.Root) result.Request {
	request := result.Request{
		Op:      "apply",
		Name:    "approve-apply",
		Digest:  "sha256:" + strings.Repeat("9c1e7b3d", 8),
		Commit:  testCommit,
		RunURL:  runURL,
		State:   result.RequestWaiting,
		Wave:    2,
		Expires: time.Date(2027, 3, 4, 9, 30, 0, 0, time.UTC),
		Approve: "sluice approve apply --digest sha256:9c1e7b3d9c1e",
		Reply:   "/sluice approve 9c1e7b3d9c1e",
	}
	for _, root := range roots {
		requestRoot := result.RequestRoot{Name: root.Name, Changes: root.Counts}
		for _, change := range root.Changes {
			if change.Action.IsDestructive() {
				requestRoot.Destroys = append(requestRoot.Destroys, change.Address)
			}
		}
		request.Roots = append(request.Roots, requestRoot)
	}
	return request
}

// convertToRunReport returns a copy of plan as the Op called opName would report it. Each root gets the element of
// statuses at its own index, or the last element if there are fewer statuses than roots.
func convertToRunReport(plan result.Report, opName string, statuses ...result.RootStatus) result.Report {
	report := plan
	report.Op = opName
	report.GatePrediction = ""
	report.Roots = slices.Clone(plan.Roots)
	for i, root := range report.Roots {
		root.Status = statuses[min(i, len(statuses)-1)]
		root.Reasons = nil
		root.OtherPullRequests = nil
		if root.Status == result.RootUnchanged || root.Status == result.RootFailed {
			root = result.Root{Name: root.Name, Wave: root.Wave, Status: root.Status}
		}
		if root.Status == result.RootFailed {
			root.Errors = []result.Diagnostic{
				{Summary: "No valid credential sources found", File: root.Name + "/main.tf", Line: 12},
			}
		}
		report.Roots[i] = root
	}
	return report
}

// newRollout returns a rollout with a failed canary wave, a second wave, and roots that are in neither.
func newRollout() *result.Rollout {
	failure := result.UpgradeProgress{Outcome: result.UpgradeFailed, Reason: "the apply failed"}
	canaryWave := &result.RolloutWave{
		Number: 1,
		Canary: true,
		Stage:  result.WaveFailed,
		URL:    "https://forge.example/acme/infra/pull/8",
		Roots:  []result.WaveRoot{{Name: "dev", UpgradeProgress: failure}},
		Calls:  []*result.ModuleCall{{File: "dev/main.tf", Line: 3, Roots: []string{"dev"}}},
	}
	lastWave := &result.RolloutWave{
		Number: 2,
		Stage:  result.WaveNotOpened,
		Roots:  []result.WaveRoot{{Name: "prod"}},
		Calls:  []*result.ModuleCall{{File: "prod/main.tf", Line: 5, Roots: []string{"prod"}}},
	}
	return &result.Rollout{
		Module:    "acme/service/aws",
		From:      []string{"1.3.0"},
		To:        "1.4.0",
		Base:      "main",
		Commit:    testCommit,
		Status:    result.RolloutStopped,
		Reason:    "wave 1 failed",
		Waves:     []*result.RolloutWave{canaryWave, lastWave},
		Refused:   []result.RolloutExclusion{{Root: "legacy", Reason: "the version is a range"}},
		Unchanged: []result.RolloutExclusion{{Root: "sandbox", Reason: "already at 1.4.0"}},
	}
}
