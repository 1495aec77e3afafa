package testenv

import (
	"bytes"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestBrowser(t *testing.T) {
	t.Parallel()
	page := filepath.Join(t.TempDir(), "page.html")
	writeFile(t, page, `<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<script src="file://`+RequireMermaid(t)+`"></script><img src="absent.png"><script>undeclared()</script>`)
	tab := StartBrowser(t)
	tab.SetColorScheme("dark")
	address := tab.Open(page)

	svg := Eval[string](tab, `mermaid.render("g", "flowchart LR\n network --> app").then(r => r.svg)`)
	assertContains(t, svg, "<svg", "network")
	requests := tab.ListRequests()
	imageURL := strings.Replace(address, "page.html", "absent.png", 1)
	if len(requests) != 3 || requests[0] != address || !slices.Contains(requests, imageURL) {
		t.Errorf("the requests are %q, expected the page, its script and its image", requests)
	}
	assertContains(t, strings.Join(tab.ListErrors(), "\n"), "undeclared is not defined", "ERR_FILE_NOT_FOUND")
	screenshot, err := png.Decode(bytes.NewReader(tab.TakeScreenshot("testenv")))
	requireNoError(t, err)
	if red, _, _, _ := screenshot.At(1, 1).RGBA(); red > 0x4000 {
		t.Errorf("the page's corner is %v, expected a dark colour", screenshot.At(1, 1))
	}
}
