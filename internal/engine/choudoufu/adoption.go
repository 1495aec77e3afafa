package choudoufu

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// AdoptionStatus states whether a resource can be adopted, which means tagged as owned by the estate.
type AdoptionStatus string

// The statuses, in the order of [AdoptionList.FormatText].
const (
	// StatusAdoptable is a resource that Sluice can tag.
	StatusAdoptable AdoptionStatus = "adopt"
	// StatusManualOnly is a resource that could be adopted, but has no tagging command that Sluice accepts.
	StatusManualOnly AdoptionStatus = "refused"
	// StatusContested is a resource that shares its address with another one, or that matches several addresses,
	// in any estate.
	StatusContested AdoptionStatus = "contested"
	// StatusUnavailable is a resource that another estate owns, or that choudoufu does not offer for adoption.
	StatusUnavailable AdoptionStatus = "taken"
)

// AdoptionRow is a live resource that matches a declared address and lacks the estate's tags.
//
// Its JSON encoding is an input of [AdoptionList.ComputeDigest]. Changing a field's JSON name, the order of the
// fields or the text of a Reason would invalidate the approvals of pending adoptions.
type AdoptionRow struct {
	Address, Type, Identity string
	// Estate and AddressTagValue are the values of [EstateTag] and [AddressTag] that adoption would write.
	Estate          string
	AddressTagValue string         `json:"Marker"`
	Status          AdoptionStatus `json:"Verdict"`
	// Reason explains any Status other than StatusAdoptable.
	Reason string `json:"Why"`
	// Args are the arguments of [TaggingProgram] that adopt the resource.
	Args []string
}

// AdoptionList lists the resources that a root's estate could adopt, sorted by address.
type AdoptionList struct {
	Estate string
	Rows   []AdoptionRow
	Counts AdoptionCounts
}

// AdoptionCounts counts the rows of an [AdoptionList].
type AdoptionCounts struct {
	// Unowned counts all resources that match a declared address and lack the estate's tags.
	Unowned int `json:"unowned"`
	// Adoptable counts those that the two tags would adopt, with or without a tagging command.
	Adoptable int `json:"adoptable"`
	// Contested counts contested resources, not addresses.
	Contested int `json:"contested"`
}

// adoptionCandidate is an entry of the lists "adoptable" and "unowned" in the output of live-plan.
type adoptionCandidate struct {
	Address         string `json:"addr"`
	Type            string `json:"type"`
	Identity        string `json:"identity"`
	OwningEstate    string `json:"tofu_estate"`
	Estate          string `json:"adopt_tofu_estate"`
	AddressTagValue string `json:"adopt_tofu_address"`
	Command         string `json:"adopt_command"`
}

func compareCandidates(left, right adoptionCandidate) int {
	return cmp.Or(cmp.Compare(left.Address, right.Address), cmp.Compare(left.Identity, right.Identity))
}

// resourceKey identifies a live resource.
type resourceKey struct{ resourceType, identity string }

// DecodeAdoptionList builds the list from the output of live-plan.
func DecodeAdoptionList(stdout []byte) (*AdoptionList, error) {
	document, _, err := decodeDocument[struct {
		Estate             string
		Unowned, Adoptable []adoptionCandidate
	}](stdout)
	if err != nil {
		return nil, err
	}
	candidates := slices.Concat(document.Adoptable, document.Unowned)
	slices.SortStableFunc(candidates, compareCandidates)
	candidates = slices.CompactFunc(candidates, func(left, right adoptionCandidate) bool {
		return compareCandidates(left, right) == 0
	})
	return newAdoptionList(document.Estate, candidates), nil
}

// newAdoptionList returns the list for estate, with one row for each of candidates, which must be sorted and unique.
// A row is contested if its address or its resource occurs in another candidate too.
func newAdoptionList(estate string, candidates []adoptionCandidate) *AdoptionList {
	countByAddress := map[string]int{}
	countByResource := map[resourceKey]int{}
	for _, candidate := range candidates {
		countByAddress[candidate.Address]++
		countByResource[resourceKey{candidate.Type, candidate.Identity}]++
	}
	list := &AdoptionList{Estate: estate}
	for _, candidate := range candidates {
		row := AdoptionRow{
			Address: candidate.Address, Type: candidate.Type, Identity: candidate.Identity,
			Estate: candidate.Estate, AddressTagValue: candidate.AddressTagValue,
		}
		switch {
		case countByAddress[row.Address] > 1:
			row.markContested(fmt.Sprintf("%d resources match this address", countByAddress[row.Address]))
		case countByResource[row.getResourceKey()] > 1:
			row.markContested("it matches another address too")
		default:
			row.assignStatus(candidate, estate)
		}
		list.Rows = append(list.Rows, row)
	}
	list.updateCounts()
	return list
}

func (l *AdoptionList) updateCounts() {
	l.Counts = AdoptionCounts{
		Unowned:   len(l.Rows),
		Adoptable: len(l.FilterRows(StatusAdoptable)) + len(l.FilterRows(StatusManualOnly)),
		Contested: len(l.FilterRows(StatusContested)),
	}
}

