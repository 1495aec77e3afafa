package inputs

import (
	"iter"
	"path"
	"path/filepath"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// CheckoutPlaceholder replaces the directory of the checkout in absolute paths, so that they are the same everywhere.
const CheckoutPlaceholder = "<checkout>"

// MakeAbsolute returns the repository path name as an absolute path, with [CheckoutPlaceholder] as the directory of the
// checkout.
func MakeAbsolute(name string) string { return path.Join("/", CheckoutPlaceholder, name) }

// MakeRelative returns the path from dir to name.
func MakeRelative(dir, name string) string {
	// Ignore the error, because Rel cannot fail for two clean paths inside the tree.
	relativePath, _ := filepath.Rel(dir, name)
	return filepath.ToSlash(relativePath)
}

// ResolvePath converts rawPath, which is absolute or relative to baseDir, to a path from the top of the repository.
// isInside is false if the path is outside the repository. It does not follow symbolic links.
func ResolvePath(baseDir, rawPath string) (name string, isInside bool) {
	if path.IsAbs(rawPath) {
		relativePath, isInside := strings.CutPrefix(path.Clean(rawPath)+"/", "/"+CheckoutPlaceholder+"/")
		return path.Join(".", relativePath), isInside
	}
	name = path.Join(baseDir, rawPath)
	return name, !IsWithin("..", name) && !strings.HasPrefix(rawPath, "~")
}

// IsWithin reports whether name is dir or is below it.
func IsWithin(dir, name string) bool {
	return name == dir || strings.HasPrefix(name, getDirPrefix(dir))
}

// IterateAncestors yields the directories that contain name, from its parent up to ".". name must be clean.
func IterateAncestors(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := name; dir != "."; {
			dir = getParentDir(dir)
			if !yield(dir) {
				return
			}
		}
	}
}

// getParentDir is a faster [path.Dir] for a clean, relative name.
func getParentDir(name string) string {
	if dir, _, hasSlash := strings.CutLast(name, "/"); hasSlash {
		return dir
	}
	return "."
}

// getDirPrefix returns the prefix of every path below dir.
func getDirPrefix(dir string) string {
	if dir == "." {
		return ""
	}
	return dir + "/"
}

var wildcardPattern = textutil.LazyPattern(`\*+|\?|\[[^\]]*\]`)

// replaceWildcards returns glob with [hclread.Placeholder] for each wildcard.
func replaceWildcards(glob string) string {
	return wildcardPattern().ReplaceAllLiteralString(glob, hclread.Placeholder)
}

// formatAsGlob returns name with an asterisk for each [hclread.Placeholder].
func formatAsGlob(name string) string { return strings.ReplaceAll(name, hclread.Placeholder, "*") }
