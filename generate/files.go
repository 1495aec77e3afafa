package generate

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// Action is the type of a [Change].
type Action string

// The change types.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is a difference between a file in the repository and the output of [Generate].
type Change struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	// Diff is a unified diff from the existing file to the generated one.
	Diff string `json:"diff"`

	content []byte
}

func newChange(action Action, filePath, oldContent string, newContent []byte) Change {
	diff := udiff.Unified("a/"+filePath, "b/"+filePath, oldContent, string(newContent))
	return Change{Path: filePath, Action: action, Diff: diff, content: newContent}
}

// Compare returns the changes that [Output.Write] would make in repositoryDir, or the error that it would return.
// It ignores differences in line endings.
func (o *Output) Compare(repositoryDir string) ([]Change, error) {
	repository, err := os.OpenRoot(repositoryDir)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	return o.computeChanges(repository)
}

// Write creates and updates the generated files in repositoryDir, and deletes the files of removed Ops. If it would
// overwrite a file that was not generated from this sluice.yml, it returns an error and changes nothing.
func (o *Output) Write(repositoryDir string) ([]Change, error) {
	repository, err := os.OpenRoot(repositoryDir)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	changes, err := o.computeChanges(repository)
	if err != nil {
		return nil, err
	}
	for i, change := range changes {
		if err := applyChange(repository, change); err != nil {
			return changes[:i], err
		}
	}
	return changes, nil
}

// applyChange creates, updates or deletes the file change.Path in repository.
func applyChange(repository *os.Root, change Change) error {
	if change.Action == Delete {
		return repository.Remove(change.Path)
	}
	if err := repository.MkdirAll(path.Dir(change.Path), 0o755); err != nil {
		return err
	}
	// The write is atomic, because a truncated file could lack the header and would then count as the user's file.
	temporaryPath := change.Path + "." + rand.Text()
	err := repository.WriteFile(temporaryPath, change.content, 0o644)
	if err == nil {
		err = repository.Rename(temporaryPath, change.Path)
	}
	if err != nil {
		_ = repository.Remove(temporaryPath)
	}
	return err
}

// computeChanges returns the changes that would make repository match o.Files. It fails if a generated file conflicts
// with a file of the user or of another sluice.yml. It also updates o.Warnings and o.Steps for repository.
func (o *Output) computeChanges(repository *os.Root) ([]Change, error) {
	generator := o.generator
	existingFiles, err := readWorkflowDirectory(repository, workflowDirectories[generator.Forge])
	if err != nil {
		return nil, err
	}
	var changes []Change
	conflicts := generator.findGitLabJobConflicts(repository, existingFiles)
	for _, file := range o.Files {
		existing, exists := existingFiles[file.Path]
		delete(existingFiles, file.Path)
		switch {
		case !exists:
			changes = append(changes, newChange(Create, file.Path, "", file.Content))
		case existing.specPath == "":
			conflicts = append(conflicts,
				fmt.Errorf("%s was not written by Sluice; rename that file or the Op", file.Path))
		case generator.isOwnedByOtherSpec(repository, existing):
			conflicts = append(conflicts, fmt.Errorf(
				"%s belongs to %s; Ops in one repository need different names, so rename one of the two Ops",
				file.Path, existing.specPath))
		case existing.content != string(file.Content):
			changes = append(changes, newChange(Update, file.Path, existing.content, file.Content))
		}
	}
	if len(conflicts) > 0 {
		return nil, errors.Join(conflicts...)
	}
	// existingFiles now has only the files that o.Files does not replace.
	for _, filePath := range listSortedKeys(existingFiles) {
		if existing := existingFiles[filePath]; existing.specPath == generator.getSpecPath() {
			changes = append(changes, newChange(Delete, filePath, existing.content, nil))
		}
	}
	for _, warning := range generator.listRepositoryWarnings(repository, existingFiles) {
		if !slices.Contains(o.Warnings, warning) {
			o.Warnings = append(o.Warnings, warning)
		}
	}
	o.Steps = generator.removeCompletedSteps(repository.FS(), o.Steps)
	return changes, nil
}

