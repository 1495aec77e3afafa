package speccheck

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checkEntries checks each entry of the roots list in sluice.yml against the roots that the entry matches.
func (c *checker) checkEntries() {
	for index, entry := range c.spec.Roots {
		key := formatKey("roots", index)
		roots := c.entryRoots[index]
		switch {
		case c.hasLayoutProblem(key + ".dir"):
			// Skip the entry, because checkLayout has already reported the problem with its dir.
		case slices.Contains(c.ExcludedEntries, index):
			c.addWarning(key+".dir", "exclude covers every directory that %q matches, so the entry has no effect; "+
				"remove the entry", entry.Dir)
		case len(roots) == 0:
			finding := c.addError(key+".dir", "no root matches %q; %s",
				entry.Dir, spec.SuggestName(entry.Dir, c.ConfigDirs))
			finding.blocksTask = c.blockIntendedRoots(entry)
		default:
			c.checkEntryHasEffect(index)
			c.checkVars(key, entry, roots)
			c.checkBackendConfig(key, entry, roots)
			c.checkUnstable(key, entry, roots)
			c.checkInputs(key, entry, roots)
			c.checkRootAuth(key, entry, roots)
		}
	}
}

// blockIntendedRoots returns a Finding.blocksTask predicate for entry, whose dir matches no root. It blocks the roots
// that dir was probably meant to match, because they would run without the entry's settings. The result is nil if entry
// has no settings.
func (c *checker) blockIntendedRoots(entry spec.Root) func(Task) bool {
	if len(listSettings(entry)) == 0 {
		return nil
	}
	return blockRoots(c.findIntendedRoots(entry.Dir))
}

