package workdir

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// maxScriptBytes is the size up to which an input is searched for the names of directories.
const maxScriptBytes = 256 << 10

var pathTokenPattern = textutil.LazyPattern(`[\w.@+/-]+`)

// mirrorMentionedTrees copies into the working directory each of directories whose name appears in the text of one of
// inputFiles, because a script may use it. It ignores the entry budget. If the name is followed by a subpath, as in
// "scripts/lib", only that subpath is copied.
func (d *Directory) mirrorMentionedTrees(directories, inputFiles []string) error {
	sharedByName := map[string][]string{}
	for _, directory := range directories {
		if d.entries[directory] != entryMirrored {
			name := filepath.Base(directory)
			sharedByName[name] = append(sharedByName[name], directory)
		}
	}
	if len(sharedByName) == 0 {
		return nil
	}
	var mentioned []string
	for _, token := range listPathTokens(inputFiles) {
		segments := strings.Split(token, "/")
		for i, segment := range segments {
			for _, directory := range sharedByName[segment] {
				mentioned = append(mentioned, filepath.Join(directory, filepath.Join(segments[i+1:]...)))
			}
		}
	}
	for _, path := range textutil.SortUnique(mentioned) {
		if err := d.mirrorPath(path, d.mirrorTree); err != nil {
			return err
		}
	}
	return nil
}

// listPathTokens returns every token in the content of files that could be a path. It skips dependency lock files and
// the files over maxScriptBytes.
func listPathTokens(files []string) []string {
	var tokens []string
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil || info.Size() > maxScriptBytes || filepath.Base(file) == dependencyLockFile {
			continue
		}
		// Ignore the error, because the root's programs cannot read an unreadable file either.
		content, _ := os.ReadFile(file)
		tokens = append(tokens, pathTokenPattern().FindAllString(string(content), -1)...)
	}
	return tokens
}
