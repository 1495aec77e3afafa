// Package provider runs providers on behalf of an engine, so that the engine need not hash them and load their
// schemas again for each command.
//
// The engine connects through TF_REATTACH_PROVIDERS to a relay, a gRPC proxy that forwards calls as bytes. Every
// configured provider instance has its own process, in its root's directory and environment. Only schemas and the
// validation of provider blocks are cached, in memory. No process or socket outlasts its [Session], or the
// [process.Guard] when Sluice is killed. An apply uses a [HostedSession], which outlives Sluice.
package provider

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// Package is a provider that the engine has installed and verified.
type Package struct {
	Address, Version string

	executable string
	// verifiedInfo describes executable just after the engine verified it.
	verifiedInfo fs.FileInfo
	// protocolVersion is zero until a process of the package has completed its handshake.
	protocolVersion atomic.Int32
	// needsSchemaCall is set for an older provider, which initialises itself during the schema RPC. Each of its
	// processes must therefore receive that RPC.
	needsSchemaCall atomic.Bool
	cache           responseCache
}

// Open returns the package that is installed in dir. It finds the executable by the same rule as the engines.
func Open(address, version, dir string) (*Package, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	namePrefix := "terraform-provider-" + getTypeName(address)
	for _, entry := range entries {
		suffix, hasPrefix := strings.CutPrefix(entry.Name(), namePrefix)
		if hasPrefix && !entry.IsDir() && (suffix == "" || suffix[0] == '_' || suffix[0] == '.') {
			pkg := &Package{Address: address, Version: version, executable: filepath.Join(dir, entry.Name())}
			pkg.verifiedInfo, err = os.Stat(pkg.executable)
			return pkg, err
		}
	}
	return nil, fmt.Errorf("provider %s: directory %s has no executable named %s", address, dir, namePrefix)
}

// getTypeName returns the last segment of a provider's address, such as "aws".
func getTypeName(address string) string { return path.Base(address) }

// checkExecutableUnchanged returns an error if the provider's executable was replaced or modified after the engine
// verified it.
func (p *Package) checkExecutableUnchanged() error {
	current, err := os.Stat(p.executable)
	if err != nil {
		return err
	}
	isUnchanged := os.SameFile(current, p.verifiedInfo) &&
		current.Size() == p.verifiedInfo.Size() && current.ModTime().Equal(p.verifiedInfo.ModTime())
	if !isUnchanged {
		return fmt.Errorf("provider executable %s changed after it was checked against the lock file; "+
			"check that no other process writes to that file, and run again", p.executable)
	}
	return nil
}
