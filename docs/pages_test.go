// Package docs_test checks the manual against the program: its links, configurations, command lines and transcripts.
package docs_test

import (
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	projectDir = ".."
	indexPath  = "docs/README.md"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// loadManualPages returns the pages in docs/, which together must mention every key, command and flag.
func loadManualPages(t *testing.T) []doctest.Page {
	isOutsideManual := func(page doctest.Page) bool { return path.Dir(page.Path) != "docs" }
	return slices.DeleteFunc(doctest.LoadPages(t, projectDir), isOutsideManual)
}

func TestConfigurationsLoad(t *testing.T) {
	loadedCount := 0
	for _, config := range doctest.ListConfigurations(t, projectDir) {
		// Script tests have invalid configurations on purpose.
		if strings.Contains(config.Location, "testdata/") {
			continue
		}
		if _, err := spec.Parse(config.Location, []byte(config.Text)); err != nil {
			t.Error(err)
		}
		loadedCount++
	}
	if loadedCount < 25 {
		t.Errorf("only %d configurations were found", loadedCount)
	}
}

var nonAnchorCharacter = regexp.MustCompile(`[^\pL\pN _-]`)

// formatAnchor returns the fragment identifier that forges generate for heading.
func formatAnchor(heading string) string {
	return strings.ReplaceAll(nonAnchorCharacter.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

func TestLinksResolve(t *testing.T) {
	pages := doctest.LoadPages(t, projectDir)
	anchors := map[string]bool{}
	for _, page := range pages {
		for _, heading := range page.Headings {
			anchors[page.Path+"#"+formatAnchor(heading)] = true
		}
	}
	for _, page := range pages {
		for _, link := range page.Links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			if _, err := os.Stat(path.Join(projectDir, target)); err != nil {
				t.Errorf("%s: the link %s is broken: %v", page.Path, link, err)
			} else if hasAnchor && !anchors[target+"#"+anchor] {
				t.Errorf("%s: the link %s is broken: %s has no such heading", page.Path, link, target)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	index := doctest.LoadPage(t, projectDir, indexPath)
	for _, page := range loadManualPages(t) {
		if name := path.Base(page.Path); page.Path != indexPath && !slices.Contains(index.Links, name) {
			t.Errorf("%s: add a link to %s", indexPath, name)
		}
	}
}

var wordPattern = regexp.MustCompile(`[\w-]+`)

func TestEveryKeyIsMentioned(t *testing.T) {
	isMentioned := map[string]bool{}
	for _, page := range loadManualPages(t) {
		for _, word := range wordPattern.FindAllString(strings.Join(page.Spans, " "), -1) {
			isMentioned[word] = true
		}
	}
	keys := listYAMLKeys(reflect.TypeFor[spec.Spec]())
	for _, key := range keys {
		if !isMentioned[key] {
			t.Errorf("no page under docs mentions the key `%s`; add it to configuration.md", key)
		}
	}
	if !slices.Contains(keys, "subscription_id") {
		t.Errorf("nested keys were not found: %v", keys)
	}
}

// listYAMLKeys returns the YAML keys of goType and of all the types nested in it.
func listYAMLKeys(goType reflect.Type) []string {
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return listYAMLKeys(goType.Elem())
	case reflect.Struct:
		var keys []string
		for field := range goType.Fields() {
			if key := field.Tag.Get("yaml"); key != "" && key != "-" {
				keys = append(keys, key)
				keys = append(keys, listYAMLKeys(field.Type)...)
			}
		}
		return keys
	}
	return nil
}
