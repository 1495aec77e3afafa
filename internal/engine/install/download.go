package install

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v6"
	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxAttempts       = 4
	initialRetryDelay = 500 * time.Millisecond
	maxRetryDelay     = time.Minute
	// idleTimeout limits the time without received data. The total time of a download is not limited.
	idleTimeout      = time.Minute
	progressInterval = 5 * time.Second
)

var (
	errInsecureURL = errors.New("insecure URL: downloads must use https, except on loopback; check SLUICE_MIRROR")
	errNotFound    = errors.New("not found")
)

// downloader saves files from baseURL in dir.
type downloader struct {
	baseURL  *url.URL
	dir      string
	progress io.Writer
}

// downloadFile downloads the file name from d.baseURL into d.dir, and returns its SHA-256 in hexadecimal. A file of
// more than maxSize bytes is an error. After a transient failure it repeats the whole download, because a retrying HTTP
// client would not detect a truncated body.
func (d downloader) downloadFile(ctx context.Context, name string, maxSize int64) (checksum string, err error) {
	delays := &backoff.ExponentialBackOff{InitialInterval: initialRetryDelay, Multiplier: 2, MaxInterval: maxRetryDelay}
	logRetry := func(err error, delay time.Duration) {
		fmt.Fprintf(d.progress, "%s: %v; trying again in %s\n", name, err, delay)
	}
	checksum, err = backoff.Retry(ctx, func() (string, error) {
		checksum, err := d.attemptDownload(ctx, name, maxSize)
		if errors.Is(err, errTooLarge) || errors.Is(err, errInsecureURL) {
			return "", backoff.Permanent(err)
		}
		return checksum, err
	}, backoff.WithBackOff(delays), backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(logRetry))
	if err == nil {
		return checksum, nil
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	publicURL := d.baseURL.JoinPath(name)
	publicURL.User, publicURL.RawQuery = nil, ""
	return "", fmt.Errorf("%s: %w", publicURL, backoff.AsRetryError(err).LastErr)
}

// attemptDownload makes one attempt to download the file name, as [downloader.downloadFile] describes. It fails if no
// data arrives for idleTimeout.
func (d downloader) attemptDownload(ctx context.Context, name string, maxSize int64) (checksum string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idleTimer := time.AfterFunc(idleTimeout, func() { cancel(fmt.Errorf("no data received for %s", idleTimeout)) })
	defer idleTimer.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.baseURL.JoinPath(name).String(), nil)
	if err != nil {
		return "", err
	}
	// Request the file unencoded. Some servers send a .tar.gz with "Content-Encoding: gzip", which net/http would
	// otherwise decompress.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Transport: httpsOnlyTransport{}}).Do(request)
	if err != nil {
		// Unwrap the error to remove its URL, which after a redirect contains a signature that grants access.
		return "", errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", newStatusError(response)
	}
	if response.ContentLength > maxSize {
		return "", newTooLargeError(maxSize)
	}
	hash := sha256.New()
	reporter := &progressReporter{name: name, output: d.progress, idleTimer: idleTimer, lastReport: time.Now()}
	content := io.TeeReader(response.Body, io.MultiWriter(hash, reporter))
	err = writeLimitedFile(filepath.Join(d.dir, name), content, maxSize, 0o644)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// newStatusError returns the error for a response whose status is not 200. The error is permanent for [backoff.Retry]
// unless the status is 429 or 5xx, in which case it carries the delay of any Retry-After header.
func newStatusError(response *http.Response) error {
	err := errors.New(response.Status)
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return backoff.Permanent(errNotFound)
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
		return backoff.Permanent(err)
	case response.Header.Get("Retry-After") == "":
		return err
	}
	// DefaultBackoff parses both forms of Retry-After.
	delay := retryablehttp.DefaultBackoff(initialRetryDelay, maxRetryDelay, 0, response)
	return fmt.Errorf("%w (%w)", err, &backoff.RetryAfterError{Duration: min(delay, maxRetryDelay)})
}

// httpsOnlyTransport rejects plain HTTP, except to a loopback address. As a transport, it also checks redirects.
type httpsOnlyTransport struct{}

func (httpsOnlyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, errInsecureURL
	}
	return http.DefaultTransport.RoundTrip(request)
}

// progressReporter receives a copy of the downloaded data. It resets idleTimer on each write, and prints the size so
// far to output every progressInterval.
type progressReporter struct {
	name       string
	output     io.Writer
	idleTimer  *time.Timer
	byteCount  int
	lastReport time.Time
}

func (r *progressReporter) Write(data []byte) (int, error) {
	r.idleTimer.Reset(idleTimeout)
	r.byteCount += len(data)
	if time.Since(r.lastReport) >= progressInterval {
		r.lastReport = time.Now()
		fmt.Fprintf(r.output, "%s: %d MiB downloaded so far\n", r.name, r.byteCount>>20)
	}
	return len(data), nil
}
