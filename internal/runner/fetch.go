package runner

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// inputFetcher puts the inputs of a source tree's roots on disk. Its zero value is ready, and safe for concurrent use.
type inputFetcher struct {
	mu        sync.Mutex
	completer *git.Completer
	// tree is the git tree for which completer was created.
	tree *git.Tree
	// expanded has the roots as loaded with the files of the fetched submodules. It is used only to find further files
	// to fetch. Fingerprints come from the source tree's own snapshot, which represents a submodule by its commit,
	// whether or not the submodule is on disk.
	expanded    checkout.Snapshot
	mayLackRefs bool
	// sources caches the git sources of each configuration file, by path.
	sources map[string]gitSources
	// results holds the outcome for each root, by name.
	results map[string]error
}

// fetchInputs fetches the submodules, Git LFS objects, sparse-checkout files and refs that root needs. If it returns an
// error, root must not be planned. Call it before anything reads the root's files from disk.
func (s *SourceTree) fetchInputs(ctx context.Context, root *roots.Root) error {
	f := &s.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.tree != s.Snapshot.Tree {
		repo := s.session.Project.Repo
		if s != s.session.WorkTree {
			repo = repo.OpenExport(ctx, s.dir)
		}
		completer := repo.NewCompleter(ctx, s.Snapshot.Tree)
		// Ignore the error of Close, because each read through completer has already returned its own error.
		s.session.AddCleanup(func() { _ = completer.Close() })
		f.completer, f.tree, f.expanded = completer, s.Snapshot.Tree, s.Snapshot
		f.mayLackRefs = completer.MayLackRefs(ctx)
		f.sources, f.results = map[string]gitSources{}, map[string]error{}
	}
	needed := []*roots.Root{root}
	if root.IsTerragruntUnit {
		// Fetch the inputs of the upstream units too, because Terragrunt runs the engine in their directories to read
		// their outputs.
		needed = append(needed, s.Snapshot.ListUpstream(root.Name)...)
	}
	for _, neededRoot := range needed {
		if err := f.completeRoot(ctx, neededRoot); err != nil {
			return fmt.Errorf("root %q cannot be planned from an incomplete checkout: %w", root.Name, err)
		}
	}
	return nil
}

// prefetchInputs fetches the inputs of tasks and of the roots whose outputs they read, so that no fetched file is
// mistaken for one that a plan wrote.
func prefetchInputs(ctx context.Context, tasks []*Task) {
	for _, task := range tasks {
		source := task.Source
		// Errors are ignored here, because the init of the affected root reports them.
		_ = source.fetchInputs(ctx, task.Root)
		for _, name := range task.Root.DependsOn {
			_ = source.fetchInputs(ctx, source.Snapshot.GetRoot(name))
		}
	}
}

// completeRoot fetches the inputs of root, and the refs that its git sources need. It caches the result by root name.
func (f *inputFetcher) completeRoot(ctx context.Context, root *roots.Root) error {
	if err, isCached := f.results[root.Name]; isCached {
		return err
	}
	entries, err := f.completeInputs(ctx, root)
	if err == nil && f.mayLackRefs {
		err = f.fetchSourceRefs(ctx, entries)
	}
	f.results[root.Name] = err
	return err
}

// completeInputs fetches the inputs of root that are not on disk, and returns all of its inputs. It loads the root
// again after each fetched submodule, because the modules there may read further submodules and Git LFS objects.
func (f *inputFetcher) completeInputs(ctx context.Context, root *roots.Root) ([]git.Entry, error) {
	for {
		if tree := f.completer.Tree(); tree != f.expanded.Tree {
			set, err := f.expanded.LoadAt(ctx, tree, f.expanded.Spec)
			if err != nil {
				return nil, err
			}
			f.expanded.Set, f.expanded.Tree = set, tree
		}
		// Default to every file of the tree, for the case that the reloaded snapshot no longer has root. That happens
		// when a fetched submodule uses the root's directory as a child module.
		entries := f.expanded.Tree.ListEntries(".")
		if reread := f.expanded.GetRoot(root.Name); reread != nil && reread.Path == root.Path {
			entries = reread.ListInputEntries()
		}
		if err := f.completer.Complete(ctx, entries); err != nil || f.completer.Tree() == f.expanded.Tree {
			return entries, err
		}
	}
}

// fetchSourceRefs scans the configuration files in entries for git module sources, and fetches the refs that those
// sources use. It fetches nothing unless a source has a local address, because only such a source can clone this
// checkout and so need its refs.
func (f *inputFetcher) fetchSourceRefs(ctx context.Context, entries []git.Entry) error {
	var all gitSources
	for _, entry := range entries {
		extension := path.Ext(strings.TrimSuffix(entry.Path, ".json"))
		if !slices.Contains([]string{".tf", ".tofu", ".hcl"}, extension) {
			continue
		}
		sources, isCached := f.sources[entry.Path]
		if !isCached {
			// A read error is ignored here, because loading the root has already stored it in the root's Err.
			text, _ := f.expanded.Tree.ReadFile(entry.Path)
			sources = findGitSources(string(text))
			f.sources[entry.Path] = sources
		}
		all.hasLocalAddress = all.hasLocalAddress || sources.hasLocalAddress
		all.refs = append(all.refs, sources.refs...)
	}
	if !all.hasLocalAddress {
		return nil
	}
	return f.completer.FetchRefs(ctx, all.refs)
}

// gitSources summarizes the git sources in a configuration file. Addresses and refs are collected separately, because
// Terragrunt units often take the address from an included file.
type gitSources struct {
	hasLocalAddress bool
	// refs are the values of the ref parameters, except in addresses that are certainly remote.
	refs []string
}

var (
	localGitAddress = textutil.LazyPattern(`git::(file://|[./]|\$\{(get_|path|dirname|abspath))|` +
		`"(file://|\$\{get_).*[?&]ref=`)
	remoteAddress = textutil.LazyPattern(`(https?|ssh)://|\w@[\w.-]+:|"(github\.com|bitbucket\.org|gitlab\.com)/`)
	refParameter  = textutil.LazyPattern(`[?&]ref=([^"&\s]*)`)
)

// findGitSources scans the text of a configuration file for git sources. A ref that is empty or computed is returned as
// [git.AnyTag].
func findGitSources(text string) gitSources {
	sources := gitSources{hasLocalAddress: localGitAddress().MatchString(text)}
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "ref=") {
			continue
		}
		if remoteAddress().MatchString(line) && !localGitAddress().MatchString(line) {
			continue
		}
		for _, match := range refParameter().FindAllStringSubmatch(line, -1) {
			ref, _, _ := strings.Cut(match[1], "//")
			if ref == "" || strings.ContainsAny(ref, "$%") {
				ref = git.AnyTag
			}
			sources.refs = append(sources.refs, ref)
		}
	}
	return sources
}
