// Package inputs presents a git tree as an engine would see it, and collects the files that a root reads.
//
// It follows symbolic links, parses each distinct blob once, and never resolves a path outside the tree,
// so no digest depends on where the checkout is.
//
// Unless a comment states otherwise, a path is slash-separated and relative to the top of the repository.
// A parameter called rawPath or value is a path as the configuration spells it.
package inputs

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
)

// groupUse records that one root reads the files of a group.
type groupUse struct {
	*fileGroup
	provenance *Provenance
	// isSupplementary marks a group that counts toward the digest only if it has a file that is in no other,
	// non-supplementary group.
	isSupplementary bool
}

// Inputs collects the files that one root reads.
type Inputs struct {
	*Tree
	// ParseErr is the error of the first file that cannot be parsed.
	ParseErr error

	uses []groupUse
	// unknownRead is the first read of an entirely unknown path. Its group is every tracked file.
	unknownRead *groupUse
	// configFiles holds the configuration files that must be committed, not only present on disk. generatedFiles holds
	// the files that Terragrunt writes, which need not be committed.
	configFiles, generatedFiles []string
	// isDeclared means that sluice.yml lists every file that the root reads in a way that cannot be analyzed.
	isDeclared bool
	// uncommittedReads holds the reads whose path is not a committed file.
	uncommittedReads []uncommittedRead
	// writtenPaths holds the paths that the root creates. They may contain [hclread.Placeholder].
	writtenPaths []string
	// writtenTrees holds each written path or, if its name is partly unknown, its directory.
	writtenTrees []string
	// localReads holds the positions of the reads that are volatile only because of an ignored file on this machine.
	localReads []Position
	// globReads holds the calls of fileset.
	globReads []DirectoryRead
	// overlays maps a unit's source directory to the unit's own directory, whose files Terragrunt copies over it.
	overlays map[string]string
	// readsDataFile means that a function reads a YAML or JSON file.
	readsDataFile  bool
	volatileInputs []VolatileInput
	runsPrograms   bool
}

// NewInputs returns an empty collection for a root in the tree.
func (t *Tree) NewInputs() *Inputs { return &Inputs{Tree: t} }

// AddPattern records that the root reads the files that pattern matches.
func (in *Inputs) AddPattern(pattern PathPattern, provenance *Provenance) {
	group := in.getGroup(pattern)
	if index := in.findUseIndex(group); index >= 0 {
		in.uses[index].isSupplementary = false
	} else {
		in.uses = append(in.uses, groupUse{fileGroup: group, provenance: provenance})
	}
}

// addSupplementaryPattern records that the root reads the files that pattern matches, like [Inputs.AddPattern]. The
// pattern changes the digest only if it matches a file that no pattern from AddPattern matches.
func (in *Inputs) addSupplementaryPattern(pattern PathPattern, provenance *Provenance) {
	if group := in.getGroup(pattern); in.findUseIndex(group) < 0 {
		in.uses = append(in.uses, groupUse{fileGroup: group, provenance: provenance, isSupplementary: true})
	}
}

func (in *Inputs) findUseIndex(group *fileGroup) int {
	return slices.IndexFunc(in.uses, func(use groupUse) bool { return use.fileGroup == group })
}

// hasAdditionalFiles reports whether group has a file that is in none of the root's non-supplementary groups.
func (in *Inputs) hasAdditionalFiles(group *fileGroup) bool {
	return slices.ContainsFunc(group.entries, func(entry git.Entry) bool {
		return !slices.ContainsFunc(in.uses, func(use groupUse) bool {
			return !use.isSupplementary && use.containsPath(entry.Path)
		})
	})
}

// AddConfiguration records that the root loads the file at name as configuration. [Inputs.ListUncommittedInputs]
// reports such a file even if git ignores it.
func (in *Inputs) AddConfiguration(name string, provenance *Provenance) {
	in.AddPattern(NewFilePattern(name), provenance)
	in.configFiles = append(in.configFiles, name)
}

// AddGeneratedFile records that Terragrunt writes the file at name, which therefore need not be committed.
func (in *Inputs) AddGeneratedFile(name string) { in.generatedFiles = append(in.generatedFiles, name) }

// AddUnknownRead records that the root reads an unknown path, which makes every tracked file a possible input unless
// the root's inputs are declared. provenance must not be nil.
func (in *Inputs) AddUnknownRead(provenance *Provenance) {
	in.MarkRunsPrograms()
	if in.unknownRead == nil && !in.isDeclared {
		in.unknownRead = &groupUse{
			fileGroup:  in.getGroup(PathPattern{kind: matchTracked, path: "."}),
			provenance: provenance.parent.Extend(provenance.step + ", whose path is unknown"),
		}
	}
}

// RecordError stores err in in.ParseErr, unless an earlier error is stored there. err may be nil.
func (in *Inputs) RecordError(err error) { in.ParseErr = cmp.Or(in.ParseErr, err) }

// ComputeDigest hashes the paths, blob ids and modes of the files that the root is known to read.
func (in *Inputs) ComputeDigest() []byte {
	var digests [][]byte
	for _, use := range in.uses {
		if len(use.entries) > 0 && (!use.isSupplementary || in.hasAdditionalFiles(use.fileGroup)) {
			digests = append(digests, use.digest[:])
		}
	}
	slices.SortFunc(digests, bytes.Compare)
	digests = slices.CompactFunc(digests, bytes.Equal)
	sum := sha256.Sum256(slices.Concat(digests...))
	return sum[:]
}

// GetUnknownReadDigest returns the digest of every tracked file if the root reads an unknown path, and otherwise nil.
func (in *Inputs) GetUnknownReadDigest() []byte {
	if in.unknownRead == nil {
		return nil
	}
	return in.unknownRead.digest[:]
}

// listAllUses returns the file groups that the root is known to read. If the root reads an unknown path, the result
// also has the group of all tracked files.
func (in *Inputs) listAllUses() []groupUse {
	if in.unknownRead == nil {
		return in.uses
	}
	return append(slices.Clip(in.uses), *in.unknownRead)
}

// MayRead reports whether adding, changing or removing the file at name may change what the root reads.
func (in *Inputs) MayRead(name string) bool {
	return slices.ContainsFunc(in.listAllUses(), func(use groupUse) bool {
		return in.matchesGroup(use.fileGroup, name)
	})
}

// OverlapsPaths reports whether one of sortedPaths is at or below the path of a recorded pattern.
// If none is, changes to those files cannot change what the root reads.
func (in *Inputs) OverlapsPaths(sortedPaths []string) bool {
	for _, use := range in.listAllUses() {
		for _, pattern := range use.patterns {
			_, hasSamePath := slices.BinarySearch(sortedPaths, pattern.path)
			index, _ := slices.BinarySearch(sortedPaths, getDirPrefix(pattern.path))
			hasPathBelow := index < len(sortedPaths) && IsWithin(pattern.path, sortedPaths[index])
			if hasSamePath || hasPathBelow {
				return true
			}
		}
	}
	return false
}
