package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// editMarkerPattern matches «old→new» in an annotated file.
var editMarkerPattern = regexp.MustCompile(`«(.*?)→(.*?)»`)

// expectEdits checks that upgrade has one wave, which makes exactly the edits that are marked in annotatedFiles and
// completes the rollout.
func expectEdits(t *testing.T, upgrade spec.ModuleUpgrade, annotatedFiles files) {
	t.Helper()
	original, expected := files{}, files{}
	for path, text := range annotatedFiles {
		original[path] = editMarkerPattern.ReplaceAllString(text, "$1")
		if original[path] != text {
			expected[path] = editMarkerPattern.ReplaceAllString(text, "$2")
		}
	}
	checkout := testenv.NewCheckout(t, original)
	step := decideNextStep(t, checkout, upgrade)
	step.expectRefusals(t, nil)
	if len(step.rollout.Waves) != 1 {
		t.Fatalf("the waves are %q, expected one", step.formatWaves())
	}
	expectEqual(t, step.editNextWave(t), expected)
	checkout.WriteFiles(expected)
	expectEqual(t, decideNextStep(t, checkout, upgrade).rollout.Status, result.RolloutComplete)
}

func TestEditGitPins(t *testing.T) {
	t.Parallel()
	const refQuery = "?ref=«v1.3.0→v1.4.0»"
	upgrade := newVPCUpgrade()
	upgrade.From = append(upgrade.From, "v1.2")
	commentedRoot := providerBlock + "# " + vpcModule + "?ref=v1.3.0\n" +
		"module m {\n\tsource=\"" + vpcModule + refQuery + "\"   # not v1.3.0\n}"
	expectEdits(t, upgrade, files{
		"https/main.tf":     formatRoot("git::https://github.com/acme/modules.git//vpc" + refQuery),
		"ssh é/main.tf":     formatRoot("git@github.com:acme/modules.git//vpc?depth=1&ref=«v1.2→v1.4.0»&sshkey=v1.2"),
		"windows/main.tofu": "\ufeff" + strings.ReplaceAll(commentedRoot, "\n", "\r\n"),
		"near/main.tf":      formatRoot(vpcModule + "2?ref=v1.3.0"),
		"below/main.tf":     formatRoot(vpcModule + "/nat?ref=v1.3.0"),
		"prefix/main.tf":    formatVPCRoot("v1.3.01"),
		"mixed/main.tf": formatVPCRoot("«v1.3.0→v1.4.0»") +
			`module "old" { source = "` + vpcModule + `?ref=v0.9.0" }`,
		"json/main.tf.json": "\ufeff" + `{"provider":{"null":{}},"module":{` +
			`"a":{"source":"` + vpcModule + `?ref=v1.0.0"},` +
			`"b":{"source":"` + vpcModule + `?depth=1\u0026ref=«v1.3.0→v1.4.0»"}}}`,
		"local/main.tf": "locals { repo = \"github.com/acme/modules\" }\n" +
			formatRoot("${local.repo}//vpc"+refQuery),
		"nested/main.tf":       formatRoot("../modules/net"),
		"modules/net/main.tf":  formatModuleBlock(vpcModule + refQuery),
		"modules/idle/main.tf": formatModuleBlock(vpcModule + "?ref=v1.3.0"),
		"common.hcl":           `locals { base = "git::ssh://git@github.com/acme/modules.git//vpc" }`,
		"unit/terragrunt.hcl": "include \"c\" {\n  path = \"../common.hcl\"\n  expose = true\n}\n" +
			"terraform {\n  source = \"${include.c.locals.base}" + refQuery + "\"\n}\n",
		"json-unit/terragrunt.hcl.json": `{"terraform": {"source": "` + vpcModule + refQuery + `"}}`,
	})
}

