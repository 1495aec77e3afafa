package objectstore

import (
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const maxRequestAttempts = 4

// newS3Client returns an S3 client for the endpoint, region and credentials in settings.
//
// It uses minio-go, because the AWS SDK would make the binary larger than its limit of 45 MB. The client follows no
// redirect, so a session token reaches only the endpoint's host. For AWS, minio-go takes the host from its own table of
// regions, so a new region needs a new version of minio-go.
func newS3Client(settings Settings) (*minio.Core, error) {
	endpoint, isCustom, err := settings.getEndpoint("S3")
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds:      credentials.New(&settingsProvider{settings: settings}),
		Secure:     endpoint.Scheme != "http",
		Region:     settings.getRegion(),
		MaxRetries: maxRequestAttempts,
	}
	if isCustom {
		options.BucketLookup = minio.BucketLookupPath
	}
	client, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, err
	}
	// Enable dual-stack only if the endpoint names it. By default, minio-go replaces an AWS host with its dual-stack
	// variant, which a firewall may block.
	client.SetS3EnableDualstack(strings.Contains(endpoint.Host, ".dualstack."))
	return client, nil
}