// MarkContestedRows marks an adoptable row as contested if the same resource appears in another element of lists.
// Otherwise the later adoption would overwrite the tags of the earlier one. It skips nil lists.
func MarkContestedRows(lists []*AdoptionList) {
	lists = slices.DeleteFunc(slices.Clone(lists), func(list *AdoptionList) bool { return list == nil })
	listsByResource := map[resourceKey][]*AdoptionList{}
	for _, list := range lists {
		for _, row := range list.Rows {
			key := row.getResourceKey()
			listsByResource[key] = append(listsByResource[key], list)
		}
	}
	for _, list := range lists {
		for i := range list.Rows {
			row := &list.Rows[i]
			for _, other := range listsByResource[row.getResourceKey()] {
				if other != list && row.Status == StatusAdoptable {
					row.markContested("the estate " + quoteIfUnprintable(other.Estate) + " matches it too")
				}
			}
		}
		list.updateCounts()
	}
}

func (r *AdoptionRow) getResourceKey() resourceKey { return resourceKey{r.Type, r.Identity} }

func (r *AdoptionRow) markContested(reason string) {
	r.Status = StatusContested
	r.Reason = reason
	r.Args = nil
}

// assignStatus sets Status, Reason and Args of the row for candidate, which is not contested. estate is the estate that
// would adopt the resource.
func (r *AdoptionRow) assignStatus(candidate adoptionCandidate, estate string) {
	switch {
	case candidate.OwningEstate != "":
		r.Status, r.Reason = StatusUnavailable, "the estate "+quoteIfUnprintable(candidate.OwningEstate)+" owns it"
	case candidate.Estate == "" || candidate.Estate != estate:
		r.Status, r.Reason = StatusUnavailable, "choudoufu does not list it as adoptable by this estate"
	case candidate.Command == "":
		r.Status, r.Reason = StatusManualOnly, "choudoufu gives no command for it"
	default:
		args, err := r.parseTaggingCommand(candidate.Command)
		if err != nil {
			r.Status, r.Reason = StatusManualOnly, "its command "+err.Error()
			return
		}
		r.Status, r.Args = StatusAdoptable, args
	}
}

// FilterRows returns the rows that have status.
func (l *AdoptionList) FilterRows(status AdoptionStatus) []AdoptionRow {
	return slices.DeleteFunc(slices.Clone(l.Rows), func(row AdoptionRow) bool { return row.Status != status })
}

// ComputeDigest returns the hash that identifies this list in an approval. It covers every row, including the arguments
// of the row's tagging command. It also covers boundValues, which are any other values whose change must invalidate the
// approval.
func (l *AdoptionList) ComputeDigest(boundValues ...string) string {
	return "sha256:" + hashJSON([]any{"sluice-adoption 1", boundValues, l.Estate, l.Rows})
}

// HashRowsByAddress maps each address to a short hash of its rows, so that a later run can name the addresses that
// changed. redact is applied to each address, identity and argument list before it is used.
func (l *AdoptionList) HashRowsByAddress(redact func(string) string) map[string]string {
	const shortHashLength = 4
	hashes := map[string]string{}
	for _, row := range l.Rows {
		address := redact(quoteIfUnprintable(row.Address))
		args := redact(strings.Join(row.Args, " "))
		hash := hashJSON([]string{hashes[address], redact(row.Identity), string(row.Status), args})
		hashes[address] = hash[:shortHashLength]
	}
	return hashes
}

// hashJSON returns the SHA-256 of value's JSON encoding, in hexadecimal.
func hashJSON(value any) string {
	data, _ := json.Marshal(value) // The values hold only strings, which always encode.
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// String returns "ADDRESS <- IDENTITY".
func (r AdoptionRow) String() string {
	return quoteIfUnprintable(r.Address) + " <- " + quoteIfUnprintable(r.Identity)
}

// FormatTags returns the tags that would adopt the resource, as KEY=VALUE pairs.
func (r AdoptionRow) FormatTags() string {
	estateTag := EstateTag + "=" + quoteIfUnprintable(r.Estate)
	if r.AddressTagValue == "" {
		return estateTag
	}
	return estateTag + " " + AddressTag + "=" + quoteIfUnprintable(r.AddressTagValue)
}

// FormatText returns the unredacted list as text with one section for each status, or "" if it has no rows.
func (l *AdoptionList) FormatText() string {
	if len(l.Rows) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Resources by adoption status in the estate %s\n", quoteIfUnprintable(l.Estate))
	for _, section := range []struct {
		status AdoptionStatus
		title  string
	}{
		{StatusAdoptable, "Adoptable"},
		{StatusManualOnly, "Adoptable only manually (write the tags yourself)"},
		{StatusContested, "Contested, and never tagged"},
		{StatusUnavailable, "Not adoptable by this estate"},
	} {
		for i, row := range l.FilterRows(section.status) {
			if i == 0 {
				fmt.Fprintf(&text, "\n%s:\n", section.title)
			}
			fmt.Fprintf(&text, "  %s\n", row)
			if row.Status == StatusAdoptable || row.Status == StatusManualOnly {
				fmt.Fprintf(&text, "      %s\n", row.FormatTags())
			}
			fmt.Fprintf(&text, "      %s\n", cmp.Or(row.Reason, TaggingProgram+" "+strings.Join(row.Args, " ")))
		}
	}
	return text.String()
}

// quoteIfUnprintable returns name, quoted if it has a newline or another unprintable character. Names come from the
// cloud account, and an unquoted name with a newline could imitate another row in [AdoptionList.FormatText].
func quoteIfUnprintable(name string) string {
	if strings.ContainsFunc(name, func(char rune) bool { return !unicode.IsPrint(char) }) {
		return strconv.Quote(name)
	}
	return name
}