func TestEditRegistryPins(t *testing.T) {
	t.Parallel()
	formatRegistryRoot := func(source, version string) string {
		return providerBlock +
			fmt.Sprintf("module \"m\" {\n  version = %q # 1.3.0\n  source  = %q\n}\n", version, source)
	}
	expectEdits(t, spec.ModuleUpgrade{Module: "acme/vpc/aws", From: []string{"v1.3.0"}, To: "v1.4.0"}, files{
		"plain/main.tf":       formatRegistryRoot("acme/vpc/aws", "«1.3.0→1.4.0»"),
		"equals/main.tf":      formatRegistryRoot("registry.terraform.io/acme/vpc/aws", "= v«1.3→1.4.0»"),
		"private/main.tf":     formatRegistryRoot("app.terraform.io/acme/vpc/aws", "1.3.0"),
		"over/main.tf":        formatRegistryRoot("acme/vpc/aws", "1.3.0"),
		"over/override.tf":    `module "m" { version = "«1.3.0→1.4.0»" }`,
		"under/main.tf":       formatRegistryRoot("acme/vpc/aws", "«1.3.0→1.4.0»"),
		"under/a_override.tf": `module "m" { name = "1.3.0" }`,
		"unit/terragrunt.hcl": `terraform { source = "tfr:///acme/vpc/aws?version=«v1.3.0→v1.4.0»" }`,
	})
}

// formatCommentedRoot returns a root in which comment follows the source of the module call.
func formatCommentedRoot(source, comment string) string {
	return providerBlock + fmt.Sprintf("module \"m\" {\n  source = %q%s\n}\n", source, comment)
}

func formatEditMarker(oldText, newText string) string { return "«" + oldText + "→" + newText + "»" }

func TestEditCommitPins(t *testing.T) {
	t.Parallel()
	commentedCommit := strings.Repeat("a", 40)
	newCommit := strings.Repeat("b", 40)
	listedCommit := strings.Repeat("c", 40)
	upgrade := newVPCUpgrade()
	upgrade.ToCommit = newCommit
	upgrade.From = append(upgrade.From, listedCommit[:7])
	unchangedSource := vpcModule + "?ref=" + commentedCommit
	commentedSource := vpcModule + "?ref=" + formatEditMarker(commentedCommit, newCommit)
	listedSource := vpcModule + "?ref=" + formatEditMarker(listedCommit, newCommit)
	expectEdits(t, upgrade, files{
		"tag/main.tf":   formatVPCRoot("«v1.3.0→v1.4.0»"),
		"hash/main.tf":  formatCommentedRoot(commentedSource, " # «v1.3.0→v1.4.0»\r"),
		"words/main.tf": formatCommentedRoot(commentedSource, " // needs 1.9; commit of version «1.3.0→1.4.0»."),
		"bare/main.tf":  formatRoot(listedSource),
		"held/main.tf":  formatCommentedRoot(unchangedSource, " # v1.2.0, since v1.3.0 breaks it"),
		"note/main.tf":  formatCommentedRoot(listedSource, " # needs tofu 1.6"),
		"older/main.tf": formatCommentedRoot(unchangedSource, " # v1.3.0-rc.1"),
	})
}

func TestEditDigestPins(t *testing.T) {
	t.Parallel()
	const image = "oci://example.com/modules/vpc"
	oldDigest, newDigest := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	digestSource := image + "?digest=" + formatEditMarker(oldDigest, newDigest)
	expectEdits(t, spec.ModuleUpgrade{Module: image, From: []string{"1.3.0"}, To: "1.4.0", ToCommit: newDigest}, files{
		"tag/main.tf":    formatRoot(image + "?tag=«1.3.0→1.4.0»"),
		"digest/main.tf": formatCommentedRoot(digestSource, " /* «1.3.0→1.4.0» */"),
	})
	expectEdits(t, spec.ModuleUpgrade{Module: image, From: []string{"1.3.0", oldDigest}, To: newDigest}, files{
		"tag/main.tf":    formatRoot(image + "?" + formatEditMarker("tag=1.3.0", "digest="+newDigest)),
		"digest/main.tf": formatRoot(digestSource),
	})

	checkout := testenv.NewCheckout(t, files{"a/main.tf": formatCommentedRoot(image+"?digest="+oldDigest, " # 1.3.0")})
	step := decideNextStep(t, checkout, spec.ModuleUpgrade{Module: image, From: []string{"1.3.0"}, To: "1.4.0"})
	step.expectRefusals(t, map[string]string{"a": "--to-commit"})
	step = decideNextStep(t, checkout, spec.ModuleUpgrade{Module: image, From: []string{oldDigest}, To: newDigest})
	step.expectRefusals(t, map[string]string{"a": "would become stale"})
}

