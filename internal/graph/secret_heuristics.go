package graph

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// secretSubstrings indicate a secret anywhere in a name.
	secretSubstrings = []string{
		"passw", "passphrase", "passcode", "secret", "token", "credential", "sensitive", "apikey", "privatekey",
		"plaintext",
	}
	// secretWords indicate a secret only as a whole word of a name.
	secretWords = []string{
		"pass", "pw", "pwd", "creds", "auth", "authorization", "bearer", "psk", "pin", "sas", "dsn", "salt",
		"seed", "jwt",
	}
	// secretLastWords indicate, as the last word of a name, free-form content that may hold a secret.
	secretLastWords = []string{
		"key", "keys", "pem", "cert", "certificate", "chain", "license", "signature", "webhook", "wo", "string",
		"kubeconfig", "value", "values", "data", "content", "contents", "body", "payload", "result", "base64", "b64",
		"hex", "json", "yaml", "env", "variables", "parameters", "properties", "settings", "headers", "header",
		"command", "commands", "script", "args", "hash", "md5", "sha1", "sha256", "sha512", "base64sha256",
		"base64sha512", "etag", "material", "code",
	}
	// identifierLastWords indicate, as the last word of a name, an identifier that is not secret.
	identifierLastWords = []string{"id", "ids", "arn", "arns", "name", "type"}
	// secretIdentifiers are the exceptions to identifierLastWords.
	secretIdentifiers = []string{"secret_id", "external_id"}
)

// IsSecretAttributeName reports whether an attribute with this name may hold a secret.
func IsSecretAttributeName(name string) bool {
	words := splitWords(name)
	// Exempt the exact name "Env", which is a common tag for the deployment stage. Lower-case "env" still counts as
	// secret, because it holds environment variables.
	if len(words) == 0 || name == "Env" {
		return false
	}
	if isIdentifierAttributeName(name) && !containsAnySubstring(name, secretIdentifiers) {
		return false
	}
	return ContainsSecretKeyword(name) || slices.Contains(secretLastWords, words[len(words)-1]) || name == "external_id"
}

// ContainsSecretKeyword reports whether text, which is a name or an expression, has a keyword such as "password".
func ContainsSecretKeyword(text string) bool {
	if containsAnySubstring(strings.ToLower(text), secretSubstrings) {
		return true
	}
	words := splitWords(text)
	for i, word := range words {
		// Count "key" only if another word qualifies it, as in "access_key". "key" alone and "each.key" are not
		// secrets.
		isQualifiedKey := word == "key" && i > 0 && words[i-1] != "each"
		if isQualifiedKey || slices.Contains(secretWords, word) {
			return true
		}
	}
	return false
}

// isIdentifierAttributeName reports whether the last word of name marks an identifier, as in vpc_id or role_arn.
func isIdentifierAttributeName(name string) bool {
	lastWord := name[strings.LastIndexByte(name, '_')+1:]
	return slices.Contains(identifierLastWords, lastWord)
}

// isSecretStoreKind reports whether resources of this kind exist to hold secrets, whatever their attributes are named.
func isSecretStoreKind(kind string) bool {
	return containsAnySubstring(kind, secretSubstrings) ||
		strings.HasPrefix(kind, "vault_") ||
		strings.HasPrefix(kind, EphemeralPrefix)
}

// mayContainCredential reports whether text is a webhook URL, a URL with user information or a query, a MySQL DSN
// such as "user:password@tcp(host)", or a setting such as "password=...".
func mayContainCredential(text string) bool {
	if _, afterScheme, isURL := strings.Cut(text, "://"); isURL {
		authority, _, _ := strings.Cut(afterScheme, "/")
		// Ignore a query that starts with "?ref=", because that only selects the version of a module source.
		hasQuery := strings.Contains(afterScheme, "?") && !strings.Contains(afterScheme, "?ref=")
		if hasQuery || strings.Contains(authority, "@") || strings.Contains(afterScheme, "hook") {
			return true
		}
	}
	return strings.Contains(text, "@tcp(") || strings.ContainsAny(text, "= ") && ContainsSecretKeyword(text)
}

func containsAnySubstring(text string, substrings []string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(text, substring) })
}

// splitWords splits snake_case, kebab-case or camelCase text into lower-case words.
func splitWords(text string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, char := range text {
		if unicode.IsUpper(char) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(char))
		previous = char
	}
	isSeparator := func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) }
	return strings.FieldsFunc(spaced.String(), isSeparator)
}
