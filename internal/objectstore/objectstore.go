// Package objectstore reads and writes objects in Amazon S3 or an S3-compatible store.
//
// [Bucket.Update] uses conditional writes, so concurrent writers never overwrite each other's changes. The identity is
// selected by the [Settings] that the caller passes, not by this process's environment. No error contains a credential.
package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v6"
	"github.com/minio/minio-go/v7"
)

const (
	// requestTimeout limits the duration of one request, including its retries.
	requestTimeout = 5 * time.Minute
	// maxUpdateAttempts limits the attempts of [Bucket.Update]. It can be high, because every conflict means that
	// another writer succeeded.
	maxUpdateAttempts = 100
	// maxObjectSize is the size in bytes of the largest object that is read. It is enough for an audit record with
	// about a million entries.
	maxObjectSize = 1 << 30
)

var (
	errWriteConflict  = errors.New("another writer changed the object")
	errObjectTooLarge = fmt.Errorf("the object is larger than %d MiB; move it to another key", maxObjectSize>>20)
	errMissingETag    = errors.New("the response has no ETag header; check that the endpoint is an S3 API")
)

// contentTypes maps a file extension to its Content-Type. Any other object is plain text.
var contentTypes = map[string]string{".html": "text/html; charset=utf-8", ".json": "application/json"}

// Bucket accesses the objects under one key prefix. Object names are relative to that prefix.
type Bucket struct {
	name, prefix, region string
	client               *minio.Core
}

// Open returns the bucket at address, which has the form s3://BUCKET/PREFIX. It sends no request.
func Open(address string, settings Settings) (*Bucket, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(address, "s3://"), "/")
	client, err := newS3Client(settings)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return &Bucket{name: name, prefix: strings.Trim(prefix, "/"), region: settings.getRegion(), client: client}, nil
}

func (b *Bucket) getKey(name string) string { return path.Join(b.prefix, name) }

// GetLocation returns the s3:// URL of the named object.
func (b *Bucket) GetLocation(name string) string { return "s3://" + b.name + "/" + b.getKey(name) }

// Get returns the content of the named object, or nil if it does not exist.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	data, _, err := b.getObject(ctx, name)
	return data, b.wrapError("reading", name, err)
}

// getObject returns the content and the ETag of the named object. It returns nil data and an empty etag if the object
// does not exist.
func (b *Bucket) getObject(ctx context.Context, name string) (data []byte, etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var options minio.GetObjectOptions
	// Disable compression, because a compressed response may have a weak ETag, which no conditional write matches.
	options.Set("Accept-Encoding", "identity")
	body, info, _, err := b.client.GetObject(ctx, b.name, b.getKey(name), options)
	switch {
	case getErrorCode(err) == minio.NoSuchKey:
		return nil, "", nil
	case getErrorCode(err) == minio.AccessDenied:
		return nil, "", fmt.Errorf("%w; the role needs s3:GetObject, and s3:ListBucket to detect a missing object",
			b.describeError(err))
	case err != nil:
		return nil, "", err
	}
	defer body.Close()
	if info.ETag == "" {
		return nil, "", errMissingETag
	}
	if info.Size > maxObjectSize {
		return nil, "", errObjectTooLarge
	}
	data, err = io.ReadAll(io.LimitReader(body, maxObjectSize+1))
	if err != nil {
		return nil, "", err
	}
	if len(data) > maxObjectSize {
		return nil, "", errObjectTooLarge
	}
	return data, info.ETag, nil
}

// Put creates or replaces the named object.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.wrapError("writing", name, b.putObject(ctx, name, data, minio.PutObjectOptions{}))
}

// Create writes the named object unless it exists. An existing object is not an error, because an earlier attempt at
// this request, whose response was lost, may have written it.
func (b *Bucket) Create(ctx context.Context, name string, data []byte) error {
	err := b.putIfUnchanged(ctx, name, data, "")
	if errors.Is(err, errWriteConflict) {
		return nil
	}
	return b.wrapError("writing", name, err)
}