func TestEditPinFiles(t *testing.T) {
	t.Parallel()
	registryUpgrade := spec.ModuleUpgrade{
		Module: "acme/vpc/aws", From: []string{"1.3.0"}, To: "1.4.0",
		PinFiles: map[string]string{"a": "a.ts", "b*": "b.yml", "c": "c.json"},
	}
	expectEdits(t, registryUpgrade, files{
		"a/main.tf.json": `{"provider": {"null": {}}, ` +
			`"module": {"m": {"source": "acme/vpc/aws", "version": "«1.3.0→1.4.0»"}}}`,
		"b1/main.tf": providerBlock,
		"b2/main.tf": providerBlock,
		"c/main.tf":  providerBlock,
		"a.ts": `const other = { source: "acme/eks/aws", version: "1.3.0" };
// const old = { source: "acme/vpc/aws", version: "1.3.0" };
export const vpc = new Module({
  source: 'acme/vpc/aws',
  inputs: { version: "1.3.0" },
  version: '«1.3.0→1.4.0»',
});
`,
		"b.yml": strings.ReplaceAll(`- version: 1.3.0
  source: acme/eks/aws
- inputs:
    version: 1.3.0
  source: acme/vpc/aws

  version: «1.3.0→1.4.0» # pinned
- version: 1.3.0
`, "\n", "\r\n"),
		"c.json": `[{"version":"1.3.0"},{"version":"«1.3.0→1.4.0»","source":"acme/vpc/aws"}]`,
	})

	upgrade := newVPCUpgrade()
	upgrade.PinFiles = map[string]string{"a": "a.ts"}
	formatPinFile := func(ref string) string { return "x({source: `" + vpcModule + "?ref=" + ref + "`})" }
	expectEdits(t, upgrade, files{"a/main.tf": providerBlock, "a.ts": formatPinFile("«v1.3.0→v1.4.0»")})

	checkout := testenv.NewCheckout(t, files{"a/main.tf": formatVPCRoot("v1.3.0"), "a.ts": formatPinFile("${ref}")})
	step := decideNextStep(t, checkout, upgrade)
	step.expectRefusals(t, map[string]string{"a": "a.ts:1: the source has a pin that is built from an expression"})

	checkout.WriteFiles(files{"a.ts": "x({source})"})
	_, err := findCalls(t, checkout, upgrade)
	expectContains(t, err, "the pin file a.ts has no source that names "+vpcModule)
}

func TestLinkedFileIsEditedOnce(t *testing.T) {
	t.Parallel()
	checkout := testenv.NewCheckout(t, files{
		"shared/vpc.txt": formatModuleBlock(vpcModule + "?ref=v1.3.0"),
		"a/main.tf":      providerBlock,
		"b/main.tf":      providerBlock,
	})
	for _, rootDir := range []string{"a", "b"} {
		requireNoError(t, os.Symlink("../shared/vpc.txt", filepath.Join(checkout.Dir, rootDir, "vpc.tf")))
	}
	edited := decideNextStep(t, checkout, newVPCUpgrade()).editNextWave(t)
	expectEqual(t, edited, files{"shared/vpc.txt": formatModuleBlock(vpcModule + "?ref=v1.4.0")})
}

func TestOnlyThePinChangesWithRandomFormatting(t *testing.T) {
	t.Parallel()
	// lookalike appears in comments and in other attributes, where it must not be edited.
	const lookalike = vpcModule + "?ref=v1.3.0"
	random := rand.New(rand.NewPCG(1, 2))
	pickOne := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	generateSpace := func() string { return pickOne("", " ", "\t", ` /* "`+lookalike+`" é */ `) }
	generateLine := func() string {
		return pickOne("", "\n", "# 世界 "+lookalike+"\n",
			fmt.Sprintf("a%d = <<X\nsource = %q\nX\n", random.Int(), lookalike),
			fmt.Sprintf("a%d = { source = %q }\n", random.Int(), lookalike))
	}
	annotatedFiles := files{}
	for rootIndex := range 200 {
		parts := []string{pickOne("", "\ufeff"), providerBlock}
		for callIndex := range 1 + random.IntN(3) {
			parts = append(parts,
				fmt.Sprintf("module \"m%d\" {\n", callIndex), generateLine(),
				generateSpace(), "source", generateSpace(), "=", generateSpace(),
				`"`+vpcModule+`?ref=«v1.3.0→v1.4.0»"`, generateSpace(), "\n",
				generateLine(), "}\n")
		}
		text := strings.ReplaceAll(strings.Join(parts, ""), "\n", pickOne("\n", "\r\n"))
		annotatedFiles[fmt.Sprintf("r%d/main.tf", rootIndex)] = text
	}
	expectEdits(t, newVPCUpgrade(), annotatedFiles)
}
