package generate

import (
	"path"
	"strings"

	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	// artifactRetentionDays is how long the forge keeps an ordinary artifact. It is long enough to read a plan, and to
	// rerun a failed shard.
	artifactRetentionDays = 7
	// recoveryRetentionDays is how long the forge keeps recovery files. The value is GitHub's default maximum, and
	// GitHub lowers it to the repository's limit if needed.
	recoveryRetentionDays = 90
	// recoveryFilesPattern matches only encrypted files, so that a plaintext state is never uploaded.
	recoveryFilesPattern = recovery.ArtifactDirectory + "/*.age"
)

// getAuditArtifactPattern returns the artifact path of the audit's output directory. Forges interpret that path as a
// glob and expand variables in it, so each special character is replaced with the wildcard "?".
func (g *generator) getAuditArtifactPattern() string {
	return strings.Map(func(character rune) rune {
		if character < ' ' || strings.ContainsRune(`*[]{}\$%!#~`, character) {
			return '?'
		}
		return character
	}, path.Join(g.Dir, spec.AuditDir))
}
