package doctest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestLoadPage(t *testing.T) {
	const source = "# The `run` command\n\n| Flag | Page |\n|---|---|\n| `--root` | [roots](roots.md#names) |\n\n" +
		"### Example\n\n```yaml\n# app/sluice.yml\nops: {}\n```\n\n    indented\n"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "page.md"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	expected := Page{
		Path: "page.md", Text: source,
		Headings: []string{"The run command", "Example"},
		Links:    []string{"roots.md#names"},
		Spans:    []string{"run", "--root"},
		Blocks: []Block{
			{Location: "page.md:9", Language: "yaml", Text: "# app/sluice.yml\nops: {}\n", Section: "The run command"},
		},
	}
	if diff := cmp.Diff(expected, LoadPage(t, dir, "page.md"), cmpopts.IgnoreUnexported(Page{})); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func TestIsConfiguration(t *testing.T) {
	for block, expected := range map[Block]bool{
		{Language: "yaml", Text: "ops: {}\n"}:                   true,
		{Language: "yaml", Text: "# app/sluice.yml\nops: {}\n"}: true,
		{Language: "yaml", Text: "# config.yml\nops: {}\n"}:     false,
		{Language: "yaml", Text: "on: push\njobs: {}\n"}:        false,
		{Language: "yaml", Text: "- run: make\n"}:               false,
		{Language: "text", Text: "ops: {}\n"}:                   false,
	} {
		if actual := block.IsConfiguration(); actual != expected {
			t.Errorf("IsConfiguration(%+v) = %t, expected %t", block, actual, expected)
		}
	}
}
