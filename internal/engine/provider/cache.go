package provider

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type digest = [sha256.Size]byte

// responseCache holds one package's responses to schema and validation calls. It is safe for concurrent use.
type responseCache struct {
	// entries maps a key from [Command.computeCacheKey] to its *cacheEntry.
	entries sync.Map
	// responses maps a response's digest to its data, so that entries with the same large schema share one copy.
	responses sync.Map
	// completedEntries maps the key of each cached entry to its [entrySnapshot]. A snapshot reads this map, so that it
	// need not wait for a call that is in progress.
	completedEntries sync.Map
}

// cacheEntry is the result of one distinct call.
type cacheEntry struct {
	// lock is a channel that serves as a mutex, so that waiting for it can be cancelled. Only its holder calls the
	// provider or uses the other fields.
	lock     chan struct{}
	isCached bool
	response []byte
	err      error
}

func newCacheEntry() *cacheEntry { return &cacheEntry{lock: make(chan struct{}, 1)} }

// getResponse returns the cached response for key. If there is none, it calls fetchResponse and caches the result. kind
// is the kind of provider RPC that fetchResponse makes. Concurrent callers with the same key wait for the first. An
// error other than Unimplemented, or a response with an error diagnostic, is not cached: it may be transient, or
// specific to one root.
func (c *responseCache) getResponse(
	ctx context.Context, kind callKind, key digest, fetchResponse func() ([]byte, error),
) ([]byte, error) {
	stored, _ := c.entries.LoadOrStore(key, newCacheEntry())
	entry := stored.(*cacheEntry)
	select {
	case entry.lock <- struct{}{}:
		defer func() { <-entry.lock }()
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if entry.isCached {
		return entry.response, entry.err
	}
	response, err := fetchResponse()
	responseDigest := sha256.Sum256(response)
	sharedResponse, _ := c.responses.LoadOrStore(responseDigest, response)
	entry.response, entry.err = sharedResponse.([]byte), err
	entry.isCached = err == nil && !hasErrorDiagnostic(kind, response) || status.Code(err) == codes.Unimplemented
	if entry.isCached {
		c.completedEntries.Store(key, entrySnapshot{ResponseDigest: responseDigest, IsUnimplemented: err != nil})
	}
	return entry.response, entry.err
}

// identityPrefixes are the prefixes of the environment variables that select a cloud identity. Setting such a variable
// can change a schema by making a required argument optional, but its value does not matter. The cache key of a schema
// therefore has only the names of these variables. It has the values of other variables, because those may enable
// features.
var identityPrefixes = []string{
	"AWS_", "GOOGLE_APPLICATION_CREDENTIALS=", "CLOUDSDK_",
	"ARM_CLIENT_", "ARM_TENANT_ID=", "ARM_SUBSCRIPTION_ID=", "ARM_OIDC_", "AZURE_",
}

// computeCacheKey returns the [responseCache] key for a provider RPC of the given kind, whose encoded message is
// request. The key is a hash of everything that the response can depend on, apart from the provider package: kind,
// request, the relevant variables of c.Env and, if a validation may read a relative path, c.Dir.
func (c Command) computeCacheKey(kind callKind, request []byte) digest {
	isValidation := kind == validationCall
	var relevantEnv []string
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case hasAnyPrefix(entry, "PWD=", "TF_DATA_DIR=", "TF_PLUGIN_CACHE_DIR="):
		case !isValidation && hasAnyPrefix(entry, "TF_WORKSPACE=", "TF_VAR_"):
		case !isValidation && value != "" && hasAnyPrefix(entry, identityPrefixes...):
			relevantEnv = append(relevantEnv, name)
		default:
			relevantEnv = append(relevantEnv, entry)
		}
	}
	relevantDir := ""
	if isValidation && c.mayUseRelativePath(request) {
		relevantDir = c.Dir
	}
	return sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q", kind, request, relevantEnv, relevantDir))
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// mayUseRelativePath reports whether the provider block in request, or a variable in c.Env, might contain a file path
// that is relative to c.Dir. The provider could read that file during validation, so its response could depend on
// c.Dir.
func (c Command) mayUseRelativePath(request []byte) bool {
	dirEntries, err := os.ReadDir(c.Dir)
	if err != nil || bytes.Contains(request, []byte("../")) {
		return true
	}
	for _, dirEntry := range dirEntries {
		if bytes.Contains(request, []byte(dirEntry.Name())) {
			return true
		}
	}
	return slices.ContainsFunc(c.Env, func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		info, err := os.Stat(filepath.Join(c.Dir, value))
		return err == nil && !info.IsDir()
	})
}