// findGitLabJobConflicts returns an error for each Op whose job name is also defined in the generated file of another
// sluice.yml. GitLab would merge the two jobs.
func (g *generator) findGitLabJobConflicts(repository *os.Root, existingFiles map[string]existingFile) []error {
	if g.Forge != forge.GitLab {
		return nil
	}
	var conflicts []error
	for _, filePath := range listSortedKeys(existingFiles) {
		file := existingFiles[filePath]
		if !g.isOwnedByOtherSpec(repository, file) {
			continue
		}
		for _, workflow := range g.workflows {
			if strings.Contains(file.content, "\n"+workflow.GetJobName(pipeline.Job{}, g.Forge)+":\n") {
				const format = "%s also has an Op named %s; " +
					"Ops in one repository need different names, so rename one of the two Ops"
				conflicts = append(conflicts, fmt.Errorf(format, file.specPath, workflow.Name))
			}
		}
	}
	return conflicts
}

// existingFile is a YAML file in a forge's workflow directory.
type existingFile struct {
	// content has Unix line endings and no byte-order mark.
	content string
	// specPath is the path of the sluice.yml that the file was generated from, or "" if it was not generated.
	specPath string
}

// isOwnedByOtherSpec reports whether file was generated from another sluice.yml that still exists.
func (g *generator) isOwnedByOtherSpec(repository *os.Root, file existingFile) bool {
	if file.specPath == "" || file.specPath == g.getSpecPath() {
		return false
	}
	_, err := repository.Lstat(file.specPath)
	return !errors.Is(err, fs.ErrNotExist)
}

// readWorkflowDirectory returns the YAML files in dir by path. A symbolic link or a directory with a YAML extension
// counts as a file that was not generated.
func readWorkflowDirectory(repository *os.Root, dir string) (map[string]existingFile, error) {
	entries, err := fs.ReadDir(repository.FS(), dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s, which must be a directory inside the repository: %w", dir, err)
	}
	files := map[string]existingFile{}
	for _, entry := range entries {
		filePath := path.Join(dir, entry.Name())
		lowercasePath := strings.ToLower(filePath)
		if extension := path.Ext(lowercasePath); extension != ".yml" && extension != ".yaml" {
			continue
		}
		var file existingFile
		if entry.Type().IsRegular() {
			if file, err = readWorkflowFile(repository, filePath); err != nil {
				return nil, err
			}
		}
		files[filePath] = file
		// On a case-insensitive file system, the user's Plan.yml conflicts with a generated plan.yml.
		if _, exists := files[lowercasePath]; !exists && file.specPath == "" {
			files[lowercasePath] = file
		}
	}
	return files, nil
}

func readWorkflowFile(repository *os.Root, filePath string) (existingFile, error) {
	text, err := readTextFile(repository.FS(), filePath)
	content := strings.ReplaceAll(text, "\r\n", "\n")
	return existingFile{content: content, specPath: parseSpecPath(content)}, err
}

// readTextFile returns the content of the file at filePath as UTF-8 text, without the byte-order mark that an editor
// may have added.
func readTextFile(files fs.FS, filePath string) (string, error) {
	data, err := fs.ReadFile(files, filePath)
	if err != nil {
		return "", err
	}
	text, err := textutil.DecodeText(data)
	return string(text), err
}

// parseSpecPath returns the sluice.yml path in the header of a generated file, or "" if content has no such header.
func parseSpecPath(content string) string {
	remainder, hasHeader := strings.CutPrefix(content, "# "+headerPrefix)
	quotedPath, err := strconv.QuotedPrefix(remainder)
	if !hasHeader || err != nil {
		return ""
	}
	specPath, _ := strconv.Unquote(quotedPath) // QuotedPrefix has validated the syntax.
	return specPath
}
