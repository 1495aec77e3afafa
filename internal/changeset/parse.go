package changeset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-ci/sluice/internal/textutil"
)

const showPlanHint = `save a plan with "plan -out=FILE", then use the output of "show -json FILE"`

// maxPlanSize is the size in bytes of the largest plan JSON that is accepted. It is several times the size of a plan
// with 100,000 resources.
const maxPlanSize = 1 << 30

var errTooLarge = fmt.Errorf("the plan's JSON is larger than %d GiB; split the root", maxPlanSize>>30)

// Read reads the output of `show -json PLANFILE` from file, which may be a pipe, and parses it with [Parse]. It stops
// reading and returns an error if the input is larger than maxPlanSize.
func Read(file fs.File) (*Plan, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxPlanSize {
		return nil, errTooLarge
	}
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(file, maxPlanSize+1)); err != nil {
		return nil, err
	}
	return Parse(buffer.Bytes())
}

// Parse reads the output of `show -json PLANFILE`.
func Parse(data []byte) (*Plan, error) {
	if len(data) > maxPlanSize {
		return nil, errTooLarge
	}
	// DecodeText copies its input, so skip it when data cannot have a byte-order mark.
	if !bytes.HasPrefix(data, []byte("{")) {
		decoded, err := textutil.DecodeText(data)
		if err != nil {
			return nil, fmt.Errorf("converting the plan to UTF-8: %w", err)
		}
		data = decoded
	}
	doc, err := decodeDocument(data)
	if err != nil {
		return nil, err
	}
	if err := doc.validatePlan(); err != nil {
		return nil, err
	}
	return &Plan{secrets: doc.collectSecrets(data), entries: doc.listEntries(), variables: doc.listVariables()}, nil
}

func decodeDocument(data []byte) (*document, error) {
	var doc document
	err := json.Unmarshal(data, &doc)
	switch {
	case errors.Is(err, errTooDeep):
		return nil, errTooDeep
	case err != nil:
		return nil, fmt.Errorf("%s; %s", describeInvalidInput(data, err), showPlanHint)
	}
	return &doc, nil
}

// describeInvalidInput returns a message that explains why data did not decode. The message is shown instead of the
// text of decodeErr, which can quote a secret from data.
func describeInvalidInput(data []byte, decodeErr error) string {
	data = bytes.TrimSpace(data)
	syntaxErr, isSyntaxError := errors.AsType[*json.SyntaxError](decodeErr)
	switch {
	case len(data) == 0:
		return "the input is empty, not a plan"
	case bytes.HasPrefix(data, []byte("PK")): // A plan file is a zip archive.
		return "the input is a binary plan file, not its JSON"
	case bytes.HasPrefix(data, []byte(`{"@level"`)):
		return `the input is the log of "plan -json", not a plan`
	case !isSyntaxError:
		return "the JSON is not a plan"
	case strings.HasSuffix(syntaxErr.Error(), "exceeded max depth"):
		return errTooDeep.Error()
	case data[0] == '{':
		return fmt.Sprintf("the JSON is invalid or truncated at byte %d", syntaxErr.Offset)
	}
	return "the input is not JSON"
}

// validatePlan returns an error unless d is a complete plan in a supported format version.
func (d *document) validatePlan() error {
	isPlan := d.PlannedValues != nil || d.ResourceChanges != nil || d.OutputChanges != nil
	switch {
	case d.Errored:
		return errors.New("planning failed, so this plan is incomplete; fix the error and plan again")
	case !isPlan && (d.Values != nil || d.Lineage != ""):
		return errors.New("the input is a state, not a plan; " + showPlanHint)
	case !isPlan || d.FormatVersion == "" || d.hasNullChange():
		return errors.New("the JSON is not a plan; " + showPlanHint)
	}
	if err := (&tfjson.Plan{FormatVersion: d.FormatVersion}).Validate(); err != nil {
		return fmt.Errorf("%w; a newer Sluice may support this plan format", err)
	}
	return nil
}
