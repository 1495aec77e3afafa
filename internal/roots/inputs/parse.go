package inputs

import (
	"cmp"
	"context"
	"errors"
	"path"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// Cache holds parsed files by blob id, for any number of trees.
type Cache struct {
	// KeepsAllBlocks makes [Tree.ParseFile] use [hclread.FullTerraform] instead of [hclread.Terraform].
	KeepsAllBlocks bool
	// files maps a cacheKey to a *cacheEntry. linkTargets maps the blob id of a symbolic link to its target.
	files, linkTargets sync.Map
	// Parsing allocates ten times more memory than it retains, so on a small heap the garbage collector would run
	// constantly. gcBallast raises the heap size at which it runs. It is never accessed, so it is never paged in.
	gcBallast []byte
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{gcBallast: make([]byte, 12<<20)} }

type cacheKey struct {
	blobID  string
	dialect hclread.Dialect
	isJSON  bool
}

type cacheEntry struct {
	once sync.Once
	file *hclread.File
}

// ParseFile returns the outline of the file at name, after following symbolic links, or nil if there is no such file.
func (t *Tree) ParseFile(name string, dialect hclread.Dialect) *hclread.File {
	entry, exists := t.ResolveFile(name)
	if !exists {
		return nil
	}
	if dialect == hclread.Terraform && t.cache.KeepsAllBlocks {
		dialect = hclread.FullTerraform
	}
	key := cacheKey{blobID: entry.ID, dialect: dialect, isJSON: hclread.IsJSONFile(name)}
	stored, isStored := t.cache.files.Load(key)
	if !isStored {
		stored, _ = t.cache.files.LoadOrStore(key, &cacheEntry{})
	}
	cached := stored.(*cacheEntry)
	cached.once.Do(func() {
		data, err := t.readBlob(entry.Path)
		switch {
		case err == nil:
			cached.file = hclread.ParseFile(data, dialect, key.isJSON)
		case errors.Is(err, git.ErrTooLarge):
			cached.file = &hclread.File{Err: &hclread.Error{Line: 1, Message: git.ErrTooLarge.Error() + "; split it"}}
		default:
			// Return an empty outline; Tree.Err reports the read error to the caller. Remove the cache entry, so that a
			// later load reads the blob again.
			cached.file = &hclread.File{}
			t.cache.files.Delete(key)
		}
	})
	return cached.file
}

// ParseConfigurations parses, in parallel, the configuration files at any depth in dir.
// It returns the directories that contain one.
func (t *Tree) ParseConfigurations(ctx context.Context, dir string) (configDirs []string, err error) {
	var names []string
	seenDirs := map[string]bool{}
	for _, entry := range t.ListEntries(dir) {
		isConfiguration := t.IsLoadedConfiguration(entry.Path) || IsUnitFile(path.Base(entry.Path))
		if !isConfiguration || git.IsInEngineCache(entry.Path) {
			continue
		}
		names = append(names, entry.Path)
		if parent := getParentDir(entry.Path); !seenDirs[parent] {
			seenDirs[parent] = true
			configDirs = append(configDirs, parent)
		}
	}
	t.parseInParallel(ctx, names)
	return configDirs, cmp.Or(ctx.Err(), t.Err())
}

// parseInParallel adds the configuration files at names to the cache. It stops early if ctx is canceled.
func (t *Tree) parseInParallel(ctx context.Context, names []string) {
	var startedCount atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for ctx.Err() == nil {
				index := int(startedCount.Add(1)) - 1
				if index >= len(names) {
					return
				}
				dialect := hclread.Terraform
				if IsUnitFile(path.Base(names[index])) {
					dialect = hclread.Terragrunt
				}
				t.ParseFile(names[index], dialect)
			}
		})
	}
	workers.Wait()
}
