package rollout

import (
	"encoding/json"

	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/ops/result"
)

const (
	descriptionMarker post.Marker = "<!-- sluice:rollout -->"
	// metadataField is the header field that holds a [waveMetadata].
	metadataField = "wave"
)

// waveMetadata describes a wave that has been opened. It is stored in the description of the wave's pull request,
// because the base branch does not show which wave upgraded a root, and the wave's own branch may be deleted.
type waveMetadata struct {
	IsCanary  bool     `json:"canary,omitempty"`
	From      []string `json:"from"`
	ToCommit  string   `json:"commit,omitempty"`
	RootNames []string `json:"roots"`
}

// FormatWaveHeader returns the hidden header for the description of the pull request of wave, which holds the
// [waveMetadata]. If the metadata is longer than maxBytes, it is omitted. Later runs then assign to this wave every
// upgraded root that is in no other wave.
func FormatWaveHeader(rollout *result.Rollout, wave *result.RolloutWave, maxBytes int) string {
	// Marshal cannot fail on these types. It escapes ">", so the JSON cannot end the HTML comment that holds it.
	encoded, _ := json.Marshal(waveMetadata{
		IsCanary: wave.Canary, From: rollout.From, ToCommit: rollout.ToCommit, RootNames: wave.ListRootNames(),
	})
	if len(encoded) > maxBytes {
		return descriptionMarker.FormatHeader()
	}
	return descriptionMarker.FormatHeader(post.Field{Name: metadataField, Value: string(encoded)})
}

// parseWaveMetadata returns the metadata in description, which is the body of a wave's pull request. It returns the
// zero value if the metadata is missing or invalid.
func parseWaveMetadata(description string) waveMetadata {
	var metadata waveMetadata
	if json.Unmarshal([]byte(post.GetField(description, metadataField)), &metadata) != nil {
		return waveMetadata{}
	}
	return metadata
}
