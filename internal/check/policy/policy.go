// Package policy evaluates Rego rules against a plan's JSON with conftest.
//
// A policy that cannot run is an error, never a pass.
package policy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/sluice-ci/sluice/internal/git"
)

// rulesDirectory is the subdirectory of a [RuleSet]'s directory that holds the rule files.
const rulesDirectory = "rules"

// RuleSet is a copy of a commit's rules on disk.
type RuleSet struct {
	// Digest is the result of [ComputeDigest] for the rules.
	Digest    string
	directory string
}

// ComputeDigest returns the digest of the rules in the directories dirs of tree, or "" if dirs is empty.
func ComputeDigest(tree *git.Tree, dirs []string) string {
	if len(dirs) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, entry := range listRuleEntries(tree, dirs...) {
		fmt.Fprintf(hash, "%q %s\n", entry.Path, entry.ID)
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// listRuleEntries returns the .rego files under dirs, and the symbolic links and submodules, which could hold rules.
func listRuleEntries(tree *git.Tree, dirs ...string) []git.Entry {
	var entries []git.Entry
	for _, dir := range dirs {
		for _, entry := range tree.ListEntries(dir) {
			if path.Ext(entry.Path) == ".rego" || entry.Kind != git.File {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// Validate returns an error if one of dirs in tree has no .rego file, or contains a symbolic link or a submodule. The
// digest of the rules would not cover the content of those.
func Validate(tree *git.Tree, dirs []string) error {
	for _, dir := range dirs {
		entries := listRuleEntries(tree, dir)
		if len(entries) == 0 {
			return fmt.Errorf("policy.dirs: %s has no .rego files; correct the path", dir)
		}
		for _, entry := range entries {
			if entry.Kind != git.File || !filepath.IsLocal(entry.Path) {
				return fmt.Errorf("policy.dirs: %s is a symbolic link or a submodule, whose content the gate settings "+
					"cannot cover; replace it with a copy of the rules", entry.Path)
			}
		}
	}
	return nil
}

// Extract validates the rules in dirs and copies them to outputDirectory, so that conftest finds no other file of the
// repository, such as conftest.toml or a plugin.
func Extract(tree *git.Tree, dirs []string, outputDirectory string) (RuleSet, error) {
	if err := Validate(tree, dirs); err != nil {
		return RuleSet{}, err
	}
	for _, entry := range listRuleEntries(tree, dirs...) {
		content, err := tree.ReadFile(entry.Path)
		if err != nil {
			return RuleSet{}, err
		}
		outputPath := filepath.Join(outputDirectory, rulesDirectory, filepath.FromSlash(entry.Path))
		if err := os.MkdirAll(filepath.Dir(outputPath), 0o700); err != nil {
			return RuleSet{}, err
		}
		if err := os.WriteFile(outputPath, content, 0o600); err != nil {
			return RuleSet{}, err
		}
	}
	return RuleSet{Digest: ComputeDigest(tree, dirs), directory: outputDirectory}, nil
}
