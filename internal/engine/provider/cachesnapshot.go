package provider

import (
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// cacheSnapshot is a copy of a [responseCache] that gob can send to another process.
type cacheSnapshot struct {
	// Entries is keyed by [Command.computeCacheKey]. Many entries share one response.
	Entries   map[digest]entrySnapshot
	Responses []responseSnapshot
}

type entrySnapshot struct {
	ResponseDigest  digest
	IsUnimplemented bool
}

// responseSnapshot is one distinct response. Its data is sent separately, because gob would copy a schema of many
// megabytes several times.
type responseSnapshot struct {
	Digest digest
	Size   int
	data   []byte
}

// writeResponses writes the data of each response, which gob omits.
func (s cacheSnapshot) writeResponses(writer io.Writer) error {
	for _, response := range s.Responses {
		if _, err := writer.Write(response.data); err != nil {
			return err
		}
	}
	return nil
}

// takeSnapshot returns a copy of the cache's completed entries, with each distinct response listed once.
func (c *responseCache) takeSnapshot() cacheSnapshot {
	snapshot := cacheSnapshot{Entries: map[digest]entrySnapshot{}}
	isListed := map[digest]bool{}
	for key, value := range c.completedEntries.Range {
		entry := value.(entrySnapshot)
		snapshot.Entries[key.(digest)] = entry
		if !isListed[entry.ResponseDigest] {
			isListed[entry.ResponseDigest] = true
			stored, _ := c.responses.Load(entry.ResponseDigest)
			data := stored.([]byte)
			snapshot.Responses = append(snapshot.Responses, responseSnapshot{entry.ResponseDigest, len(data), data})
		}
	}
	return snapshot
}

// restoreSnapshot adds the entries of snapshot to the cache. It reads the content of their responses from responseData,
// in the format of [cacheSnapshot.writeResponses].
func (c *responseCache) restoreSnapshot(snapshot cacheSnapshot, responseData io.Reader) error {
	responses := map[digest][]byte{}
	for _, response := range snapshot.Responses {
		responses[response.Digest] = make([]byte, response.Size)
		if _, err := io.ReadFull(responseData, responses[response.Digest]); err != nil {
			return err
		}
	}
	for key, entry := range snapshot.Entries {
		restored := newCacheEntry()
		restored.isCached = true
		restored.response = responses[entry.ResponseDigest]
		if entry.IsUnimplemented {
			restored.err = status.Error(codes.Unimplemented, "the provider does not implement this call")
		}
		c.entries.Store(key, restored)
	}
	return nil
}
