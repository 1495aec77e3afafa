package query_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const networkResources = `
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_ssm_parameter" "login" {
  name  = "login"
  type  = "SecureString"
  value = "open-sesame"
}`

// TestGraphPageExamples runs the commands of docs/graph.md on a root that is applied to a mock of AWS.
func TestGraphPageExamples(t *testing.T) {
	t.Parallel()
	testenv.RequireTool(t, "tofu")
	testenv.RequireTool(t, "jq")
	aws := testenv.StartMoto(t)
	aws.CreateBucket("state")
	awsSettings := aws.FormatBackendBlock("state", "network") + aws.FormatProviderBlock()
	repository := testenv.NewCheckout(t, files{
		".gitignore":           ".terraform*",
		"sluice.yml":           "forge: gitlab\nops: {apply: {kind: apply, gate: never}}",
		"live/network/main.tf": awsSettings + networkResources,
	})
	env, binaryDir := testenv.NewEngineEnv(t), filepath.Dir(testenv.BuildSluice(t))
	runScript := func(script string) string {
		return testenv.RunTool(t, repository.Dir, env, "bash", "-eo", "pipefail", "-c",
			`PATH="$0:$PATH"; `+script, binaryDir)
	}
	runScript("sluice run apply")

	pages := doctest.LoadPages(t, repositoryDir)
	page := pages[slices.IndexFunc(pages, func(page doctest.Page) bool { return page.Path == "docs/graph.md" })]
	for _, block := range page.Blocks {
		if block.Language == "sh" {
			runScript(block.Text)
			continue
		}
		// The other block is an estimator's response. It names a module that this repository lacks.
		response := strings.ReplaceAll(block.Text, "live/app/module.db", "live/network/aws_subnet.a")
		repository.WriteFiles(files{"response.json": response})
	}
	nodeClasses := map[string]string{
		"graph.html": "node  resource", "drift.html": "node managed", "then.svg": "node managed",
	}
	for fileName, class := range nodeClasses {
		content, err := os.ReadFile(filepath.Join(repository.Dir, fileName))
		requireNoError(t, err)
		if strings.Count(string(content), class) != 3 || strings.Contains(string(content), "sesame") {
			t.Errorf("%s does not have 3 nodes of class %q, or contains the secret", fileName, class)
		}
	}

	output := runScript(`SLUICE_BEHAVIOUR_ENGINE="cat response.json" sluice graph --format ir --live --traffic "1 rps"`)
	var liveGraph graph.Graph
	requireNoError(t, json.Unmarshal([]byte(output), &liveGraph))
	const vpcID = "live/network/aws_vpc.main"
	expectEqual(t, liveGraph.Groups.ByContainer, graph.NodeIDsByKey{vpcID: {"live/network/aws_subnet.a"}})
	vpc := findNode(t, &liveGraph, vpcID)
	if !strings.HasPrefix(vpc.PhysicalID, "vpc-") || vpc.Attrs[graph.AttrBehaviour] == nil {
		t.Errorf("the VPC is %v, expected a physical ID and a prediction", vpc)
	}
	if len(liveGraph.Dangling) > 0 {
		t.Errorf("the graph has the dangling references %v, expected none", liveGraph.Dangling)
	}
}
