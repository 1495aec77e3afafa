package redact

import (
	"regexp"
	"sync"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// credentialFormat is a kind of credential that is recognizable without knowing its value. Each starts with a literal
// prefix, so that its pattern is compiled and run only for text that contains the prefix.
type credentialFormat struct {
	prefix     string
	getPattern func() *regexp.Regexp
	// secretGroup is the index of the capturing group to mask, or 0 for the whole match.
	secretGroup int
}

// newTokenFormat returns a format that masks prefix together with the match of suffixPattern that follows it.
func newTokenFormat(prefix, suffixPattern string) credentialFormat {
	return credentialFormat{prefix: prefix, getPattern: textutil.LazyPattern(regexp.QuoteMeta(prefix) + suffixPattern)}
}

// newLabelledFormat returns a format that matches label followed by suffixPattern, and masks only the first capturing
// group of suffixPattern.
func newLabelledFormat(label, suffixPattern string) credentialFormat {
	format := newTokenFormat(label, suffixPattern)
	format.secretGroup = 1
	return format
}

var getCredentialFormats = sync.OnceValue(func() []credentialFormat {
	const awsSecret = `\\?"?\s*[=:]\s*\\?"?([A-Za-z0-9/+]{40})`
	return []credentialFormat{
		// A PEM private key. The pattern allows diff markers and escaped newlines in the key's body, but excludes other
		// punctuation, so that a match cannot extend into the next resource of a plan.
		newTokenFormat("-----BEGIN ",
			`[A-Z ]*PRIVATE KEY[A-Z ]*-----[A-Za-z0-9+/=\s\\:,.-]*?-----END [A-Z ]*-----`),
		newTokenFormat("AKIA", `[A-Z0-9]{16}\b`), // AWS
		newTokenFormat("ASIA", `[A-Z0-9]{16}\b`),
		newLabelledFormat("secret_access_key", awsSecret),
		newLabelledFormat("SECRET_ACCESS_KEY", awsSecret),
		newTokenFormat("AIza", `[\w-]{35}`), // Google
		newTokenFormat("ya29.", `[\w.-]{20,}`),
		newTokenFormat("GOCSPX-", `[\w-]{28}`),
		newLabelledFormat("AccountKey=", `([A-Za-z0-9+/]{40,}=*)`), // Azure
		newLabelledFormat("SharedAccessKey=", `([A-Za-z0-9+/]{40,}=*)`),
		newLabelledFormat("sig=", `([A-Za-z0-9%+/]{40,}=*)`),
		newTokenFormat("gh", `[pousr]_[A-Za-z0-9]{36,}`), // GitHub
		newTokenFormat("github_pat_", `\w{22,}`),
		newTokenFormat("gl", `(?:pat|dt|rt|cbt|ptt|oas|agent)-[\w.-]{20,}`), // GitLab
		newTokenFormat("xox", `[abeprs]-[A-Za-z0-9-]{10,}`),                 // Slack
		newLabelledFormat("hooks.slack.com/services/", `([A-Za-z0-9/]{20,})`),
		newTokenFormat("hvs.", `[\w-]{24,}`),                  // Vault
		newLabelledFormat(".atlasv1.", `([\w-]{40,})`),        // HCP Terraform
		newTokenFormat("sk_live_", `[A-Za-z0-9]{16,}`),        // Stripe
		newTokenFormat("npm_", `[A-Za-z0-9]{36}`),             // npm
		newTokenFormat("AGE-SECRET-KEY-1", `[A-Z0-9]{58}`),    // age
		newTokenFormat("eyJ", `[\w-]{8,}\.eyJ[\w-]+\.[\w-]+`), // a JSON Web Token
		newLabelledFormat("://", `[^\s/:@"]*:([^\s/"]+)@`),    // a password in a URL
	}
})