// listSettings returns the sorted YAML keys that entry sets, except dir. For a field that is a map, it returns one key
// for each element, such as vars.size.
func listSettings(entry spec.Root) []string {
	var keys []string
	for field, value := range reflect.ValueOf(entry).Fields() {
		switch key := field.Tag.Get("yaml"); {
		case key == "dir" || value.IsZero():
		case value.Kind() == reflect.Map:
			for _, name := range value.MapKeys() {
				keys = append(keys, key+"."+name.String())
			}
		default:
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// checkEntryHasEffect adds a warning if the entry at index of the roots list adds neither a root nor a setting. It also
// warns about each setting of the entry that has no effect because, for every root of the entry, a later entry
// overrides it.
func (c *checker) checkEntryHasEffect(index int) {
	entry := c.spec.Roots[index]
	key := formatKey("roots", index)
	roots := c.entryRoots[index]
	settings := listSettings(entry)
	isAddedByEntry := func(root Root) bool { return root.EntryIndexes[0] == index }
	if len(settings) == 0 && !slices.ContainsFunc(roots, isAddedByEntry) {
		c.addWarning(key, "earlier entries match every root of %q, and this one sets nothing; remove this entry",
			entry.Dir)
	}
	for _, setting := range settings {
		isEffective := func(root Root) bool {
			return !slices.ContainsFunc(root.EntryIndexes, func(otherIndex int) bool {
				return otherIndex > index && slices.Contains(listSettings(c.spec.Roots[otherIndex]), setting)
			})
		}
		// Do not warn about "name", because it selects the root that later entries apply to. Do not warn if entry.Dir
		// is a glob either, because the setting can still take effect for roots that are added later.
		if setting != "name" && !strings.ContainsAny(entry.Dir, "*?[{") && !slices.ContainsFunc(roots, isEffective) {
			c.addWarning(key+"."+setting, "a later entry replaces this setting for %q; "+
				"move this entry after that one, or remove the setting", entry.Dir)
		}
	}
}

// checkVars reports each variable in entry.Vars that none of roots declares. It is enough that one root declares the
// variable, because an entry whose dir is a glob passes the same variables to all of its roots.
func (c *checker) checkVars(key string, entry spec.Root, roots []Root) {
	for _, name := range slices.Sorted(maps.Keys(entry.Vars)) {
		if !mayDeclareVariable(roots, name) {
			finding := c.addError(key+".vars."+name, "%q declares no variable %q; %s",
				entry.Dir, name, spec.SuggestName(name, listVariables(roots)))
			finding.blocksTask = blockRoots(roots)
		}
	}
}

// mayDeclareVariable reports whether one of roots declares the input variable called name, or has declarations that are
// unknown.
func mayDeclareVariable(roots []Root, name string) bool {
	return slices.ContainsFunc(roots, func(root Root) bool {
		return root.IsOpaque || slices.Contains(root.Variables, name)
	})
}

func listVariables(roots []Root) []string {
	var names []string
	for _, root := range roots {
		names = append(names, root.Variables...)
	}
	return textutil.SortUnique(names)
}

// checkBackendConfig adds an error if entry sets backend_config, but all of roots are known to have no backend block.
func (c *checker) checkBackendConfig(key string, entry spec.Root, roots []Root) {
	mayHaveBackend := func(root Root) bool { return root.IsOpaque || root.HasBackend }
	if len(entry.BackendConfig) > 0 && !slices.ContainsFunc(roots, mayHaveBackend) {
		finding := c.addError(key+".backend_config", "%q has no backend block, "+
			"so the engine would ignore these values; add the block, or remove backend_config", entry.Dir)
		finding.blocksTask = blockRoots(roots)
	}
}

// checkUnstable reports each pattern in entry.Unstable that matches no address in any of roots. These findings do not
// block any run, because the mistake is safe: the value stays in the plan digest, which at worst invalidates an
// approval.
func (c *checker) checkUnstable(key string, entry spec.Root, roots []Root) {
	for i, pattern := range entry.Unstable {
		if !slices.ContainsFunc(roots, func(root Root) bool { return mayDeclareAddress(root, pattern) }) {
			c.addError(formatKey(key+".unstable", i),
				"%q declares no address that matches %q; correct the address, or remove it", entry.Dir, pattern)
		}
	}
}

// checkInputs reports each pattern in entry.Inputs that is outside the repository or matches no file. The findings
// block the affected roots, because a change to the intended file would never be planned.
func (c *checker) checkInputs(key string, entry spec.Root, roots []Root) {
	for i, pattern := range entry.Inputs {
		key := formatKey(key+".inputs", i)
		if c.hasLayoutProblem(key) {
			continue
		}
		outsideRoots := filterRoots(roots, func(root Root) bool {
			return strings.HasPrefix(path.Join(root.Path, pattern)+"/", "../")
		})
		hasMatch := func(root Root) bool {
			expanded := strings.ReplaceAll(pattern, spec.WorkspacePlaceholder, cmp.Or(root.Workspace, "default"))
			return c.HasFile(path.Join(escapeGlob(root.Path), expanded))
		}
		if len(outsideRoots) > 0 {
			finding := c.addError(key, "%q is outside the repository for root %q; give a path relative to the root",
				pattern, outsideRoots[0].Name)
			finding.blocksTask = blockRoots(outsideRoots)
		} else if !slices.ContainsFunc(roots, hasMatch) {
			finding := c.addError(key, "%q matches no file that git tracks, relative to %q; correct the path, "+
				"or, for a generated file, list its source files", pattern, entry.Dir)
			finding.blocksTask = blockRoots(roots)
		}
	}
}

var globEscaper = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

func escapeGlob(name string) string { return globEscaper.Replace(name) }

// checkRootAuth reports each identity in entry.Auth that is empty, or that its Op never assumes for one of roots. An Op
// assumes the identity of a root that it operates on, and also that of a root whose outputs it reads.
func (c *checker) checkRootAuth(key string, entry spec.Root, roots []Root) {
	names := listNames(roots)
	for _, op := range c.ops {
		auth, isSet := entry.Auth[op.Name]
		if !isSet {
			continue
		}
		isUsed := func(root Root) bool {
			return operatesOn(op, root.Name) && slices.Contains(names, root.Name) ||
				slices.ContainsFunc(root.DependsOn, func(name string) bool { return slices.Contains(names, name) })
		}
		switch key := key + ".auth." + op.Name; {
		case auth.IsZero():
			c.addWarning(key,
				"this key sets no cloud identity, so the Op's own identity is used; "+
					"set aws, gcp or azure, or remove this key")
		case !runsEngine(op) || !slices.ContainsFunc(c.Roots, isUsed):
			c.addError(key, "the Op %s never runs the engine in %q; name the Op that does, or remove this key",
				op.Name, entry.Dir)
		}
	}
}
