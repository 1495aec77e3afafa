package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// newSettings returns static keys for endpoint, followed by overrides. It disables the instance metadata service and
// the user's shared files.
func newSettings(t *testing.T, endpoint string, overrides ...string) Settings {
	missingFile := filepath.Join(t.TempDir(), "missing")
	return ParseEnviron(append([]string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_SHARED_CREDENTIALS_FILE=" + missingFile, "AWS_CONFIG_FILE=" + missingFile,
		"AWS_ACCESS_KEY_ID=" + testenv.AccessKey, "AWS_SECRET_ACCESS_KEY=" + testenv.SecretKey + "\n",
	}, overrides...))
}

func openBucket(t *testing.T, address string, settings Settings) *Bucket {
	t.Helper()
	bucket, err := Open(address, settings)
	requireNoError(t, err)
	return bucket
}

// startServer returns the URL of a loopback server for handler.
func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// setObjectHeader sets the header fields that S3 returns with every object.
func setObjectHeader(header http.Header) {
	header.Set("ETag", `"1"`)
	header.Set("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
}

func writeTempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), testenv.SecretKey) {
		t.Errorf("the error is %v, expected one with %q and without the secret key", err, expected)
	}
}

func TestRealStores(t *testing.T) {
	for name, startStore := range map[string]func(testing.TB) *testenv.S3{
		"minio": testenv.StartMinIO, "moto": testenv.StartMoto,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := startStore(t)
			store.CreateBucket("reports")
			bucket := openBucket(t, "s3://reports/équipe a+b/", newSettings(t, store.URL))
			testMissingAndEmptyObjects(t, bucket)
			testCreateAndPresign(t, bucket)
			testConcurrentUpdates(t, bucket)

			_, err := openBucket(t, "s3://elsewhere", newSettings(t, store.URL)).Get(t.Context(), "list")
			expectError(t, err, "reading s3://elsewhere/list: NoSuchBucket")
			// Only MinIO verifies signatures, and only moto issues credentials for any role.
			if name == "minio" {
				wrongKey := newSettings(t, store.URL, "AWS_SECRET_ACCESS_KEY=wrong")
				err := openBucket(t, "s3://reports", wrongKey).Put(t.Context(), "x", nil)
				expectError(t, err, "SignatureDoesNotMatch")
			} else {
				testRoles(t, store.URL)
			}
		})
	}
}

func testMissingAndEmptyObjects(t *testing.T, bucket *Bucket) {
	if data, err := bucket.Get(t.Context(), "absent"); data != nil || err != nil {
		t.Errorf("Get of a missing object returned %q, %v; expected nil", data, err)
	}
	requireNoError(t, bucket.Put(t.Context(), "empty", nil))
	if data, err := bucket.Get(t.Context(), "empty"); data == nil || len(data) > 0 || err != nil {
		t.Errorf("Get of an empty object returned %#v, %v; expected an empty slice", data, err)
	}
}

func testCreateAndPresign(t *testing.T, bucket *Bucket) {
	const nameToEscape = "env:/a?b#c%41.html"
	requireNoError(t, bucket.Create(t.Context(), nameToEscape, []byte("first")))
	requireNoError(t, bucket.Create(t.Context(), nameToEscape, []byte("second")))
	if size, err := bucket.GetSize(t.Context(), nameToEscape); size != int64(len("first")) || err != nil {
		t.Errorf("GetSize returned %d, %v; expected the size of the first write", size, err)
	}
	if versionID, err := bucket.GetVersionID(t.Context(), bucket.getKey(nameToEscape)); versionID != "" || err != nil {
		t.Errorf("GetVersionID returned %q, %v; expected no version in an unversioned bucket", versionID, err)
	}
	link, err := bucket.PresignURL(t.Context(), nameToEscape, time.Minute)
	requireNoError(t, err)
	response, err := http.Get(link)
	requireNoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	requireNoError(t, err)
	contentType := response.Header.Get("Content-Type")
	if string(body) != "first" || !strings.HasPrefix(contentType, "text/html") {
		t.Errorf("the link serves %s as %s, expected the first write as HTML", body, contentType)
	}
}

func testConcurrentUpdates(t *testing.T, bucket *Bucket) {
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			appendDigit := func(old []byte) ([]byte, error) { return fmt.Append(old, i), nil }
			if err := bucket.Update(t.Context(), "list", appendDigit); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	digits, err := bucket.Get(t.Context(), "list")
	slices.Sort(digits)
	if string(digits) != "01234567" || err != nil {
		t.Errorf("after eight updates, Get returned %q, %v; expected eight digits", digits, err)
	}
}

