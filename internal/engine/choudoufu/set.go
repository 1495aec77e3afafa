package choudoufu

import (
	"encoding/json"
	"errors"
	"slices"
)

// PlanSet is the output of live-plan-set. It contains whole plans, so it is secret.
type PlanSet struct {
	Format string `json:"format_version"`
	Digest string `json:"digest"`
	Roots  []struct {
		Status   string          `json:"status"`
		Error    string          `json:"error"`
		Changes  bool            `json:"changes"`
		PlanFile string          `json:"plan_file"`
		Plan     json.RawMessage `json:"plan"`
	} `json:"roots"`
	// Document is the undecoded JSON, which live-wave-apply takes as input.
	Document []byte `json:"-"`
}

// RootStatusPlanned is the status, in a [PlanSet], of a root whose plan succeeded.
const RootStatusPlanned = "planned"

// DecodePlanSet decodes the output of live-plan-set.
func DecodePlanSet(stdout []byte) (*PlanSet, error) {
	document, _, err := decodeDocument[json.RawMessage](stdout)
	if err != nil {
		return nil, err
	}
	set := &PlanSet{Document: *document}
	if json.Unmarshal(set.Document, set) != nil || set.Format != "1" {
		return nil, errors.New("choudoufu's plan set is malformed or not of format_version 1; upgrade Sluice")
	}
	return set, nil
}

// Waves is the output of live-waves.
type Waves struct {
	Roots []struct {
		Reads []EstateRead `json:"reads"`
	} `json:"roots"`
}

// DecodeWaves decodes the output of live-waves.
func DecodeWaves(stdout []byte) (*Waves, error) {
	waves, _, err := decodeDocument[Waves](stdout)
	return waves, err
}

// Outcome is the result of live-wave-apply for one root.
type Outcome struct {
	Outcome string `json:"outcome"`
	// Reason may contain secret values.
	Reason string `json:"reason"`
}

// IsApplied reports whether the root's plan was applied.
func (o Outcome) IsApplied() bool { return o.Outcome == "landed" }

// WaveResult is the output of live-wave-apply.
type WaveResult struct {
	Error    string    `json:"error"`
	Outcomes []Outcome `json:"outcomes"`
	// Attempted lists the roots whose apply was started. It omits those that the resume file records as applied.
	Attempted []string `json:"applied"`
}

// DecodeWaveResult decodes the output of live-wave-apply.
func DecodeWaveResult(stdout []byte) (*WaveResult, error) {
	result, _, err := decodeDocument[WaveResult](stdout)
	return result, err
}

// CanResume reports whether resumeFile, the content of live-wave-apply's resume file, records a failed attempt to apply
// the plan set whose digest is setDigest. A file that records an applied root must not be reused: if the same drift
// produces the same plan again, choudoufu would skip that plan.
func CanResume(resumeFile []byte, setDigest string) bool {
	var attempt struct {
		Digest string    `json:"set_digest"`
		Roots  []Outcome `json:"roots"`
	}
	if json.Unmarshal(resumeFile, &attempt) != nil || attempt.Digest != setDigest {
		return false
	}
	return !slices.ContainsFunc(attempt.Roots, Outcome.IsApplied)
}
