package recovery

import (
	"encoding/json"
	"errors"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// EncodePending encodes header as JSON, for an apply that is about to start. The caller stores the result, so that
// [ConvertPending] can create a recovery file if the run is killed.
func EncodePending(header Header) []byte {
	encoded, _ := json.Marshal(header) // A Header can always be encoded.
	return encoded
}

// DecodePending decodes the result of [EncodePending].
func DecodePending(encoded []byte) (header Header, err error) {
	if json.Unmarshal(encoded, &header) != nil || header.Unsaved == nil {
		return header, errors.New("the recovery header is malformed JSON, or describes no unsaved state")
	}
	return header, nil
}

// ConvertPending writes an unencrypted recovery file to directory for state, which the engine of a killed run could not
// store. encodedHeader is the result of [EncodePending] for that apply. It returns the completed header and the new
// file.
func ConvertPending(directory string, encodedHeader, state []byte) (Header, File, error) {
	header, err := DecodePending(encodedHeader)
	if err != nil {
		return header, File{}, err
	}
	if header.Started != "" {
		// Clear the project directory, because an apply that is recorded in the ledger can be recovered from any
		// checkout.
		header.Project = ""
	}
	header.Unsaved.Content = state
	header.Unsaved.Partial = !json.Valid(state)
	file, err := WritePlain(directory, header)
	return header, file, err
}

// FindStarted returns the unencrypted recovery file in directory, and its header, for the apply of state whose
// "started" record in the ledger has the ID startedID. found is false if there is no such file.
func FindStarted(directory, state, startedID string) (_ Header, _ File, found bool) {
	for _, path := range FindPlain(directory, "", state) {
		header, file, err := ReadFile(path, func() ([]age.Identity, error) { return nil, errors.ErrUnsupported })
		if err == nil && header.Started == startedID {
			return header, file, true
		}
	}
	return Header{}, File{}, false
}

// HasPlain reports whether directory has any unencrypted recovery file.
func HasPlain(directory string) bool {
	return len(fsutil.ListPathsWithSuffix(directory, plainExtension)) > 0
}
