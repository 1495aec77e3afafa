package roots_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots"
)

// model is a reference implementation of selection. It generates a repository from a plain graph,
// so it knows each directory's inputs without parsing.
type model struct {
	random *rand.Rand
	dirs   map[string]directory
	// leafFiles holds the files that refer to no other file.
	leafFiles files
}

// directory is a root, a unit or a module of the model.
type directory struct {
	kind                                string // "root", "unit" or "module"
	calledDirs, readFiles, upstreamDirs []string
	// readFormat is one of readFormats.
	readFormat string
}

// readFormats are equivalent expressions that read a file.
var readFormats = []string{
	`file("../../%s")`,
	`filesha256("${path.module}/../../%s")`,
	`"${path.root}/../../%s"`,
	`[for f in ["%s"] : templatefile("../../${f}", {})]`,
}

// leafPathFormats are the paths that a random edit may change. A number replaces each #.
var leafPathFormats = []string{
	"data/d #.txt", "live/r#/README.md", "live/r#/run.sh", "live/r#/terraform.tfvars", "live/r#/unused.tfvars",
	"modules/m#/README.md", "modules/m#/files/a.json", "modules/m#/terraform.tfvars", "unrelated/#.txt", "root.hcl",
}

// modelSize is the number of roots, of modules and of data files.
const modelSize = 6

func (m *model) pickOne(choices []string) string { return choices[m.random.IntN(len(choices))] }

// pickPaths applies format to a random subset of the numbers below limit.
func (m *model) pickPaths(format string, limit int) []string {
	var paths []string
	for i := range limit {
		if m.random.IntN(4) == 0 {
			paths = append(paths, fmt.Sprintf(format, i))
		}
	}
	return paths
}

// generateModule replaces a module. It calls only modules with a lower index, so there is no cycle.
func (m *model) generateModule(index int) {
	m.dirs[fmt.Sprintf("modules/m%d", index)] = directory{
		kind:       "module",
		calledDirs: m.pickPaths("modules/m%d", index),
		readFiles:  m.pickPaths("data/d %d.txt", modelSize),
		readFormat: m.pickOne(readFormats),
	}
}

// generateRoot replaces a root. It depends only on roots with a lower index, so there is no cycle.
func (m *model) generateRoot(index int) {
	m.dirs[fmt.Sprintf("live/r%d", index)] = directory{
		kind:         m.pickOne([]string{"root", "root", "unit"}),
		calledDirs:   m.pickPaths("modules/m%d", modelSize),
		readFiles:    m.pickPaths("data/d %d.txt", modelSize),
		upstreamDirs: m.pickPaths("live/r%d", index),
		readFormat:   m.pickOne(readFormats),
	}
}

func (m *model) applyRandomEdit() {
	index := m.random.IntN(modelSize)
	leafPath := strings.ReplaceAll(m.pickOne(leafPathFormats), "#", fmt.Sprint(index))
	switch choice := m.random.IntN(10); {
	case choice == 0:
		m.generateModule(index)
	case choice == 1:
		m.generateRoot(index)
	case choice == 2:
		delete(m.dirs, fmt.Sprintf("live/r%d", index))
	case choice == 3 && leafPath != "root.hcl":
		delete(m.leafFiles, leafPath)
	default:
		m.leafFiles[leafPath] = fmt.Sprintf("# %d\n", m.random.IntN(3))
	}
}

func (d directory) renderFiles(dir string) files {
	var configuration, dependencyBlocks string
	for _, calledDir := range d.calledDirs {
		configuration += formatModuleCall("../../" + calledDir)
	}
	for _, readFile := range d.readFiles {
		configuration += formatResource(fmt.Sprintf(d.readFormat, readFile))
	}
	for i, upstreamDir := range d.upstreamDirs {
		if d.kind == "root" {
			configuration += formatRemoteState(fmt.Sprintf("%q", upstreamDir))
		}
		dependencyBlocks += formatBlock(fmt.Sprintf(`dependency "d%d"`, i), `config_path = "../../`+upstreamDir+`"`)
	}
	if d.kind != "module" {
		configuration += formatS3Backend(dir)
	}
	rendered := files{dir + "/main.tf": configuration}
	if d.kind == "unit" {
		rendered[dir+"/terragrunt.hcl"] = includeRoot + dependencyBlocks
	}
	return rendered
}

func (m *model) renderFiles() files {
	allFiles := maps.Clone(m.leafFiles)
	for dir, definition := range m.dirs {
		maps.Copy(allFiles, definition.renderFiles(dir))
	}
	return allFiles
}

