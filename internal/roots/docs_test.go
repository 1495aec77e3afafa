package roots_test

import (
	"os"
	"strings"
	"testing"
)

func TestExampleInTheManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/roots.md")
	requireNoError(t, err)
	findCodeBlock := func(language string) string {
		_, rest, _ := strings.Cut(string(page), "```"+language+"\n")
		text, _, _ := strings.Cut(rest, "\n```")
		return text
	}
	repo := newCheckout(t, files{
		"sluice.yml":              formatSpec(findCodeBlock("yaml")),
		"live/app/main.tf":        formatS3Backend("app"),
		"live/tenant/main.tf":     formatS3Backend("tenant.tfstate"),
		"live/network/main.tf":    formatS3Backend("network") + formatModuleCall("../../modules/vpc"),
		"live/examples/a/main.tf": providerBlock,
		"modules/vpc/main.tf":     formatModuleCall("../label"),
		"modules/label/main.tf":   "",
	})
	set := repo.loadSet()
	assertEqual(t, joinNames(set.Roots), "live/tenant@dev live/network live/tenant@prod app")
	assertContains(t, string(page), "`"+set.GetRoot("live/tenant@dev").State+"`")
	selection := repo.selectAfterEdits(files{"modules/label/main.tf": "# edited"})
	assertEqual(t, strings.Join(listReasons(selection), "\n"), findCodeBlock("text"))
}
