package generate_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestSyncWarnsAboutRootWithoutApplyOp(t *testing.T) {
	const root = "terraform {\n  backend \"http\" {}\n}\n"
	checkout := testenv.NewCheckout(t, map[string]string{
		"sluice.yml": "ops: {apply: {kind: apply, roots: [app]}}\n", "app/main.tf": root, "forgotten/main.tf": root,
	})
	report := must(generate.Sync(t.Context(), checkout.Dir, forge.GitHub))(t)
	assertContains(t, strings.Join(report.Warnings, "\n"), "sluice.yml", "forgotten")
}
