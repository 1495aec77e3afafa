// Package modulesource parses a module's source into the identity of the module and the pin that selects its version.
//
// Sources that fetch the same code give the same [Module], which never contains a credential.
package modulesource

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// Kind is the type of a module source.
type Kind uint8

// The kinds of source that can be pinned.
const (
	Git Kind = iota + 1
	Mercurial
	OCI
	Registry
)

// Module identifies a module independently of its version.
type Module struct {
	Kind Kind
	// Package is the address of what is downloaded. Subdir is the module's directory in it, or "".
	Package, Subdir string
}

func (m Module) String() string {
	name := m.Package
	switch m.Kind {
	case Mercurial:
		name = "hg::" + name
	case OCI:
		name = "oci://" + name
	}
	if m.Subdir != "" {
		name += "//" + m.Subdir
	}
	return name
}

// GetShortName returns the path segment that names the module, such as vpc.
func (m Module) GetShortName() string {
	if m.Subdir == "" && m.Kind == Registry {
		// Return the second-to-last segment, because a registry address ends in namespace/name/provider.
		return path.Base(path.Dir(m.Package))
	}
	return path.Base(cmp.Or(m.Subdir, m.Package))
}

var (
	// registryPattern matches [host/]namespace/name/provider.
	registryPattern = textutil.LazyPattern(`^([\w-]+(\.[\w-]+)+(:\d+)?/)?[\w-]+/[\w-]+/[a-zA-Z0-9]+$`)
	// scpStylePattern matches the start of user@host:path.
	scpStylePattern = textutil.LazyPattern(`^[\w.-]+@[\w.-]+:`)
	// shorthandPattern matches a GitHub or Bitbucket repository, and then a subdirectory that needs no double slash.
	shorthandPattern = textutil.LazyPattern(`^((?i:github\.com|bitbucket\.org)/[^/]+/[^/]+)(.*)$`)
)

// Parse parses the source and version arguments of a module call.
// It returns false for a source that cannot be pinned, such as a local path or an archive.
func Parse(source, version string) (pin Pin, ok bool) {
	address, rawQuery, _ := strings.Cut(source, "?")
	address, subdir := splitSubdir(address)
	if match := shorthandPattern().FindStringSubmatch(address); match != nil {
		address = "git::https://" + match[1]
		subdir = match[2] + "/" + subdir
	}
	// pinKeys are the query parameters that may hold the pin. The first one that is set holds it. If none is set,
	// pin.Key is the last one, which is where a new pin is written.
	var pinKeys []string
	switch {
	case strings.HasPrefix(address, "hg::"):
		pin.Module = Module{Kind: Mercurial, Package: normalizeRepository(strings.TrimPrefix(address, "hg::"))}
		pinKeys = []string{"ref", "rev"}
	case strings.HasPrefix(address, "git::"), scpStylePattern().MatchString(address):
		pin.Remote = strings.TrimPrefix(address, "git::")
		pin.Module = Module{Kind: Git, Package: normalizeRepository(pin.Remote)}
		pinKeys = []string{"ref"}
	case strings.HasPrefix(address, "oci://"):
		pin.Module = Module{Kind: OCI, Package: normalizeAddress(strings.TrimPrefix(address, "oci://"))}
		pinKeys = []string{"digest", "tag"}
	case strings.HasPrefix(address, "tfr://"):
		pin.Module = Module{Kind: Registry, Package: normalizeRegistryAddress(strings.TrimPrefix(address, "tfr://"))}
		pinKeys = []string{"version"}
	case registryPattern().MatchString(address):
		pin.Module = Module{Kind: Registry, Package: normalizeRegistryAddress(address)}
		pin.Value = version
	default:
		return Pin{}, false
	}
	pin.Module.Subdir = path.Clean("/" + subdir)[1:]
	query, _ := url.ParseQuery(rawQuery)
	for _, key := range pinKeys {
		pin.Key, pin.Value = key, query.Get(key)
		if pin.Value != "" {
			break
		}
	}
	return pin, true
}

// ParseName parses a module name that a user typed. Besides the sources that [Parse] accepts, it accepts a repository
// URL and the result of [Module.String]. It returns false for any other name.
func ParseName(name string) (Pin, bool) {
	if pin, ok := Parse(name, ""); ok {
		return pin, true
	}
	host, _, _ := strings.Cut(name, "/")
	if !strings.Contains(name, "://") && strings.Contains(strings.Trim(host, "."), ".") {
		name = "https://" + name
	}
	if _, err := origin.Parse(name); err != nil || strings.Contains(name, "::") {
		return Pin{}, false
	}
	return Parse("git::"+name, "")
}

// splitSubdir splits address at the first double slash after its scheme.
func splitSubdir(address string) (packageAddress, subdir string) {
	schemeLength := 0
	if index := strings.Index(address, "://"); index >= 0 {
		schemeLength = index + len("://")
	}
	packageAddress, subdir, _ = strings.Cut(address[schemeLength:], "//")
	return address[:schemeLength] + packageAddress, subdir
}

// normalizeRepository returns the host and path of a repository. It omits the port, which differs for SSH and HTTPS.
func normalizeRepository(address string) string {
	if remote, err := origin.Parse(address); err == nil {
		host, _, _ := strings.Cut(remote.Host, ":")
		return strings.ToLower(host + "/" + remote.Repository)
	}
	// origin.Parse rejects a local directory and a path with no owner segment, so normalize those addresses here.
	if parsed, err := url.Parse(address); err == nil {
		address = strings.ToLower(parsed.Hostname()) + parsed.Path
	} else {
		withoutUser := address[strings.LastIndexByte(address, '@')+1:]
		address = strings.Replace(withoutUser, ":", "/", 1)
	}
	return strings.TrimSuffix(strings.TrimRight(address, "/"), ".git")
}

// normalizeRegistryAddress returns address as [normalizeAddress] does, and also removes the host of the public
// Terraform or OpenTofu registry. An address without a host refers to that registry too.
func normalizeRegistryAddress(address string) string {
	address = strings.TrimPrefix(normalizeAddress(address), "registry.terraform.io/")
	return strings.TrimPrefix(address, "registry.opentofu.org/")
}

// normalizeAddress returns address, which has no scheme, in lower case and without a user name or password.
func normalizeAddress(address string) string {
	authority, _, _ := strings.Cut(address, "/")
	withoutUser := address[strings.LastIndexByte(authority, '@')+1:]
	return strings.ToLower(strings.Trim(withoutUser, "/"))
}
