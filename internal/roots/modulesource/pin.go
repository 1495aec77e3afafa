package modulesource

import (
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Pin is a parsed source: a module, and the value that selects its version.
type Pin struct {
	Module Module
	// Key is the query parameter of the source that holds the pin. It is "" if the version argument holds it.
	Key string
	// Value is "" if the source is not pinned.
	Value string
	// Remote is a git module's address, in the form that git accepts. It may contain a credential.
	Remote string
}

var (
	// exactVersionPattern matches a constraint that allows one version. It captures the numbers and the suffix.
	exactVersionPattern = textutil.LazyPattern(`^\s*=?\s*v?(\d+(?:\.\d+){0,2})([-+][\w.+-]+)?\s*$`)
	commitPattern       = textutil.LazyPattern(`^[0-9a-f]{7,64}$`)
	// releasePattern matches a name that ends in a three-part version, such as vpc/v1.2.3.
	releasePattern = textutil.LazyPattern(`(^|[^\d.])\d+\.\d+\.\d+([-+][\w.+-]+)?$`)
)

// IsCommit reports whether ref is a full or abbreviated commit id.
func IsCommit(ref string) bool { return commitPattern().MatchString(ref) }

// IsDigest reports whether pin is an OCI digest.
func IsDigest(pin string) bool { return strings.HasPrefix(pin, "sha256:") }

// IsContentAddressed reports whether the pin is a commit or a digest, whose content cannot change.
func (p Pin) IsContentAddressed() bool {
	return p.Key == "digest" || p.Module.Kind != OCI && p.Module.Kind != Registry && IsCommit(p.Value)
}

// MatchesVersion reports whether the pin selects version, allowing for different spellings and abbreviated commits.
func (p Pin) MatchesVersion(version string) bool {
	switch {
	case p.Module.Kind == Registry:
		pinned := ParseExactVersion(p.Value)
		return pinned != "" && pinned == ParseExactVersion(version)
	case p.IsContentAddressed() && IsCommit(p.Value) && IsCommit(version):
		return strings.HasPrefix(p.Value, version) || strings.HasPrefix(version, p.Value)
	}
	return p.Value == version
}

// ParseExactVersion returns the only version that a registry constraint allows, in three parts such as 1.4.0. It
// returns "" if constraint is not a single exact version.
func ParseExactVersion(constraint string) string {
	match := exactVersionPattern().FindStringSubmatch(constraint)
	if match == nil {
		return ""
	}
	numbers, suffix := match[1], match[2]
	return numbers + strings.Repeat(".0", 2-strings.Count(numbers, ".")) + suffix
}

// DescribeUnpinned returns the reason why the pin does not select one fixed version, and advice on how to correct that.
// problem is a phrase to put after the module's name, such as "has no version". Both results are "" if the pin selects
// one fixed version.
func (p Pin) DescribeUnpinned() (problem, advice string) {
	switch isRegistry := p.Module.Kind == Registry; {
	case isRegistry && p.Value == "":
		return "has no version", "set version to one release"
	case isRegistry && ParseExactVersion(p.Value) == "":
		return "allows the versions " + strconv.Quote(p.Value), "set version to one release"
	case isRegistry, p.Key == "digest", IsCommit(p.Value), releasePattern().MatchString(p.Value):
		return "", ""
	case p.Value == "":
		return "has no " + p.Key, "add ?" + p.Key + "= with a release such as v1.2.3"
	}
	return "follows " + strconv.Quote(p.Value), "set " + p.Key + " to a commit, or to a release such as v1.2.3"
}
