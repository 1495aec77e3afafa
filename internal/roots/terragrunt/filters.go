package terragrunt

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// The filter files, whose queries `terragrunt run --all` reads from its working directory.
const (
	excludesFile = ".terragrunt-excludes"
	filtersFile  = ".terragrunt-filters"
)

// filter is a query that selects units by name or by path.
type filter struct {
	inputs.Position
	// pattern is a glob of a unit's base name if isName is set, and otherwise of its path relative to the filter file.
	pattern           string
	isName, isNegated bool
}

// parseFilter parses query, a Terragrunt filter that selects units by name or by relative path. It returns false for an
// unsupported query, such as one that uses the dependency graph, git history, an intersection, or an attribute other
// than name.
func parseFilter(query string) (filter, bool) {
	pattern, isNegated := strings.CutPrefix(query, "!")
	pattern = strings.TrimSpace(pattern)
	isName := !strings.Contains(pattern, "/") && pattern != "."
	if strings.HasPrefix(pattern, "{") && strings.HasSuffix(pattern, "}") {
		pattern, isName = pattern[1:len(pattern)-1], false
	} else if name, hasKey := strings.CutPrefix(pattern, "name="); hasKey {
		pattern, isName = name, true
	}
	if pattern == "" || path.IsAbs(pattern) || strings.ContainsAny(pattern, `!|={}[]()^\`) ||
		strings.Contains(pattern, "...") {
		return filter{}, false
	}
	pattern = path.Clean(pattern)
	if strings.HasSuffix(pattern, "/**") {
		// Require one more path segment, because dir/** matches dir itself in doublestar but not in Terragrunt.
		pattern += "/*"
	}
	return filter{pattern: pattern, isName: isName, isNegated: isNegated}, true
}

func (f filter) matchesUnit(unitDir string) bool {
	if f.isName {
		return doublestar.MatchUnvalidated(f.pattern, path.Base(unitDir))
	}
	return doublestar.MatchUnvalidated(f.pattern, inputs.MakeRelative(path.Dir(f.File), unitDir))
}

// readFilters returns the filters in the .terragrunt-excludes and .terragrunt-filters files of dir. It returns an error
// if one of the filters is not supported.
func readFilters(tree *inputs.Tree, dir string) ([]filter, error) {
	var filters []filter
	for _, name := range []string{excludesFile, filtersFile} {
		file := path.Join(dir, name)
		if _, exists := tree.ResolveFile(file); !exists {
			continue
		}
		for index, line := range strings.Split(tree.ReadText(file), "\n") {
			line = strings.TrimSpace(line)
			if line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			query := line
			if name == excludesFile {
				query = "!" + line
			}
			parsed, isSupported := parseFilter(query)
			if !isSupported {
				return nil, fmt.Errorf("%s:%d: the filter %q is not supported; select units by name or relative path",
					file, index+1, line)
			}
			parsed.Position = inputs.Position{File: file, Line: index + 1}
			filters = append(filters, parsed)
		}
	}
	return filters, nil
}

// findExcludingFilter returns the filter that excludes the unit in unitDir, or nil if filters select the unit. A
// negated filter excludes the unit by matching it. If there are positive filters and none matches the unit, the first
// positive filter is returned.
func findExcludingFilter(filters []filter, unitDir string) *filter {
	var firstPositive *filter
	isSelected := false
	for _, candidate := range filters {
		isMatch := candidate.matchesUnit(unitDir)
		if candidate.isNegated && isMatch {
			return &candidate
		}
		if !candidate.isNegated && firstPositive == nil {
			firstPositive = &candidate
		}
		isSelected = isSelected || isMatch
	}
	if isSelected {
		return nil
	}
	return firstPositive
}

// ReadFilterExclusion returns the exclusion of the unit in unitDir by a .terragrunt-excludes or .terragrunt-filters
// file, or the zero value if there is none. It reads those files in every directory above the unit, because `terragrunt
// run --all` may be run in any of them.
func ReadFilterExclusion(tree *inputs.Tree, unitDir string) (Exclusion, error) {
	for dir := range inputs.IterateAncestors(unitDir) {
		filters, err := readFilters(tree, dir)
		if err != nil {
			return Exclusion{}, err
		}
		if excluding := findExcludingFilter(filters, unitDir); excluding != nil {
			return Exclusion{Position: excluding.Position, Setting: "the filter", Actions: []string{"all"}}, nil
		}
	}
	return Exclusion{}, nil
}
