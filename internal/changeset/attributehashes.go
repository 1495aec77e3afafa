package changeset

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// AttributeHashes is a summary of a digest's inputs that is safe to publish. [ListChangedParts] compares two summaries
// to report which parts of a plan differ.
//
// It maps keys to 16-bit hashes of redacted values. The key of a [Binding] field is the field's name. The keys of the
// plan form a tree, with a tab between levels: "plan", a resource type, an address and an attribute.
type AttributeHashes map[string]string

const (
	// maxPlanHashes limits the size of the plan's tree, which is stored in the ledger.
	maxPlanHashes = 100
	hashByteCount = 2

	levelSeparator = "\t"
	planKey        = "plan"
	// depthKey holds the deepest level of the tree that fitted into maxPlanHashes.
	depthKey = "depth"
	// actionKey is a pseudo-attribute whose value is the hash of the change's action.
	actionKey = "(action)"
)

// The levels of the plan's tree.
const (
	planDepth = iota
	typeDepth
	addressDepth
	attributeDepth
)

// HashAttributes returns the summary of the inputs of [Plan.ComputeDigest]. Every value passes through redact before it
// is hashed. If the plan needs more than maxPlanHashes hashes, the summary omits levels until it fits: first the
// attributes, then the addresses, then the resource types.
func (p *Plan) HashAttributes(binding Binding, redact func(string) string) AttributeHashes {
	hasher := attributeHasher{salt: binding.Root, unstable: parsePatterns(binding.Unstable), redact: redact}
	sums := runningHashes{}
	for _, field := range binding.listFields() {
		sums.add(redact(field.name), hasher.salt, redact(field.value))
	}
	depth, hashCount := -1, 0
	for _, level := range hasher.hashLevels(p.listDigestEntries()) {
		hashCount += len(level)
		if hashCount > maxPlanHashes {
			break
		}
		maps.Copy(sums, level)
		depth++
	}
	hashes := AttributeHashes{depthKey: strconv.Itoa(depth)}
	for key, sum := range sums {
		hashes[key] = hex.EncodeToString([]byte(sum[:hashByteCount]))
	}
	return hashes
}

// runningHashes maps each key to a SHA-256 that chains everything added under that key.
type runningHashes map[string]string

// add replaces the hash of key with a hash of its previous value and fields.
func (h runningHashes) add(key string, fields ...string) {
	sum := sha256.Sum256(appendRecord([]byte(h[key]), key, fields))
	h[key] = string(sum[:])
}

// attributeHasher hashes the values of a plan, except for sensitive values and the values that unstable matches.
type attributeHasher struct {
	salt     string
	unstable patternList
	redact   func(string) string
}

// hashLevels returns the hashes of each level of the plan's tree, indexed by depth.
func (h attributeHasher) hashLevels(entries []*entry) []runningHashes {
	levels := []runningHashes{planDepth: {}, typeDepth: {}, addressDepth: {}, attributeDepth: {}}
	for _, entry := range entries {
		identity := h.redact(strings.Join(entry.identity, "\n"))
		actionRecord := appendRecord(nil, h.salt, []string{entry.Deposed, identity})
		allRecords := string(h.appendValueRecords(actionRecord, entry))
		typeKey := planKey + levelSeparator + entry.kind
		addressKey := typeKey + levelSeparator + h.redact(entry.Address)
		levels[planDepth].add(planKey, allRecords)
		levels[typeDepth].add(typeKey, allRecords)
		levels[addressDepth].add(addressKey, allRecords)
		// Stop adding attribute hashes once there are more than maxPlanHashes, because HashAttributes then omits the
		// whole attribute level.
		if attributes := levels[attributeDepth]; len(attributes) <= maxPlanHashes {
			attributes.add(addressKey+levelSeparator+actionKey, string(actionRecord))
			h.addAttributes(attributes, addressKey, entry)
		}
	}
	return levels
}

// appendValueRecords appends to records one redacted record for each leaf of entry that is neither unstable nor
// sensitive, and returns the extended slice.
func (h attributeHasher) appendValueRecords(records []byte, entry *entry) []byte {
	sensitivePaths := findMarkedPaths(entry.sensitiveMarks...)
	entry.visitStableLeaves(h.unstable, func(tag string, leaf leaf) {
		if _, isSensitive := sensitivePaths.findPrefix(leaf.path); !isSensitive {
			records = appendRecord(records, tag, []string{h.redact(leaf.path), h.redact(leaf.value.decodeText())})
		}
	})
	return records
}

// addAttributes adds to hashes a key below addressKey for each attribute that entry changes. It skips sensitive and
// unstable attributes, and the value of a whole output, which has no attribute path.
func (h attributeHasher) addAttributes(hashes runningHashes, addressKey string, entry *entry) {
	for _, attribute := range entry.listChangedAttributes() {
		path := attribute.Path
		if !strings.HasPrefix(path, "[") {
			path = "." + path
		}
		if attribute.Sensitive || attribute.Path == "" || h.unstable.matchAttribute(entry, path) {
			continue
		}
		key := addressKey + levelSeparator + h.redact(path)
		before, after := h.redact(attribute.Before.Text), h.redact(attribute.After.Text)
		hashes.add(key, h.salt, before, after, strconv.FormatBool(attribute.Unknown))
	}
}

// ListChangedParts returns the sorted names of the parts that differ between before and after, which summarize two
// plans of one root. It compares them at the deepest level that both summaries have. It returns nothing if only a
// sensitive value differs, and misses one difference in 65,536 through hash collisions.
func ListChangedParts(before, after AttributeHashes) []string {
	depthBefore, _ := strconv.Atoi(before[depthKey])
	depthAfter, _ := strconv.Atoi(after[depthKey])
	commonDepth := min(depthBefore, depthAfter)

	descriptions := map[string]string{}
	for _, hashes := range []AttributeHashes{before, after} {
		for key := range hashes {
			names := strings.Split(key, levelSeparator)
			depth := len(names) - 1
			if key == depthKey || before[key] == after[key] || depth > commonDepth {
				continue
			}
			// Report an attribute only if both plans have its resource. A resource that is in only one plan is reported
			// once, by its address.
			parentKey := getParentKey(key)
			if depth < attributeDepth || before[parentKey] != "" && after[parentKey] != "" {
				descriptions[key] = describeChangedKey(names, before[key] != "", after[key] != "")
			}
		}
	}
	for _, key := range slices.Collect(maps.Keys(descriptions)) {
		delete(descriptions, getParentKey(key)) // Drop the parent, because key is more specific.
	}
	return slices.Sorted(maps.Values(descriptions))
}

// getParentKey returns key without its last level, or "" if key has only one level.
func getParentKey(key string) string {
	if parent, _, found := strings.CutLast(key, levelSeparator); found {
		return parent
	}
	return ""
}

// describeChangedKey returns the name that users see for a changed key of [AttributeHashes]. names is the key split
// into its levels. existsBefore and existsAfter report whether the earlier and the later summary have the key.
func describeChangedKey(names []string, existsBefore, existsAfter bool) string {
	depth := len(names) - 1
	name := names[depth]
	switch {
	case depth == planDepth && name == planKey:
		return "resources"
	case depth == planDepth:
		return name
	case depth == typeDepth:
		return name + ".*"
	case name == actionKey:
		return names[addressDepth] + " (another action)"
	case depth >= attributeDepth:
		return names[addressDepth] + name
	case !existsBefore:
		return name + " (new in the plan)"
	case !existsAfter:
		return name + " (no longer in the plan)"
	}
	return name
}