// collectInputs returns each file in allFiles that dir uses, directly or through its modules.
func (m *model) collectInputs(dir string, allFiles files) files {
	definition := m.dirs[dir]
	ownPaths := []string{dir + "/main.tf", dir + "/terragrunt.hcl", dir + "/run.sh", dir + "/files/a.json"}
	inputPaths := slices.Concat(definition.readFiles, ownPaths)
	if definition.kind != "module" {
		inputPaths = append(inputPaths, dir+"/terraform.tfvars")
	}
	if definition.kind == "unit" {
		inputPaths = append(inputPaths, "root.hcl")
	}
	inputs := maps.Clone(allFiles)
	maps.DeleteFunc(inputs, func(name, _ string) bool { return !slices.Contains(inputPaths, name) })
	for _, calledDir := range definition.calledDirs {
		maps.Copy(inputs, m.collectInputs(calledDir, allFiles))
	}
	return inputs
}

// collectRootInputs returns the inputs of each root, by its name.
func (m *model) collectRootInputs() map[string]files {
	inputsByRoot := map[string]files{}
	allFiles := m.renderFiles()
	for dir, definition := range m.dirs {
		if definition.kind != "module" {
			inputsByRoot[dir] = m.collectInputs(dir, allFiles)
		}
	}
	return inputsByRoot
}

// predictOutcomes maps each root that is affected since oldInputs to "direct", "downstream" or "removed".
func (m *model) predictOutcomes(oldInputs map[string]files) map[string]string {
	outcomes := map[string]string{}
	isAffected := func(name string) bool { return outcomes[name] != "" }
	newInputs := m.collectRootInputs()
	for _, name := range slices.Sorted(maps.Keys(newInputs)) { // An upstream root has a lower index.
		if !maps.Equal(oldInputs[name], newInputs[name]) {
			outcomes[name] = "direct"
		} else if slices.ContainsFunc(m.dirs[name].upstreamDirs, isAffected) {
			outcomes[name] = "downstream"
		}
	}
	for name := range oldInputs {
		if newInputs[name] == nil {
			outcomes[name] = "removed"
		}
	}
	return outcomes
}

// mapOutcomes converts selection to the form of [model.predictOutcomes].
func mapOutcomes(selection roots.Selection) map[string]string {
	outcomes := map[string]string{}
	for _, selected := range selection.Roots {
		outcomes[selected.Root.Name] = "downstream"
		if selected.IsDirect {
			outcomes[selected.Root.Name] = "direct"
		}
	}
	for _, removed := range selection.Removed {
		outcomes[removed.Name] = "removed"
	}
	return outcomes
}

// applyRandomChange makes up to three random edits to the model and to repo, and returns the expected outcomes.
func (m *model) applyRandomChange(repo checkout) map[string]string {
	oldInputs := m.collectRootInputs()
	edits := files{}
	for name := range m.renderFiles() {
		edits[name] = deleted
	}
	for range 1 + m.random.IntN(3) {
		m.applyRandomEdit()
	}
	maps.Copy(edits, m.renderFiles())
	repo.applyEdits(edits)
	return m.predictOutcomes(oldInputs)
}

func newModel(seed uint64) *model {
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), dirs: map[string]directory{}, leafFiles: files{"root.hcl": ""}}
	for i := range modelSize {
		m.generateModule(i)
		m.generateRoot(i)
		m.leafFiles[fmt.Sprintf("data/d %d.txt", i)] = ""
	}
	return m
}

func TestSelectionAgreesWithAModel(t *testing.T) {
	if testing.Short() {
		t.Skip("makes more than 100 commits")
	}
	t.Parallel()
	outcomeCounts := map[string]int{}
	for seed := range uint64(8) {
		reference := newModel(seed)
		repo := newCheckout(t, reference.renderFiles())
		for step := range 15 {
			expected := reference.applyRandomChange(repo)
			if actual := mapOutcomes(repo.selectSinceHead()); !maps.Equal(actual, expected) {
				t.Fatalf("seed %d, step %d: the outcomes are %v, expected %v\n%s",
					seed, step, actual, expected, repo.RunGit("status", "--short"))
			}
			for _, outcome := range expected {
				outcomeCounts[outcome]++
			}
			repo.Commit("Edit")
		}
	}
	if len(outcomeCounts) != 3 {
		t.Errorf("the edits do not produce every outcome: %v", outcomeCounts)
	}
}
