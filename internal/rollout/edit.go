package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"

	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// EditPins returns, by path, the content of each of wave.Files with the pins of wave.Calls upgraded. No other byte
// changes. calls must be the [Input.Calls] from which wave was computed.
func (t Target) EditPins(
	wave *result.RolloutWave, calls []*Call, readFile func(path string) ([]byte, error),
) (map[string][]byte, error) {
	isInWave := newSet(wave.Calls)
	callsByFile := map[string][]*Call{}
	for _, call := range calls {
		if isInWave[&call.ModuleCall] {
			callsByFile[call.File] = append(callsByFile[call.File], call)
		}
	}
	editedFiles := map[string][]byte{}
	for path, fileCalls := range callsByFile {
		content, err := readFile(path)
		if err != nil {
			return nil, err
		}
		editedFiles[path], err = t.editFile(&sourceFile{path: path, text: string(content)}, fileCalls)
		if err != nil {
			return nil, err
		}
	}
	return editedFiles, nil
}

type replacement struct {
	byteRange
	newText string
}

// editFile returns the text of file with the pins of calls upgraded.
func (t Target) editFile(file *sourceFile, calls []*Call) ([]byte, error) {
	var replacements []replacement
	for _, call := range calls {
		callReplacements, err := t.listReplacements(file, call)
		if err != nil {
			return nil, err
		}
		replacements = append(replacements, callReplacements...)
	}
	slices.SortFunc(replacements, func(left, right replacement) int { return left.start - right.start })

	var edited []byte
	offset := 0
	// Skip duplicate replacements, which occur if a pin file is also part of a root's configuration.
	for _, replacement := range slices.Compact(replacements) {
		edited = append(edited, file.text[offset:replacement.start]...)
		edited = append(edited, replacement.newText...)
		offset = replacement.end
	}
	return append(edited, file.text[offset:]...), nil
}

// listReplacements returns the edits in file that upgrade call. One edit replaces the pin. Where necessary, others
// change the query key "tag" to "digest", and update the version in the comment after the pin.
func (t Target) listReplacements(file *sourceFile, call *Call) ([]replacement, error) {
	expression := file.locatePinExpression(call)
	key, value, isLiteral := locatePin(expression.sliceText(file.text), call.pin)
	if !isLiteral {
		return nil, fmt.Errorf("%s has a pin that cannot be edited; write the pin as a plain string, or skip its roots",
			call.FormatPosition())
	}
	// Escape "+", because in a URL query it would be read as a space.
	newPin := strings.ReplaceAll(t.getNewPin(call), "+", "%2B")
	if call.pin.Key == "" {
		newPin = trimVersionPrefix(t.To)
	}
	replacements := []replacement{{value.addOffset(expression.start), newPin}}
	if call.pin.Key == "tag" && modulesource.IsDigest(newPin) {
		replacements = append(replacements, replacement{key.addOffset(expression.start), "digest"})
	}
	if call.commentVersion != "" {
		// Update the version in the comment. Omit the leading "v" if the old comment had none.
		newVersion := t.To
		if call.commentVersion == trimVersionPrefix(call.commentVersion) {
			newVersion = trimVersionPrefix(t.To)
		}
		replacements = append(replacements, replacement{t.locateCommentVersion(file.text, expression.end), newVersion})
	}
	return replacements, nil
}

// sourceFile is a file that contains calls. It is parsed on demand, because the parser that found the calls does not
// record byte offsets.
type sourceFile struct {
	path, text string
	// blocks holds the module and terraform blocks. It is nil until the file is parsed.
	blocks hcl.Blocks
	// byteOrderMarkLength converts an offset in blocks to an offset in text.
	byteOrderMarkLength int
}

// locatePinExpression returns the byte range in f.text of the source or version expression that holds the pin of call.
// It returns the zero range if the expression is not found.
func (f *sourceFile) locatePinExpression(call *Call) byteRange {
	if !call.expressionRange.isZero() {
		return call.expressionRange
	}
	if f.blocks == nil {
		f.parseBlocks()
	}
	attributeName := "source"
	if call.pin.Key == "" {
		attributeName = "version"
	}
	schema := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: attributeName}}}
	for _, block := range f.blocks {
		if strings.Join(block.Labels, "") != call.Name {
			continue
		}
		content, _, _ := block.Body.PartialContent(schema)
		if attribute := content.Attributes[attributeName]; attribute != nil {
			position := attribute.Expr.Range()
			return byteRange{position.Start.Byte, position.End.Byte}.addOffset(f.byteOrderMarkLength)
		}
	}
	return byteRange{}
}

// parseBlocks parses the module and terraform blocks of f.text into f.blocks. It ignores syntax errors: if an error
// hides a pin, that pin is later reported as one that cannot be edited.
func (f *sourceFile) parseBlocks() {
	source, err := textutil.DecodeText([]byte(f.text))
	if err != nil || !strings.HasSuffix(f.text, string(source)) {
		return // The file is UTF-16, so offsets in source do not apply to it.
	}
	f.byteOrderMarkLength = len(f.text) - len(source)
	var parsed *hcl.File
	if strings.HasSuffix(f.path, ".json") {
		parsed, _ = json.Parse(source, f.path)
	} else {
		parsed, _ = hclsyntax.ParseConfig(source, f.path, hcl.InitialPos)
	}
	content, _, _ := parsed.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "terraform"},
	}})
	f.blocks = content.Blocks
}
