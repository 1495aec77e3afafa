package console

import (
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

var addMaskCommand = textutil.LazyPattern(`(?im)^[ \t]*(?:::add-mask::|##\[add-mask\])(.*)\n?`)

// ExtractMaskCommands returns a script's output without the CI runner's add-mask commands, and the secrets that those
// commands name. secrets has each value twice: as written, and with the runner's %-escapes decoded. Both are needed,
// because few scripts escape a percent sign.
func ExtractMaskCommands(output string) (remaining string, secrets []string) {
	decoder := strings.NewReplacer("%0D", "\r", "%0A", "\n", "%25", "%")
	for _, match := range addMaskCommand().FindAllStringSubmatch(output, -1) {
		value := strings.TrimSpace(match[1])
		secrets = append(secrets, value, decoder.Replace(value))
	}
	return addMaskCommand().ReplaceAllString(output, ""), secrets
}
