package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
)

// unownedResources adds resources to adopt to the root of the manual's example.
const unownedResources = `
resource "aws_vpc" "twins" { cidr_block = "10.2.0.0/16" }
resource "aws_vpc" "late" { cidr_block = "10.3.0.0/16" }
resource "aws_cloudwatch_log_group" "app" { name = "app-logs" }
resource "terraform_data" "untagged" {}
`

// choudoufuFixture runs the example of docs/live.md with the fake choudoufu, against moto.
type choudoufuFixture struct {
	t    *scenario
	moto *testenv.S3
	// binDir is first on the PATH of each job.
	binDir string
}

// newChoudoufuFixture initializes the repository of t with the example and extraRoots, which may be nil.
func newChoudoufuFixture(t *scenario, extraRoots files) choudoufuFixture {
	testenv.RequireTool(t.T, "aws")
	fixture := choudoufuFixture{t: t, moto: testenv.StartMoto(t.T), binDir: t.TempDir()}
	t.requireNoError(os.Symlink(testenv.BuildFakeChoudoufu(t.T), filepath.Join(fixture.binDir, "choudoufu")))
	example := files{"network/more.tf": fixture.moto.FormatProviderBlock() + unownedResources}
	for _, block := range doctest.LoadPage(t.T, "..", "docs/live.md").Blocks {
		if name := block.GetFileName(); name != "" {
			example[name] = block.Text
		}
	}
	adoptOp := fmt.Sprintf("{kind: adopt, compensate: {command: touch %s/compensated}}", t.stateDir)
	settings := strings.Replace(example["sluice.yml"], "{kind: adopt}", adoptOp, 1)
	delete(example, "sluice.yml")
	if extraRoots != nil {
		settings = strings.Replace(settings, "roots:\n", "roots:\n  - {dir: '*'}\n", 1)
	}
	t.initRepository(settings+"approval: {rules: [{author: false}]}\n", example, extraRoots)
	return fixture
}

func (f choudoufuFixture) runAWS(args ...string) string {
	f.t.Helper()
	args = append(args, "--endpoint-url", f.moto.URL, "--region", testenv.Region, "--output", "text")
	return testenv.RunTool(f.t.T, f.t.stateDir, testenv.NewEngineEnv(f.t.T), "aws", args...)
}

// createVPC returns the id of the new VPC.
func (f choudoufuFixture) createVPC(cidr string) string {
	return f.runAWS("ec2", "create-vpc", "--cidr-block", cidr, "--query", "Vpc.VpcId")
}

