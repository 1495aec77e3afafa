package backend

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// getHost returns the lower-case host and port of address, whose scheme is optional. It returns "" for an empty
// address, and [Unknown] for one that [parseURL] rejects.
func getHost(address string) string {
	if address == "" {
		return ""
	}
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsed, ok := parseURL(address)
	if !ok {
		return Unknown
	}
	return strings.ToLower(parsed.Host)
}

// parseURL parses address as a URL. It returns false if address is invalid, or if an @ after the host may be the end of
// a password. That happens when a password contains an unescaped slash: [url.Parse] then misreads the credentials as
// the host and the path, which would leak them into the state's location.
func parseURL(address string) (*url.URL, bool) {
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") {
		return nil, false
	}
	return parsed, parsed.Path != "" || !strings.Contains(parsed.RawQuery, "@")
}

// getS3Host returns the host and port of the S3 endpoint. It returns "" for an AWS endpoint, because all of those serve
// the same buckets.
func getS3Host(endpoint string) string {
	if host := getHost(endpoint); !strings.HasSuffix(host, ".amazonaws.com") {
		return host
	}
	return ""
}

// sanitizeURL returns address without its scheme and credentials, or [Unknown] if it is not a valid URL with a host. A
// query may identify the state or contain a token, so parameters that are named like credentials are removed, and the
// others are replaced by a hash.
func sanitizeURL(address string) string {
	parsed, ok := parseURL(address)
	if !ok || parsed.Host == "" {
		return Unknown
	}
	hostAndPath := strings.ToLower(parsed.Host) + strings.TrimSuffix(parsed.Path, "/")
	query := parsed.Query()
	maps.DeleteFunc(query, func(parameter string, _ []string) bool { return isCredentialParameter(parameter) })
	if len(query) == 0 {
		return hostAndPath
	}
	queryHash := sha256.Sum256([]byte(query.Encode()))
	return fmt.Sprintf("%s?%x", hostAndPath, queryHash[:6])
}

func isCredentialParameter(name string) bool {
	keywords := []string{"token", "secret", "pass", "sig", "auth", "credential", "apikey", "api_key"}
	name = strings.ToLower(name)
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.Contains(name, keyword) })
}

// getDatabaseAddress returns host:port/name for a PostgreSQL connection string, in URL or key=value form. The result is
// or contains [Unknown] if connection cannot be parsed safely or lacks a required field.
func getDatabaseAddress(connection string) string {
	const defaultPort = "5432"
	if strings.Contains(connection, "://") {
		parsed, ok := parseURL(connection)
		if !ok || parsed.Host == "" {
			return Unknown
		}
		return parsed.Hostname() + ":" + cmp.Or(parsed.Port(), defaultPort) + parsed.Path
	}
	// Do not parse a connection string with quotes or escapes, because the split at spaces below could mistake part of
	// a password for a setting.
	if strings.ContainsAny(connection, `'\`) {
		return Unknown
	}
	fields := settings{}
	for field := range strings.FieldsSeq(connection) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	port := fields.getOrDefault("port", defaultPort)
	return fields.getRequired("host") + ":" + port + "/" + fields.getRequired("dbname")
}
