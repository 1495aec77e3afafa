package lint

import (
	"bytes"
	"context"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The rules for live roots. In this file, "estate" is choudoufu's term for the resources that such a root owns.
var (
	liveBackendRule     = newLiveRule("TF024", checkLiveBackend)
	liveWorkspaceRule   = newLiveRule("TF025", checkLiveWorkspace)
	deletesTaggedRule   = newLiveRule("TF026", checkDeletesTagged)
	ignoredEstateRule   = rule{code: "TF027", severity: Warning, check: checkIgnoredEstate}
	deletesUntaggedRule = newLiveRule("TF028", checkDeletesUntagged)
)

// newLiveRule returns a rule of severity Error that calls check only for live roots, and only under choudoufu.
func newLiveRule(code string, check func(target, reportFunc)) rule {
	return rule{
		code:     code,
		severity: Error,
		mayApply: func(_ context.Context, project *checkout.Project) (bool, error) {
			return project.Spec.GetBinary() == spec.Choudoufu, nil
		},
		check: func(root target, report reportFunc) {
			if root.liveConfig != nil && root.getBinary() == spec.Choudoufu {
				check(root, report)
			}
		},
	}
}

// checkLiveBackend reports each backend, cloud block or second live declaration in the live root.
func checkLiveBackend(root target, report reportFunc) {
	for _, conflict := range root.liveConfig.Conflicts {
		report(conflict.File, conflict.Line, "%s is declared as a live root in %s, and choudoufu refuses a backend, "+
			"a cloud block or a second declaration in a live root; remove one of the conflicting declarations",
			root.Path, path.Base(root.liveConfig.File))
	}
}

// checkLiveWorkspace reports each use of workspaces in root, because a live root does not support them. A use is a
// workspace that sluice.yml sets for root, or a reference to terraform.workspace in one of its modules.
func checkLiveWorkspace(root target, report reportFunc) {
	const advice = "; give each environment a root and an estate of its own"
	if root.Workspace != "" {
		report(root.liveConfig.File, root.liveConfig.Line,
			"%s is a live root, and an estate has no workspaces, "+
				"but %s sets workspaces"+advice, root.Path, spec.FileName)
	}
	for _, reachable := range root.modules {
		for _, file := range reachable.Files {
			content := root.linter.readFile(file.Path)
			if !bytes.Contains(content, []byte("workspace")) {
				continue
			}
			parsed := hclread.ParseFile(content, hclread.FullTerraform, hclread.IsJSONFile(file.Path))
			for _, line := range findWorkspaceReferences(&parsed.Block) {
				report(file.Path, line, `terraform.workspace is always "default" in a live root`+advice)
			}
		}
	}
}

// findWorkspaceReferences returns the lines of the attributes, at any depth in block, that refer to the workspace.
func findWorkspaceReferences(block *hclread.Block) (lines []int) {
	for _, attr := range block.Attrs {
		for _, reference := range attr.Expr.ListReferences() {
			namespace, name := reference.GetName(0), reference.GetName(1)
			if (namespace == "terraform" || namespace == "tofu") && name == "workspace" {
				lines = append(lines, attr.Expr.Line)
			}
		}
	}
	for i := range block.Blocks {
		lines = append(lines, findWorkspaceReferences(&block.Blocks[i])...)
	}
	return lines
}

// checkDeletesTagged reports a root that has delete: never in sluice.yml, but whose choudoufu policy may delete tagged
// resources that the configuration does not declare.
func checkDeletesTagged(root target, report reportFunc) {
	if policy := root.liveConfig.UndeclaredTagged; policy.MayDelete && root.Delete == spec.DeleteNever {
		report(policy.File, policy.Line, "%s", choudoufu.DeletesTaggedMessage)
	}
}

// checkDeletesUntagged reports a root whose choudoufu policy may delete untagged resources that the configuration does
// not declare.
func checkDeletesUntagged(root target, report reportFunc) {
	if policy := root.liveConfig.UndeclaredUntagged; policy.MayDelete {
		report(policy.File, policy.Line, "%s", choudoufu.DeletesUntaggedMessage)
	}
}

// checkIgnoredEstate reports a root that declares a choudoufu estate although the project uses another engine.
func checkIgnoredEstate(root target, report reportFunc) {
	if root.liveConfig != nil && root.getBinary() != spec.Choudoufu {
		report(root.liveConfig.File, root.liveConfig.Line,
			"%s declares a choudoufu estate, which %s does not support, so it runs with a state; "+
				"set binary: choudoufu in %s, or remove the declaration", root.Path, root.getBinary(), spec.FileName)
	}
}

// readLiveConfig returns the choudoufu configuration that root declares. It returns nil if root declares none or cannot
// be parsed. To save time, it parses the files of rootModule again only if root has a sidecar file or a live block.
func (l *linter) readLiveConfig(root *roots.Root, rootModule *module.Module) *choudoufu.Config {
	sidecarPath := path.Join(root.Path, choudoufu.SidecarFileName)
	isDeclared := l.Files.Exists(sidecarPath)
	isLiveBlock := func(block hclread.Block) bool { return block.Type == "live" }
	var filePaths []string
	for _, file := range rootModule.Files {
		filePaths = append(filePaths, file.Path)
		for terraform := range file.FindBlocks("terraform") {
			isDeclared = isDeclared || slices.ContainsFunc(terraform.Blocks, isLiveBlock)
		}
	}
	if !isDeclared || root.Err != nil {
		return nil
	}
	return choudoufu.ReadConfig(filePaths, sidecarPath, l.readFile)
}
