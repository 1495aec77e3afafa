package choudoufu

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// ErrIncompleteListing means that live-ls exited 0 although its listing may lack resources.
var ErrIncompleteListing = errors.New("the resource listing is incomplete")

// Listing is the output of live-ls.
type Listing struct {
	Estate string           `json:"estate"`
	Items  []ListedResource `json:"items"`
	Gaps   []Gap            `json:"gaps"`
}

// ListedResource is a resource that has an estate's tag.
type ListedResource struct {
	// ID is an ARN on AWS.
	ID   string `json:"id"`
	Type string `json:"type"`
	// Address is empty if the resource has [EstateTag] but no [AddressTag].
	Address  string `json:"address,omitempty"`
	Declared bool   `json:"declared"`
}

// Gap is a declared resource instance that live-ls cannot list.
type Gap struct {
	Address string `json:"address"`
	Type    string `json:"type"`
}

// GetPhysicalID returns the ID by which other resources refer to r. For an EC2 ARN, that is the ARN's last segment,
// such as vpc-123. For any other resource the format is not known, so it returns r.ID unchanged.
func (r ListedResource) GetPhysicalID() string {
	parts := strings.SplitN(r.ID, ":", 4)
	if len(parts) == 4 && parts[0] == "arn" && parts[2] == "ec2" {
		return path.Base(r.ID)
	}
	return r.ID
}

// DecodeListing decodes the output of live-ls. The error wraps [ErrIncompleteListing] if the output shows that
// resources may be missing. stderr is needed because live-ls reports a partial failure only as a warning.
func DecodeListing(stdout, stderr []byte) (*Listing, error) {
	document, trailingText, err := decodeDocument[struct {
		Listing
		Consistent, Stabilized bool
		GapsSkipped            string `json:"gaps_skipped"`
	}](stdout)
	if err != nil {
		return nil, err
	}
	warnings := string(trailingText) + "\n" + string(stderr)
	for _, warning := range []string{"Tagging index unavailable", "IAM role listing unavailable"} {
		if containsPhrase(warnings, warning) {
			return nil, fmt.Errorf("%w: live-ls warned %q; check that the credentials may list resources",
				ErrIncompleteListing, warning)
		}
	}
	switch {
	case document.Consistent && !document.Stabilized:
		return nil, fmt.Errorf("%w: the result of live-ls -consistent changed on every attempt; "+
			"try again when the estate's tags have stopped changing", ErrIncompleteListing)
	case document.GapsSkipped != "":
		// Reject a listing without its Gaps, because a resource that cannot have tags would then appear not to be
		// deployed.
		return nil, fmt.Errorf("%w: live-ls did not compare its listing with the configuration; "+
			`run "choudoufu live-ls" in the root to see why`, ErrIncompleteListing)
	}
	return &document.Listing, nil
}
