package changeset

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/crypto/argon2"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Binding is the context that an approval covers in addition to the plan's content.
type Binding struct {
	Root, Intent, Engine, Version, Backend, Workspace string
	// Inputs and Modules are the digests of the root's input files and of its downloaded modules.
	Inputs, Modules string
	// Providers maps provider addresses to versions.
	Providers map[string]string
	// Unstable has patterns for the values that differ in every plan, which the digest excludes: ADDRESS.ATTRIBUTE,
	// output.NAME or var.NAME.
	Unstable []string
	// HasUnmarkedSecrets means that the plan may contain a secret that it does not mark as sensitive.
	HasUnmarkedSecrets bool
}

// bindingField is one field of a [Binding]. Its name is hashed, and is also shown to users.
type bindingField struct{ name, value string }

func (b Binding) listFields() []bindingField {
	fields := []bindingField{
		{"root", b.Root},
		{"intent", b.Intent},
		{"engine", b.Engine},
		{"engine version", b.Version},
		{"backend", b.Backend},
		{"workspace", b.Workspace},
		{"input files", b.Inputs},
		{"downloaded modules", b.Modules},
	}
	for _, address := range slices.Sorted(maps.Keys(b.Providers)) {
		fields = append(fields, bindingField{"provider " + address, b.Providers[address]})
	}
	for _, pattern := range textutil.SortUnique(b.Unstable) {
		fields = append(fields, bindingField{"unstable " + pattern, ""})
	}
	return fields
}

// The Argon2id parameters, which set the cost of one guess at a sensitive value. Changing them changes digests.
const (
	argonPasses    = 2
	argonMemoryKiB = 19 * 1024
	argonLanes     = 1
)

// ComputeDigest returns the digest of the plan together with binding. An approval identifies a plan by this digest.
// docs/digest.md defines the document that is hashed.
func (p *Plan) ComputeDigest(binding Binding) string {
	sum := hashRecords(func(writer recordWriter) { p.writeDocument(writer, binding) })
	hasChanges := p != nil && len(p.entries) > 0
	if hasChanges && (len(p.secrets) > 0 || binding.HasUnmarkedSecrets) {
		// Hash the sum again with Argon2id, which is deliberately slow. The digest is public and the rest of the
		// document is predictable, so a fast hash alone would let anyone find a secret by brute force.
		salt := []byte("sluice-plan 1 " + binding.Root)
		key := argon2.IDKey(sum, salt, argonPasses, argonMemoryKiB, argonLanes, sha256.Size)
		sum = hashRecords(func(writer recordWriter) { writer.writeRecord("argon2id", hex.EncodeToString(key)) })
	}
	return "sha256:" + hex.EncodeToString(sum)
}

// CombineDigests returns the digest of a set of plans. The order of digests does not affect it.
func CombineDigests(digests []string) string {
	sum := hashRecords(func(writer recordWriter) {
		writer.writeRecord("sluice-set", "1")
		for _, digest := range slices.Sorted(slices.Values(digests)) {
			writer.writeRecord("plan", digest)
		}
	})
	return "sha256:" + hex.EncodeToString(sum)
}

// ListMatchedUnstable returns the patterns in binding.Unstable that exclude at least one value from the digest.
func (p *Plan) ListMatchedUnstable(binding Binding) []string {
	var matched []string
	for _, text := range binding.Unstable {
		if !slices.Contains(matched, text) && p.hasMatchingValue(parsePattern(text)) {
			matched = append(matched, text)
		}
	}
	return matched
}

// hasMatchingValue reports whether unstable, one pattern from [Binding.Unstable], matches any old or new value that the
// digest covers.
func (p *Plan) hasMatchingValue(unstable pattern) bool {
	patterns := patternList{unstable}
	for _, entry := range p.listDigestEntries() {
		for _, leaf := range slices.Concat(listLeaves(entry.before), listLeaves(entry.after)) {
			if patterns.matchAttribute(entry, leaf.path) {
				return true
			}
		}
	}
	return false
}

// listDigestEntries returns the entries that the digest covers: the changes, followed by the input variables. It
// returns nil for a plan without changes, so the variables do not affect the digest of such a plan.
func (p *Plan) listDigestEntries() []*entry {
	if p == nil || len(p.entries) == 0 {
		return nil
	}
	entries := make([]*entry, 0, len(p.entries)+len(p.variables))
	for i := range p.entries {
		entries = append(entries, &p.entries[i])
	}
	for i := range p.variables {
		entries = append(entries, &p.variables[i])
	}
	return entries
}

// writeDocument writes the canonical text that [Plan.ComputeDigest] hashes: the fields of binding, such as the root,
// the engine and the hash of the inputs, and then each planned change.
func (p *Plan) writeDocument(writer recordWriter, binding Binding) {
	writer.writeRecord("sluice-plan", "1")
	for _, field := range binding.listFields() {
		writer.writeRecord("bind", field.name, field.value)
	}
	unstable := parsePatterns(binding.Unstable)
	for _, entry := range p.listDigestEntries() {
		writer.writeRecord("entry", append([]string{entry.Address, entry.Deposed}, entry.identity...)...)
		entry.visitStableLeaves(unstable, func(tag string, leaf leaf) {
			writer.writeRecord(tag, leaf.path, leaf.value.formatCanonical())
		})
	}
}

// visitStableLeaves calls visit for each leaf of e that the patterns in unstable do not match. tag is "before" for an
// old value, "after" for a new value, and "unknown" for a value that is known only after the apply.
func (e *entry) visitStableLeaves(unstable patternList, visit func(tag string, leaf leaf)) {
	visitLeaves := func(tag string, value rawValue) {
		for _, leaf := range listLeaves(value) {
			isUnsetMark := tag == "unknown" && !leaf.value.isTrue()
			if !isUnsetMark && !unstable.matchAttribute(e, leaf.path) {
				visit(tag, leaf)
			}
		}
	}
	visitLeaves("before", e.before)
	visitLeaves("after", e.after)
	visitLeaves("unknown", e.unknownMarks)
}

// formatCanonical returns the JSON of a leaf, but with no escape sequences in a string.
func (v rawValue) formatCanonical() string {
	if v.isString() {
		return `"` + v.decodeText() + `"`
	}
	return string(v)
}

// recordWriter writes records. A record is a line with a tag and length-prefixed fields, so the content of a field
// cannot be mistaken for structure.
type recordWriter struct{ *bufio.Writer }

func (w recordWriter) writeRecord(tag string, fields ...string) {
	_, _ = w.Write(appendRecord(w.AvailableBuffer(), tag, fields)) // Writing to a hash never fails.
}

// appendRecord appends the line "TAG LENGTH:FIELD LENGTH:FIELD ..." to buffer, and returns the extended buffer.
func appendRecord(buffer []byte, tag string, fields []string) []byte {
	buffer = append(buffer, tag...)
	for _, field := range fields {
		buffer = strconv.AppendInt(append(buffer, ' '), int64(len(field)), 10)
		buffer = append(append(buffer, ':'), field...)
	}
	return append(buffer, '\n')
}

// hashRecords returns the SHA-256 of the records that writeRecords writes.
func hashRecords(writeRecords func(recordWriter)) []byte {
	// Reading a ledger hashes many short documents, so the buffer is small.
	const bufferSize = 256
	hash := sha256.New()
	buffered := bufio.NewWriterSize(hash, bufferSize)
	writeRecords(recordWriter{buffered})
	_ = buffered.Flush()
	return hash.Sum(nil)
}
