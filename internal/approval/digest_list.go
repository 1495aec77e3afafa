package approval

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// DigestList encodes the digests of a pull request's plans. The list is hidden in the plan comment, and its hash is
// published as a commit status on the pull request's head.
//
// The status is needed because anyone with write access can edit the comment, whereas the time of a status cannot be
// changed. Publishing only the hash lets one status cover any number of roots.
type DigestList string

// digestListField is the name of the field that holds the list in the header of the plan comment.
const digestListField = "plans"

// NewDigestList encodes as many of digests as fit in maxSize bytes, and returns the number of omitted ones.
func NewDigestList(digests []string, maxSize int) (list DigestList, omittedCount int) {
	var entries []string
	size := 0
	for _, digest := range digests {
		entry := encodeDigest(digest)
		size += len(entry) + len(" ")
		if size > maxSize {
			break
		}
		entries = append(entries, entry)
	}
	slices.Sort(entries)
	return DigestList(strings.Join(entries, " ")), len(digests) - len(entries)
}

// encodeDigest shortens digest to a 192-bit hash, which is still collision resistant.
func encodeDigest(digest string) string {
	sum := sha256.Sum256([]byte(digest))
	return base64.StdEncoding.EncodeToString(sum[:24])
}

// filterListed returns each item of digests that l contains.
func (l DigestList) filterListed(digests []string) []string {
	entries := strings.Fields(string(l))
	return slices.DeleteFunc(slices.Clone(digests), func(digest string) bool {
		return !slices.Contains(entries, encodeDigest(digest))
	})
}

// BuildCommentField returns l as a field for the header of the plan comment.
func (l DigestList) BuildCommentField() post.Field {
	return post.Field{Name: digestListField, Value: string(l)}
}

// BuildCommitStatus returns the status with the hash of l, for the plan Op named op. Set it on the pull request's head
// only after the comment is published, so that a reviewer has been able to read the plans.
func (l DigestList) BuildCommitStatus(op string) forge.Status {
	return forge.Status{
		Context: formatStatusContext(op),
		State:   forge.Success,
		// Reviews are verified by comparing this text, so changing it invalidates published statuses.
		Description: "A review from now on covers the plans " + textutil.FormatSHA256([]byte(l)),
	}
}

func formatStatusContext(op string) string { return "sluice/" + op + "/digests" }
