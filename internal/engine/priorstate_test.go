package engine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// An encrypted plan's refreshed objects are read from its JSON, and must hash as they do in a state.
func TestPriorStateMatchesPlanFile(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		const config = `
resource "terraform_data" "x" { count = 2 }
module "child" {
  source   = "./child"
  for_each = toset(["a"])
}
`
		fixture.writeFiles(map[string]string{
			"root/main.tf": config, "root/child/main.tf": `resource "terraform_data" "y" {}`,
		})
		binary := fmt.Sprint(fixture.options.Binary)
		testenv.RunTool(fixture, fixture.getPath("root"), fixture.env, binary, "init")
		testenv.RunTool(fixture, fixture.getPath("root"), fixture.env, binary, "apply", "-auto-approve")
		testenv.RunTool(fixture, fixture.getPath("root"), fixture.env, binary, "plan", "-out=saved")
		planJSON := testenv.RunTool(fixture, fixture.getPath("root"), fixture.env, binary, "show", "-json", "saved")
		actual := parsePriorState([]byte(planJSON)).hashObjects()
		expected := readBaseFromPlan(fixture.getPath("root/saved")).Refreshed
		if len(expected) != 3 || !slices.Equal(actual, expected) {
			fixture.Errorf("the plan's JSON has the objects %v, expected the three in %v", actual, expected)
		}
	})
}