func testRoles(t *testing.T, endpoint string) {
	const roleARN = "arn:aws:iam::123456789012:role/plan"
	tokenFile := writeTempFile(t, "header.claims.signature")
	for name, settings := range map[string]Settings{
		"web identity": newSettings(t, endpoint,
			"AWS_ACCESS_KEY_ID=", "AWS_ROLE_ARN="+roleARN, "AWS_WEB_IDENTITY_TOKEN_FILE="+tokenFile),
		"backend role": newSettings(t, endpoint).WithBackendConfig(map[string]string{assumeRoleARNKey: roleARN}),
	} {
		link, err := openBucket(t, "s3://reports", settings).PresignURL(t.Context(), "x", time.Minute)
		hasSessionToken := strings.Contains(link, "X-Amz-Security-Token=")
		if err != nil || !hasSessionToken || strings.Contains(link, "Credential="+testenv.AccessKey) {
			t.Errorf("%s: PresignURL returned %s, %v; expected a link signed with session keys", name, link, err)
		}
	}
}

func TestBucketURL(t *testing.T) {
	for _, test := range []struct{ bucket, endpoint, region, expected string }{
		{"acme", "", "", "https://acme.s3.us-east-1.amazonaws.com/"},
		{"acme.example", "", "eu-west-1", "https://s3.eu-west-1.amazonaws.com/acme.example/"},
		{"acme", "", "cn-north-1", "https://acme.s3.cn-north-1.amazonaws.com.cn/"},
		{"acme", "storage.example.com:9000", "", "https://storage.example.com:9000/acme/"},
	} {
		bucket := openBucket(t, "s3://"+test.bucket, newSettings(t, "").WithEndpoint(test.endpoint, test.region))
		// Presigning with static keys sends no request.
		link, err := bucket.PresignURL(t.Context(), "x", time.Minute)
		if err != nil || !strings.HasPrefix(link, test.expected+"x?") {
			t.Errorf("%+v: PresignURL returned %s, %v", test, link, err)
		}
	}
	_, err := Open("s3://acme", Settings{}.WithEndpoint("https://user:"+testenv.SecretKey+"@host", ""))
	expectError(t, err, "a scheme and a host")
}

func TestGetReportsUnexpectedResponses(t *testing.T) {
	for expected, handler := range map[string]http.HandlerFunc{
		"the bucket is in eu-west-1": func(response http.ResponseWriter, request *http.Request) {
			response.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			http.Redirect(response, request, "/moved", http.StatusTemporaryRedirect)
		},
		"check that the endpoint is an S3 API": func(response http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(response, "<html>Sign in</html>")
		},
		"no ETag header": func(response http.ResponseWriter, _ *http.Request) {
			setObjectHeader(response.Header())
			response.Header().Del("ETag")
		},
		"reading s3://acme/x: Not Found": http.NotFound,
		"s3:ListBucket": func(response http.ResponseWriter, _ *http.Request) {
			http.Error(response, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		},
		"larger than 1024 MiB": func(response http.ResponseWriter, _ *http.Request) {
			setObjectHeader(response.Header())
			response.Header().Set("Content-Length", fmt.Sprint(maxObjectSize+1))
		},
	} {
		endpoint := startServer(t, handler)
		_, err := openBucket(t, "s3://acme", newSettings(t, endpoint)).Get(t.Context(), "x")
		expectError(t, err, expected)
		_, err = openBucket(t, "s3://acme", newSettings(t, endpoint, "AWS_ACCESS_KEY_ID=")).Get(t.Context(), "x")
		expectError(t, err, "reading s3://acme/x: there are no AWS credentials")
	}
}

func TestPutSendsOnlyWidelySupportedHeaders(t *testing.T) {
	requestCount := 0
	endpoint := startServer(t, func(response http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		for name := range request.Header {
			if strings.Contains(name, "Checksum") || name == "X-Amz-Trailer" || name == "Expect" {
				t.Errorf("the request has the header %s", name)
			}
		}
		if payloadHash := request.Header.Get("X-Amz-Content-Sha256"); len(payloadHash) != 64 {
			t.Errorf("the payload hash is %q, expected the SHA-256 of the whole body", payloadHash)
		}
		if request.Header.Get("Content-MD5") == "" {
			t.Error("the request has no Content-MD5")
		}
		requestCount++
		if requestCount == 1 {
			response.WriteHeader(http.StatusTooManyRequests)
		}
	})
	requireNoError(t, openBucket(t, "s3://acme", newSettings(t, endpoint)).Put(t.Context(), "x", make([]byte, 3<<20)))
	if requestCount != 2 {
		t.Errorf("Put sent %d requests, expected one retry after status 429", requestCount)
	}
}

func TestUpdateStopsRetryingWhenCancelled(t *testing.T) {
	endpoint := startServer(t, func(response http.ResponseWriter, request *http.Request) {
		setObjectHeader(response.Header())
		if request.Header.Get("If-Match") == `"1"` {
			response.WriteHeader(http.StatusPreconditionFailed)
		}
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	attemptCount := 0
	err := openBucket(t, "s3://acme", newSettings(t, endpoint)).Update(ctx, "x", func([]byte) ([]byte, error) {
		attemptCount++
		if attemptCount == 3 {
			cancel()
		}
		return []byte("new"), nil
	})
	if !errors.Is(err, context.Canceled) || attemptCount != 3 {
		t.Errorf("Update returned %v after %d attempts, expected a cancellation after 3", err, attemptCount)
	}
}
