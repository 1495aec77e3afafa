package generate_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

func TestAuditJobTokensAndArtifact(t *testing.T) {
	const config = `
projects:
  - {url: https://example.com/a/b, token_env: FIRST}
  - {url: https://example.com/a/c, token_env: SECOND}
  - {url: https://example.com/a/d, token_env: SLUICE_TOKEN}
ops: {audit: {kind: audit, variables: {SECOND: {secret: OTHER}}}}
`
	for _, forgeKind := range forges {
		workflow := generateOutput(t, forgeKind, "eu [west]", config).Files[0].Content
		assertContains(t, string(workflow), "eu ?west?/sluice-audit")
		if forgeKind != forge.GitLab {
			assertEqual(t, "variables", lookupYAML(t, workflow, "jobs", "audit", "env"),
				map[string]any{"FIRST": "${{ secrets.FIRST }}", "SECOND": "${{ secrets.OTHER }}"})
			assertContains(t, string(workflow), "${{ github.token }}")
		}
		workflow = generateOutput(t, forgeKind, ".", config+"reports: {bucket: s3://acme}").Files[0].Content
		if strings.Contains(string(workflow), "artifact") {
			t.Errorf("with a bucket, the job still keeps an artifact:\n%s", workflow)
		}
	}
}
