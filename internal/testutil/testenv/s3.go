package testenv

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"testing"

	"github.com/minio/minio-go/v7/pkg/signer"
)

// The keys and the region that every [S3] accepts.
const (
	AccessKey = "testing"
	SecretKey = "secret-key-for-tests"
	Region    = "us-east-1"
)

// S3 is a running MinIO or moto.
type S3 struct {
	// URL is the endpoint, with no trailing slash. Buckets are addressed by path.
	URL string

	t testing.TB
}

// StartMinIO starts an empty MinIO. It verifies request signatures.
func StartMinIO(t testing.TB) *S3 {
	t.Helper()
	address := findFreeAddress(t)
	cmd := exec.Command(RequireTool(t, "minio"), "server", "--quiet", "--address", address, createServerDir(t))
	cmd.Env = append(NewEnv(t),
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey)
	startServer(t, cmd, "http://"+address+"/minio/health/cluster")
	return &S3{URL: "http://" + address, t: t}
}

// StartMoto starts an empty moto. Unlike MinIO, it has the other AWS services and the exact conditional writes of S3,
// but it does not verify request signatures.
func StartMoto(t testing.TB) *S3 {
	t.Helper()
	address := findFreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	requireNoError(t, err)
	cmd := exec.Command(RequireTool(t, "moto_server"), "--host", host, "--port", port)
	cmd.Env = NewEngineEnv(t)
	startServer(t, cmd, "http://"+address+"/moto-api/")
	return &S3{URL: "http://" + address, t: t}
}

// CreateBucket creates the bucket name.
func (s *S3) CreateBucket(name string) {
	s.t.Helper()
	if status, response := s.SendRequest(http.MethodPut, "/"+name, nil); status != http.StatusOK {
		s.t.Fatalf("creating the bucket %s: %d %s", name, status, response)
	}
}

// SendRequest sends a signed request for path, which is /BUCKET or /BUCKET/KEY with an optional query.
func (s *S3) SendRequest(method, path string, body []byte) (status int, response []byte) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.URL+path, bytes.NewReader(body))
	requireNoError(s.t, err)
	request.Header.Set("X-Amz-Content-Sha256", fmt.Sprintf("%x", sha256.Sum256(body)))
	return sendRequest(s.t, signer.SignV4(*request, AccessKey, SecretKey, "", Region))
}

// FormatBackendBlock returns a terraform block that stores the state at key in bucket, with locking.
func (s *S3) FormatBackendBlock(bucket, key string) string {
	return fmt.Sprintf(`terraform {
  backend "s3" {
    bucket                      = %q
    key                         = %q
    region                      = %q
    endpoints                   = { s3 = %q }
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
`, bucket, key, Region, s.URL)
}

// FormatProviderBlock returns a provider block that points the aws provider at moto.
func (s *S3) FormatProviderBlock() string {
	s.t.Helper()
	RequireProvider(s.t, "aws")
	return fmt.Sprintf(`provider "aws" {
  region                      = %[1]q
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  max_retries                 = 1
  endpoints {
    ec2       = %[2]q
    iam       = %[2]q
    s3        = %[2]q
    s3control = %[2]q
    sqs       = %[2]q
    ssm       = %[2]q
    sts       = %[2]q
  }
}
`, Region, s.URL)
}
