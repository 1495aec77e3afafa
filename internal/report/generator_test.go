package report

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Every generated secret starts with secretPrefix, so its base64 encoding starts with encodedSecretPrefix.
const (
	secretPrefix        = "CANARY"
	encodedSecretPrefix = "Q0FOQVJZ"
)

// specialFragments have a special meaning in Markdown, HTML, Mermaid, a terminal or a forge.
var specialFragments = []string{
	"`", "``", "```", "\n```\n", "\n````\n", "\n   ~~~\n", "|", `\|`, `\`, "\n", "\r", "\n\n", "\t", "    ", " ",
	"\n/merge\n", "/close", "@everyone", " @everyone ", "&#64;everyone",
	"</details>", "</summary>", "</code>", "<img src=x>", "<!--",
	"[x](https://other.example)", "https://other.example", "www.other.example", "![x](y)",
	"\n# ", "1. ", "- ", "> ", "**", "_", "~~", `"]`, "-->",
	"\x00", "\x1b[31m", "\u202e", "\xff", "é日本", "word", " <<-EOT\n", "  + ", "---",
}

// generator makes random reports whose texts consist of specialFragments.
type generator struct{ *rand.Rand }

func pickOne[T any](random generator, choices ...T) T { return choices[random.IntN(len(choices))] }

// generateSlice returns between 0 and maxLength results of generateItem.
func generateSlice[T any](random generator, maxLength int, generateItem func() T) []T {
	items := make([]T, random.IntN(maxLength+1))
	for i := range items {
		items[i] = generateItem()
	}
	return items
}

// generateText returns a short text or, in one of 50 calls, a text that can be long enough to be truncated.
func (g generator) generateText() string {
	maxFragments := 5
	if g.IntN(50) == 0 {
		maxFragments = 400
	}
	return strings.Join(generateSlice(g, maxFragments, func() string { return pickOne(g, specialFragments...) }), "")
}

func (g generator) generateTexts(maxLength int) []string {
	return generateSlice(g, maxLength, g.generateText)
}

// generateResourceChange returns an element of a plan's resource_changes that contains secret but does not mark it.
func (g generator) generateResourceChange(secret string) map[string]any {
	secretCopy := pickOne(g, secret, "x"+secret+"y", base64.StdEncoding.EncodeToString([]byte(secret)))
	address := fmt.Sprintf("a.b%s[%q]", g.generateText(), pickOne(g, "", secretCopy))
	actions := pickOne(g, [][]string{{"create"}, {"update"}, {"delete"}, {"delete", "create"}, {g.generateText()}}...)
	return map[string]any{
		"address": address,
		"change": map[string]any{
			"actions": actions,
			"before":  map[string]any{"v": g.generateText(), "copy": secretCopy},
			"after":   map[string]any{"v": g.generateText(), secretCopy: 1},
		},
	}
}

// generatePlan returns a plan in which one output marks a secret as sensitive, and every resource has an unmarked copy.
func (g generator) generatePlan(t *testing.T, maxResources int) *changeset.Plan {
	t.Helper()
	secret := secretPrefix + strings.ToValidUTF8(g.generateText(), "") + secretPrefix
	resourceChanges := generateSlice(g, maxResources, func() any { return g.generateResourceChange(secret) })
	sensitiveOutput := map[string]any{"actions": []string{"no-op"}, "after": secret, "after_sensitive": true}
	planJSON, err := json.Marshal(map[string]any{
		"format_version":   "1.2",
		"resource_changes": resourceChanges,
		"output_changes":   map[string]any{"o": sensitiveOutput},
	})
	if err != nil {
		t.Fatal(err)
	}
	plan, err := changeset.Parse(planJSON)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func (g generator) generateDiagnostic() result.Diagnostic {
	return result.Diagnostic{
		Summary: g.generateText(),
		File:    g.generateText(),
		Line:    g.IntN(2),
		Address: g.generateText(),
	}
}

func (g generator) generateFinding() result.Finding {
	return result.Finding{Rule: g.generateText(), Message: g.generateText(), IsDenial: g.IntN(2) == 0}
}

func (g generator) generateRemovedRoot() result.RemovedRoot {
	return result.RemovedRoot{Name: g.generateText(), RenamedTo: g.generateText()}
}

func (g generator) generateRoot(t *testing.T, maxResources int) result.Root {
	t.Helper()
	plan := g.generatePlan(t, maxResources)
	root := ConvertPlan(g.generateText(), plan, &redact.Masks{})
	root.Wave = g.IntN(3)
	root.Note = g.generateText()
	root.Text += g.generateText()
	root.Status = pickOne(g, root.Status, root.Status,
		result.RootFailed, result.RootDeferred, result.RootDrifted, result.RootOutOfDate, result.RootWaiting)
	root.Reasons = g.generateTexts(2)
	root.Unstable = g.generateTexts(1)
	root.Errors = generateSlice(g, 1, g.generateDiagnostic)
	root.FailedChecks = generateSlice(g, 1, g.generateDiagnostic)
	root.Findings = generateSlice(g, 1, g.generateFinding)
	return root
}

// generateRoots returns one large root, a few small roots, or many small roots. Some get copies, which form a group.
func (g generator) generateRoots(t *testing.T) []result.Root {
	t.Helper()
	type shape struct{ maxRoots, maxResources int }
	size := pickOne(g, shape{1, 300}, shape{4, 4}, shape{4, 4}, shape{40, 3})
	roots := generateSlice(g, size.maxRoots, func() result.Root { return g.generateRoot(t, size.maxResources) })
	for i, root := range roots {
		roots[i].DependsOn = []string{pickOne(g, roots...).Name}
		copyCount := pickOne(g, 0, 0, 4)
		for range copyCount {
			root.Name = g.generateText()
			roots = append(roots, root)
		}
	}
	return roots
}

func (g generator) generateReport(t *testing.T) result.Report {
	t.Helper()
	return result.Report{
		Op:             g.generateText(),
		Commit:         g.generateText(),
		RunURL:         runURL + g.generateText(),
		GatePrediction: g.generateText(),
		Notes:          g.generateTexts(2),
		SkipReason:     pickOne(g, "", g.generateText()),
		Forge:          pickOne(g, forge.GitHub, forge.GitLab, forge.Forgejo),
		Detail:         pickOne(g, spec.Full, spec.Full, spec.Addresses),
		Roots:          g.generateRoots(t),
		Removed:        generateSlice(g, 1, g.generateRemovedRoot),
	}
}

// generateRequest returns an approval request for the roots of report.
func (g generator) generateRequest(report result.Report) result.Request {
	state := pickOne(g, result.RequestWaiting, result.RequestWaiting, result.RequestApplied, result.RequestExpired)
	request := result.Request{
		Op:          report.Op,
		Name:        g.generateText(),
		Description: g.generateText(),
		Digest:      g.generateText(),
		Commit:      report.Commit,
		RunURL:      report.RunURL,
		Forge:       report.Forge,
		State:       state,
		PlanChanges: g.generateTexts(9),
		Approvers:   g.generateTexts(2),
		Approve:     g.generateText(),
		Reply:       g.generateText(),
		Notes:       report.Notes,
	}
	for _, root := range report.Roots {
		request.Roots = append(request.Roots, result.RequestRoot{
			Name:     root.Name,
			Changes:  root.Counts,
			Destroys: g.generateTexts(3),
			Unstable: root.Unstable,
			Note:     root.Note,
		})
	}
	return request
}
