package objectstore

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/minio/minio-go/v7"
)

// wrapError adds operation and the object's s3:// URL to err. It returns nil if err is nil.
func (b *Bucket) wrapError(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", operation, b.GetLocation(name), b.describeError(err))
}

// describeError converts an S3 error response to an error that includes the S3 error code, which minio-go's text lacks,
// and advice where there is any. It returns any other error unchanged.
func (b *Bucket) describeError(err error) error {
	response, isResponse := errors.AsType[minio.ErrorResponse](err)
	if !isResponse {
		return err
	}
	code := cmp.Or(getErrorCode(err), http.StatusText(response.StatusCode))
	switch {
	case response.StatusCode == 0:
		// minio-go sets no status code if the server responded with 200, but without the headers of an S3 object.
		return fmt.Errorf("invalid response: %.300s; check that the endpoint is an S3 API", response.Message)
	case response.Region != "" && response.Region != b.region:
		return fmt.Errorf("%s: the bucket is in %s, not in the configured region %s; correct the region setting",
			code, response.Region, b.region)
	case response.Code == minio.InvalidBucketName || (getErrorCode(err) != "" && response.Message != ""):
		return fmt.Errorf("%s: %.300s", code, response.Message)
	}
	return errors.New(code)
}

// getErrorCode returns the code in the S3 error document of err, such as "NoSuchKey", or "" if there is no document. In
// that case minio-go derives a code from the HTTP status. That code is ignored, because it would make a 404 from any
// server look like a missing object.
func getErrorCode(err error) string {
	if response := minio.ToErrorResponse(err); response.XMLName.Local == "Error" {
		return response.Code
	}
	return ""
}

// isWriteConflict reports whether a conditional write failed because the object was created, changed or deleted.
func isWriteConflict(err error) bool {
	code := getErrorCode(err)
	return code == "ConditionalRequestConflict" || code == minio.NoSuchKey ||
		minio.ToErrorResponse(err).StatusCode == http.StatusPreconditionFailed
}
