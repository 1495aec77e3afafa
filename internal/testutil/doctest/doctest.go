// Package doctest parses the project's own Markdown pages and sluice.yml files, for the tests that check them against
// the program. Only tests may import it.
package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/sluice-ci/sluice/ops/spec"
)

// Page is a Markdown file of the manual.
type Page struct {
	// Path is relative to the project's directory.
	Path, Text string
	// Blocks has the fenced code blocks.
	Blocks          []Block
	Links, Headings []string
	// Spans has the inline code spans.
	Spans []string

	// currentSection is the last heading of level one or two that the parser has passed.
	currentSection string
}

// Block is a part of a file, such as a fenced code block.
type Block struct {
	// Location is the file's path, followed for a code block by a colon and a line number.
	Location, Language, Text string
	// Section is the nearest heading of level one or two above the block.
	Section string
}

// GetFileName returns the path in a first line such as "# live/app/main.tf", or "" if the block has no such line.
func (b Block) GetFileName() string {
	firstLine, _, _ := strings.Cut(b.Text, "\n")
	if name, ok := strings.CutPrefix(firstLine, "# "); ok && !strings.Contains(name, " ") && path.Ext(name) != "" {
		return name
	}
	return ""
}

// IsConfiguration reports whether the block is a sluice.yml: either YAML that names that file, or YAML that names no
// file and is neither a workflow nor a list of steps.
func (b Block) IsConfiguration() bool {
	if b.Language != "yaml" {
		return false
	}
	if name := b.GetFileName(); name != "" {
		return path.Base(name) == spec.FileName
	}
	return !strings.HasPrefix(b.Text, "- ") && !strings.Contains("\n"+b.Text, "\njobs:")
}

// LoadPages parses the Markdown files that are directly in projectDir, or at any depth in its docs and examples.
func LoadPages(t testing.TB, projectDir string) []Page {
	t.Helper()
	var pages []Page
	for _, name := range listFiles(t, projectDir) {
		firstDir, _, isNested := strings.Cut(name, "/")
		if path.Ext(name) == ".md" && (!isNested || firstDir == "docs" || firstDir == "examples") {
			pages = append(pages, LoadPage(t, projectDir, name))
		}
	}
	return pages
}

// LoadPage parses the Markdown file name, which is a slash-separated path in projectDir.
func LoadPage(t testing.TB, projectDir, name string) Page {
	t.Helper()
	source := readFile(t, projectDir, name)
	page := Page{Path: name, Text: string(source)}
	document := parser.New(parser.WithExtensions(extension.NewTableParser())).Parse(source)
	_ = ast.Walk(document, func(node ast.Node, isEntering bool) (ast.WalkStatus, error) { // The visitor never fails.
		if isEntering {
			page.addNode(node, source)
		}
		return ast.WalkContinue, nil
	})
	return page
}

// ListConfigurations returns every sluice.yml in projectDir: the files, those in script tests and those on pages.
func ListConfigurations(t testing.TB, projectDir string) []Block {
	t.Helper()
	var configs []Block
	for _, name := range listFiles(t, projectDir) {
		// The sluice.yml in a directory named gitlab is a generated pipeline.
		if path.Base(name) == spec.FileName && path.Base(path.Dir(name)) != "gitlab" {
			text := string(readFile(t, projectDir, name))
			configs = append(configs, Block{Location: name, Language: "yaml", Text: text})
		}
		if path.Ext(name) == ".txtar" {
			configs = append(configs, listScriptConfigurations(name, readFile(t, projectDir, name))...)
		}
	}
	for _, page := range LoadPages(t, projectDir) {
		for _, block := range page.Blocks {
			if block.IsConfiguration() {
				configs = append(configs, block)
			}
		}
	}
	return configs
}

func listScriptConfigurations(scriptName string, script []byte) []Block {
	var configs []Block
	for _, file := range txtar.Parse(script).Files {
		if path.Base(file.Name) == spec.FileName {
			text := strings.ReplaceAll(string(file.Data), "$ENGINE", "tofu")
			configs = append(configs, Block{Location: scriptName, Language: "yaml", Text: text})
		}
	}
	return configs
}

// listFiles returns the slash-separated paths of the files in projectDir, except those in hidden directories.
func listFiles(t testing.TB, projectDir string) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(os.DirFS(projectDir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			names = append(names, name)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func readFile(t testing.TB, projectDir, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(projectDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func (p *Page) addNode(node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.Link:
		p.Links = append(p.Links, node.Destination.Str(source))
	case *ast.Image:
		p.Links = append(p.Links, node.Destination.Str(source))
	case *ast.Heading:
		heading := collectText(node, source)
		p.Headings = append(p.Headings, heading)
		if node.Level <= 2 {
			p.currentSection = heading
		}
	case *ast.CodeSpan:
		p.Spans = append(p.Spans, node.Value.Value(source))
	case *ast.CodeBlock:
		if node.CodeBlockKind != ast.CodeBlockKindFenced {
			return
		}
		language, _ := node.Language(source)
		lineNumber := 1 + strings.Count(p.Text[:node.Pos()], "\n")
		p.Blocks = append(p.Blocks, Block{
			Location: fmt.Sprintf("%s:%d", p.Path, lineNumber), Section: p.currentSection,
			Language: language, Text: node.Value.Str(source),
		})
	}
}

// collectText concatenates the text and the code spans below node.
func collectText(node ast.Node, source []byte) string {
	switch node := node.(type) {
	case *ast.Text:
		return node.Value.Value(source)
	case *ast.CodeSpan:
		return node.Value.Value(source)
	}
	var text strings.Builder
	for child := range node.Children() {
		text.WriteString(collectText(child, source))
	}
	return text.String()
}
