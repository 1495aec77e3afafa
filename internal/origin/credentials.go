package origin

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// minSecretLength is the length of the shortest value that counts as a secret. It excludes values such as "git" or "1",
// which also occur in unrelated text.
const minSecretLength = 6

var (
	// scpWithPassword matches user:password@host:path.
	scpWithPassword = textutil.LazyPattern(`^([^/@:]+:[^/]*)@([^/@:]+:.*)$`)
	// embeddedURL matches a URL in a message, up to the quote or space that ends it.
	embeddedURL = textutil.LazyPattern(`[A-Za-z][A-Za-z0-9+.-]*://[^\s'"]+`)
)

// addressParts is a remote's address, split around the parts that can hold a credential.
type addressParts struct {
	// scheme ends with "://", and is empty for an scp-like address or a local path.
	scheme, userInfo, location, query string
}

// splitAddress splits address, a git remote's URL, scp-like address or local path, into its parts. It also accepts an
// address that url.Parse rejects, such as one whose password has an unescaped slash.
func splitAddress(address string) addressParts {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		if match := scpWithPassword().FindStringSubmatch(address); match != nil {
			return addressParts{userInfo: match[1], location: match[2]}
		}
		return addressParts{location: address}
	}
	authority := rest
	if _, err := url.Parse("https://" + rest); err == nil {
		authority = rest[:strings.IndexAny(rest+"/", "/?#")]
	}
	parts := addressParts{scheme: scheme + "://", location: rest}
	if userInfo, _, found := strings.CutLast(authority, "@"); found {
		parts.userInfo, parts.location = userInfo, rest[len(userInfo)+1:]
	}
	if start := strings.IndexAny(parts.location, "?#"); start >= 0 {
		parts.location, parts.query = parts.location[:start], parts.location[start+1:]
	}
	return parts
}

// hasLoginName reports whether p is an SSH address, in which the user name is a login name and not a secret. In an HTTP
// address, the user name may be a token.
func (p addressParts) hasLoginName() bool { return p.scheme == "" || strings.Contains(p.scheme, "ssh") }

// StripCredentials returns address without its password, query and fragment, and without its user name unless that
// is an SSH login name.
func StripCredentials(address string) string {
	parts := splitAddress(address)
	if user, _, _ := strings.Cut(parts.userInfo, ":"); user != "" && parts.hasLoginName() {
		return parts.scheme + user + "@" + parts.location
	}
	return parts.scheme + parts.location
}

// ListSecrets returns the values in address that may be credentials, both as written and percent-decoded.
func ListSecrets(address string) []string {
	parts := splitAddress(address)
	user, password, _ := strings.Cut(parts.userInfo, ":")
	values := []string{password}
	// Treat the user name as the secret if there is no real password, because GitHub and Gitea accept a token as the
	// user name, with no password or with the placeholder "x-oauth-basic".
	if !parts.hasLoginName() && (len(password) < minSecretLength || password == "x-oauth-basic") {
		values = []string{user}
	}
	isSeparator := func(character rune) bool { return character == '&' || character == '#' }
	for parameter := range strings.FieldsFuncSeq(parts.query, isSeparator) {
		values = append(values, parameter[strings.IndexByte(parameter, '=')+1:])
	}
	var secrets []string
	for _, value := range values {
		decoded, _ := url.PathUnescape(value) // For an invalid escape, decoded is empty and is dropped below.
		secrets = append(secrets, value, decoded)
	}
	isTooShort := func(secret string) bool { return len(secret) < minSecretLength }
	return slices.Compact(slices.DeleteFunc(secrets, isTooShort))
}

// RedactText removes from text the credentials of every URL in it, and any other occurrence of address's secrets.
func RedactText(text, address string) string {
	text = embeddedURL().ReplaceAllStringFunc(text, StripCredentials)
	for _, secret := range ListSecrets(address) {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