// Update replaces the content of the named object with the result of calling change on it. change receives nil if the
// object does not exist, and can return nil to leave the object unchanged. If another writer changes the object first,
// Update calls change again with the new content.
func (b *Bucket) Update(ctx context.Context, name string, change func(old []byte) ([]byte, error)) error {
	delays := &backoff.ExponentialBackOff{
		InitialInterval: 10 * time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: time.Second / 3,
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := b.attemptUpdate(ctx, name, change)
		if errors.Is(err, errWriteConflict) {
			return struct{}{}, err
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(delays), backoff.WithMaxTries(maxUpdateAttempts), backoff.WithMaxElapsedTime(0))
	switch failure := backoff.AsRetryError(err); {
	case failure == nil:
		return nil
	case errors.Is(failure.Cause, backoff.ErrPermanent):
		return failure.LastErr
	case errors.Is(failure.Cause, backoff.ErrExhausted):
		return fmt.Errorf("%w in each of %d attempts; try again later", failure.LastErr, maxUpdateAttempts)
	default:
		return b.wrapError("updating", name, failure.Cause)
	}
}

// attemptUpdate makes one attempt of [Bucket.Update]. The error wraps errWriteConflict if another writer changed the
// object between the read and the write.
func (b *Bucket) attemptUpdate(ctx context.Context, name string, change func(old []byte) ([]byte, error)) error {
	old, etag, err := b.getObject(ctx, name)
	if err != nil {
		return b.wrapError("reading", name, err)
	}
	data, err := change(old)
	if data == nil || err != nil {
		return b.wrapError("updating", name, err)
	}
	return b.wrapError("writing", name, b.putIfUnchanged(ctx, name, data, etag))
}

// putIfUnchanged writes data to the named object, but only if the object's ETag is still etag. An empty etag requires
// that the object does not exist. If the condition does not hold, it returns errWriteConflict.
func (b *Bucket) putIfUnchanged(ctx context.Context, name string, data []byte, etag string) error {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	err := b.putObject(ctx, name, data, options)
	if isWriteConflict(err) {
		return errWriteConflict
	}
	return err
}

// putObject writes data to the named object in one request, never as a multipart upload. options holds the request's
// preconditions.
func (b *Bucket) putObject(ctx context.Context, name string, data []byte, options minio.PutObjectOptions) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options.ContentType = cmp.Or(contentTypes[path.Ext(name)], "text/plain; charset=utf-8")
	// This disables aws-chunked encoding, which some stores reject. The signature still covers sha256Hex.
	options.DisableContentSha256 = true
	sha256Hex := fmt.Sprintf("%x", sha256.Sum256(data))
	// Send Content-MD5, because a bucket with Object Lock rejects a write without it.
	md5Sum := md5.Sum(data)
	md5Base64 := base64.StdEncoding.EncodeToString(md5Sum[:])
	body := bytes.NewReader(data)
	_, err := b.client.PutObject(ctx, b.name, b.getKey(name), body, body.Size(), md5Base64, sha256Hex, options)
	return err
}

// GetSize returns the size of the named object in bytes.
func (b *Bucket) GetSize(ctx context.Context, name string) (int64, error) {
	info, err := b.statObject(ctx, b.getKey(name))
	return info.Size, b.wrapError("reading", name, err)
}

// GetVersionID returns the ID of the newest version at key, or "" if the bucket is not versioned. key is used
// verbatim, without the prefix.
func (b *Bucket) GetVersionID(ctx context.Context, key string) (string, error) {
	info, err := b.statObject(ctx, key)
	if err != nil || info.VersionID == "null" {
		return "", b.wrapError("reading", key, err)
	}
	return info.VersionID, nil
}

func (b *Bucket) statObject(ctx context.Context, key string) (minio.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
}

// PresignURL returns a URL with which anyone can read the named object until lifetime has passed.
func (b *Bucket) PresignURL(ctx context.Context, name string, lifetime time.Duration) (string, error) {
	link, err := b.client.PresignedGetObject(ctx, b.name, b.getKey(name), lifetime, nil)
	if err != nil {
		return "", b.wrapError("signing a link to", name, err)
	}
	return link.String(), nil
}
