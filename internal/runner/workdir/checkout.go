package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The names of the files and directories that the engines and git manage.
const (
	dataDirectory       = ".terraform"
	terragruntDirectory = ".terragrunt-cache"
	gitDirectory        = ".git"
	dependencyLockFile  = ".terraform.lock.hcl"
	erroredStateFile    = "errored.tfstate"
)

// budget limits how many files and bytes are copied or hard-linked into one working directory.
type budget struct {
	// optionalEntries is how many files and directories that the root is not known to need may be mirrored.
	optionalEntries int
	// copiedFiles and copiedBytes bound the copies. Once either limit is reached, further files are hard-linked
	// instead.
	copiedFiles int
	copiedBytes int64
}

// divideBudget returns the budget of one of rootCount roots: an equal share of the run's total, within fixed limits.
func divideBudget(rootCount int) budget {
	return budget{
		optionalEntries: computeShare(200_000, rootCount, 100, 5_000),
		copiedFiles:     computeShare(100_000, rootCount, 200, 2_000),
		copiedBytes:     int64(computeShare(1<<30, rootCount, 1<<20, 128<<20)),
	}
}

// divideProgramEntries returns the value of budget.optionalEntries for each of the programRootCount roots that run
// programs, which may use any path. It is larger than the usual budget, because a program that walks a tree does not
// follow symbolic links, so linking a directory instead of mirroring it can change the program's result.
func divideProgramEntries(programRootCount int) int {
	return computeShare(200_000, programRootCount, 200, 100_000)
}

// computeShare returns total divided by rootCount, clamped to the range from minShare to maxShare.
func computeShare(total, rootCount, minShare, maxShare int) int {
	return min(max(total/max(rootCount, 1), minShare), maxShare)
}

// Checkout creates private working directories from one work tree. It is safe for concurrent use.
type Checkout struct {
	pool   *Pool
	top    string
	budget budget
	// programEntries replaces budget.optionalEntries for a root that runs programs and declares no inputs.
	programEntries int
	// containsRoot is the set of each root's directory and the directories above it.
	containsRoot map[string]bool
	// entryCounts caches countEntries.
	entryCounts sync.Map

	mu sync.Mutex
	// isWatching and baseline are set between StartWatch and StopWatch. The baseline is taken on demand.
	isWatching bool
	baseline   snapshot
	// writtenFiles holds the files that a plan was seen to write. Later directories copy them.
	writtenFiles []string
}

// NewCheckout returns a Checkout for the work tree whose top-level directory is top. rootDirs has the directories of
// its roots, relative to top and with forward slashes. programRootCount is the number of those roots that are known to
// run programs.
func (p *Pool) NewCheckout(top string, rootDirs []string, programRootCount int) (*Checkout, error) {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return nil, err
	}
	checkout := &Checkout{
		pool: p, top: top, containsRoot: map[string]bool{},
		budget: divideBudget(len(rootDirs)), programEntries: divideProgramEntries(programRootCount),
	}
	for _, rootDir := range rootDirs {
		for path := checkout.joinPath(rootDir); !checkout.containsRoot[path]; path = filepath.Dir(path) {
			checkout.containsRoot[path] = true
		}
	}
	return checkout, nil
}

func (c *Checkout) joinPath(relativePath string) string {
	return filepath.Join(c.top, filepath.FromSlash(relativePath))
}

// countEntries counts the files and directories in directory, at every depth. It returns at most limit+1.
func (c *Checkout) countEntries(directory string, limit int) int {
	type cacheKey struct {
		directory string
		limit     int
	}
	if count, ok := c.entryCounts.Load(cacheKey{directory, limit}); ok {
		return count.(int)
	}
	count := 0
	_ = filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		count++
		switch {
		case count > limit:
			return fs.SkipAll
		case err == nil && entry.IsDir() && (isCache(path) || c.mustShare(path)):
			return fs.SkipDir
		}
		return nil
	})
	c.entryCounts.Store(cacheKey{directory, limit}, count)
	return count
}

// isCache reports whether path is a .terraform or .terragrunt-cache directory, which init fills. A working directory
// never links to one in the checkout.
func isCache(path string) bool {
	name := filepath.Base(path)
	return name == dataDirectory || name == terragruntDirectory
}

// mustShare reports whether a working directory must link to path and never copy it. That is true of a .git directory,
// a local state and the pool's own parent directory.
func (c *Checkout) mustShare(path string) bool {
	name := filepath.Base(path)
	if name == gitDirectory {
		info, err := os.Lstat(path)
		return err == nil && info.IsDir()
	}
	return path == c.pool.parent || name == "terraform.tfstate.d" ||
		strings.HasSuffix(name, ".tfstate") || strings.HasSuffix(name, ".tfstate.backup")
}