// requireTags checks the tags of all VPCs. Each of expected is "ID KEY VALUE".
func (f choudoufuFixture) requireTags(expected ...string) {
	f.t.Helper()
	var actual []string
	for line := range strings.Lines(f.runAWS("ec2", "describe-tags", "--query", "Tags[].[ResourceId,Key,Value]")) {
		actual = append(actual, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(actual)
	f.t.requireEqual(actual, slices.Sorted(slices.Values(expected)))
}

func (f choudoufuFixture) newJob(op string) forgetest.Job {
	job := f.t.NewDispatchJob(op)
	path := strings.Replace(testenv.NewEnv(f.t.T)[0], "PATH=", "PATH="+f.binDir+string(os.PathListSeparator), 1)
	job.Env = append(job.Env, path, "AWS_ENDPOINT_URL="+f.moto.URL)
	return job
}

func (f choudoufuFixture) runAdopt(exitCode int) *result.Run {
	f.t.Helper()
	return f.t.runOp(f.newJob("adopt"), "adopt", exitCode)
}

// approveAdoption publishes the notice, checks that it has each of expectedInNotice, and approves the request.
func (f choudoufuFixture) approveAdoption(expectedInNotice ...string) {
	t := f.t
	t.Helper()
	t.runInJob(f.newJob("adopt"), exitOK, "notice", "adopt")
	t.requireContains(t.getOnlyIssue().Body, expectedInNotice...)
	t.requireContains(t.runAsUser(t.Reviewer, exitOK, "approve", "adopt").stdout, "is starting")
}

func TestAdoption(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		fixture := newChoudoufuFixture(t, nil)
		mainID := fixture.createVPC("10.1.0.0/16")
		contestedID := fixture.createVPC("10.2.0.0/16")
		fixture.createVPC("10.2.0.0/16")
		fixture.runAWS("logs", "create-log-group", "--log-group-name", "app-logs")

		root := fixture.runAdopt(exitWaiting).Roots[0]
		t.requireEqual(root.Ownership, &result.Ownership{Unowned: 4, Adoptable: 2, Contested: 2})
		t.requireEqual(root.Changes.Adopt, 1)
		t.requireContains(root.Note, "tofu-estate=prod tofu-address=aws_cloudwatch_log_group.app")
		fixture.approveAdoption(mainID, "1 to adopt")

		// The list of resources changes after its approval.
		lateID := fixture.createVPC("10.3.0.0/16")
		t.requireContains(strings.Join(fixture.runAdopt(exitRefused).Gate.PlanChanges, "\n"), "network: aws_vpc.late")
		fixture.requireTags()
		fixture.approveAdoption(mainID, lateID)

		// Writing a tag fails, which consumes the approval.
		failingCLI := filepath.Join(fixture.binDir, "aws")
		t.requireNoError(os.Symlink(testenv.RequireTool(t.T, "false"), failingCLI))
		t.requireContains(strings.Join(fixture.runAdopt(exitFailed).Roots[0].Errors, "\n"),
			"tagging aws_vpc.late, after 0 of 2 were tagged")
		t.readFile(filepath.Join(t.stateDir, "compensated"))
		t.requireNoError(os.Remove(failingCLI))
		fixture.runAdopt(exitWaiting)
		fixture.requireTags()
		fixture.approveAdoption()

		fixture.runAdopt(exitOK)
		fixture.requireTags(mainID+" tofu-estate prod", mainID+" tofu-address aws_vpc.main",
			lateID+" tofu-estate prod", lateID+" tofu-address aws_vpc.late")
		if root := fixture.runAdopt(exitOK).Roots[0]; root.Status != "unchanged" || root.Ownership.Contested != 2 {
			t.Errorf("the repeated adoption gives %+v, expected no change and two contested resources", root)
		}
		t.runInJob(fixture.newJob("adopt"), exitOK, "notice", "adopt")
		t.requireNoIssues()
		t.requireContains(t.runAsUser(t.Author, exitOK, "status").stdout, "owed")
		t.requireContains(t.runAsUser(t.Author, exitOK, "audit", "--json").stdout, `"adoption-started"`, `"adoption"`)
		fixture.checkReadOnlyCommands(mainID, contestedID)
	})
}

// checkReadOnlyCommands checks the drift finding, the inventory and the graph after the adoption.
func (f choudoufuFixture) checkReadOnlyCommands(mainID, contestedID string) {
	t := f.t
	t.runOp(f.newJob("drift"), "drift", exitOK)
	finding := t.getOnlyIssue().Body
	t.requireContains(finding, "will be created", "Contested, and never tagged", "aws_vpc.twins <- "+contestedID,
		"tofu-address=aws_cloudwatch_log_group.app")
	if strings.Contains(finding, "adopt_tofu") || strings.Contains(finding, "resource_changes") {
		t.Errorf("the finding contains JSON:\n%s", finding)
	}

	if count := t.runOp(f.newJob("inventory"), "inventory", exitOK).Outcomes["resources"]; count != "2" {
		t.Errorf("live_ls counted %s resources, expected 2", count)
	}
	f.runAWS("ec2", "create-tags", "--resources", contestedID, "--tags", "Key=tofu-estate,Value=prod")
	var overlay graph.Graph
	t.decodeOutput(t.runInJob(f.newJob("drift"), exitOK, "graph", "--live", "--overlay", "--format", "ir"), &overlay)
	var nodes strings.Builder
	for _, node := range overlay.Nodes {
		fmt.Fprintln(&nodes, node.ID, node.Status, node.PhysicalID)
	}
	t.requireContains(nodes.String(),
		fmt.Sprintln("aws_vpc.main", graph.StatusManaged, mainID),
		fmt.Sprint("aws_vpc.twins ", graph.StatusPending),
		fmt.Sprint("terraform_data.untagged ", graph.StatusUnread),
		fmt.Sprintln("aws_vpc.(no address)", graph.StatusForeign, contestedID))
}

func TestResourceThatTwoEstatesDeclareIsNotAdopted(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		fixture := newChoudoufuFixture(t, files{
			"staging/estate.chdf.hcl": `estate = "staging"`,
			"staging/main.tf":         `resource "aws_vpc" "copy" { cidr_block = "10.1.0.0/16" }`,
		})
		fixture.createVPC("10.1.0.0/16")
		roots := fixture.runAdopt(exitOK).Roots
		t.requireEqual(len(roots), 2)
		for _, root := range roots {
			t.requireEqual(root.Ownership, &result.Ownership{Unowned: 1, Contested: 1})
		}
		fixture.requireTags()
	})
}
