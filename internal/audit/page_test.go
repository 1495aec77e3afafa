package audit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
)

// injectedMarkup would break out of a text node, an attribute, a script or a style if it were not escaped.
const injectedMarkup = `"'><img src=x onerror=alert(1)></script></style><b id=escaped>{{.}}`

// writePages writes the pages of three projects, with 17 entries and with injectedMarkup in every displayed value.
func writePages(t *testing.T) Dir {
	t.Helper()
	quotedMarkup, err := json.Marshal(injectedMarkup)
	requireNoError(t, err)
	fixture := newLedgerFixture(t)
	fixture.setLines(
		requestFields,
		approvalFields,
		appFields+`"kind":"started","spends":["line:a"]`,
		appFields+`"kind":"finished","result":"applied","run_url":"https://host/job/1"`,
		fmt.Sprintf(`"kind":"finished","result":%s,"state":"injected","root":%[1]s,"by":%[1]s,"reason":%[1]s,`+
			`"run_url":"javascript:alert(1)"`, quotedMarkup),
		`"kind":"approval","by":"dana\u202e","reason":"`+strings.Repeat("long", 500)+`"`,
	)
	first := fixture.readProject("host/a/one")
	first.Roots = []result.AuditRoot{
		{Name: "app", State: "s", Status: "current"},
		{Name: injectedMarkup, State: "injected", Status: "failed", Reason: injectedMarkup, URL: "javascript:alert(1)"},
	}
	fixture.setLines(requestFields)
	second := fixture.readProject("host/a/two")
	unreadable := NewProject("host/a/unreadable", ".")
	unreadable.Errors = []string{injectedMarkup}

	directory := Dir(t.TempDir())
	_, _, err = openTrail(t, directory).Extend(t.Context(), []*Project{first, second, unreadable}, nil)
	requireNoError(t, err)
	return directory
}

func TestPages(t *testing.T) {
	t.Parallel()
	tab := testenv.StartBrowser(t)
	directory := writePages(t)
	for _, pageName := range []string{AuditPage, RootsPage} {
		pageURL := tab.Open(directory.GetLocation(pageName))
		testenv.Eval[any](tab, `document.querySelectorAll("details").forEach(details => details.open = true) ?? 0`)
		checkEscaping(t, tab, pageName)
		checkColorSchemes(t, tab)
		checkWidths(t, tab, pageName)
		expectEqual(t, tab.ListRequests(), []string{pageURL})
		expectEqual(t, tab.ListErrors(), nil)
	}
	checkFragmentFilters(t, tab, directory)
	checkKeyboardNavigation(t, tab, directory)
}

func checkEscaping(t *testing.T, tab *testenv.Tab, pageName string) {
	text := testenv.Eval[string](tab, `document.body.innerText`)
	if strings.Count(text, injectedMarkup) < 4 || strings.Contains(text, "\u202e") {
		t.Errorf("%s must show the markup as text, and no control character:\n%s", pageName, text)
	}
	if !strings.Contains(text, "host/a/unreadable") {
		t.Errorf("%s must name the unreadable project:\n%s", pageName, text)
	}
	const injectedElements = `document.querySelectorAll("img, #escaped, a[href^=javascript], a[href*=Zgotmpl]")`
	expectEqual(t, testenv.Eval[int](tab, injectedElements+".length"), 0)
	jobURL := testenv.Eval[string](tab, `document.querySelector(".links a[href$='/1']").href`)
	expectEqual(t, jobURL, "https://host/job/1")
}

// listLowContrastScript returns the visible elements whose contrast ratio is below WCAG's minimum of 4.5.
const listLowContrastScript = `(() => {
	const linearize = channel => channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4;
	const getLuminance = color => {
		const [red, green, blue] = color.match(/[\d.]+/g).map(channel => linearize(channel / 255));
		return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
	};
	const getBackground = element => {
		const color = getComputedStyle(element).backgroundColor;
		return color == "rgba(0, 0, 0, 0)" ? getBackground(element.parentElement) : color;
	};
	return [...document.querySelectorAll("body *")].filter(element => {
		const foreground = getLuminance(getComputedStyle(element).color);
		const ratio = (foreground + 0.05) / (getLuminance(getBackground(element)) + 0.05);
		return element.checkVisibility() && Math.max(ratio, 1 / ratio) < 4.5;
	}).map(element => element.outerHTML.slice(0, 80));
})()`

func checkColorSchemes(t *testing.T, tab *testenv.Tab) {
	for _, scheme := range []string{"light", "dark"} {
		tab.SetColorScheme(scheme)
		expectEqual(t, testenv.Eval[[]string](tab, listLowContrastScript), []string{})
		isDark := testenv.Eval[bool](tab, `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 64`)
		expectEqual(t, isDark, scheme == "dark")
	}
}

func checkWidths(t *testing.T, tab *testenv.Tab, pageName string) {
	for _, width := range []int64{320, 768, 1024, 1280} {
		tab.RunActions(chromedp.EmulateViewport(width, 800))
		if overflow := testenv.Eval[int](tab, `document.documentElement.scrollWidth - innerWidth`); overflow > 0 {
			t.Errorf("%s overflows a viewport of %d px by %d px", pageName, width, overflow)
		}
	}
}

func countVisibleRows(tab *testenv.Tab) int {
	const rows = `[...document.getElementById("rows").children]`
	return testenv.Eval[int](tab, rows+`.filter(row => row.checkVisibility()).length`)
}

func checkFragmentFilters(t *testing.T, tab *testenv.Tab, directory Dir) {
	pageURL := tab.Open(directory.GetLocation(AuditPage))
	expectEqual(t, countVisibleRows(tab), 17)
	for fragment, expectedCount := range map[string]int{
		"project=host/a/one":          6,
		"kind=approval":               4,
		"person=lee":                  4,
		"root=app&project=host/a/one": 4,
		"person=dana&kind=apply":      2,
		"root=absent":                 0,
	} {
		tab.Open("about:blank")
		tab.Open(pageURL + "#" + fragment)
		expectEqual(t, countVisibleRows(tab), expectedCount)
	}
}

func checkKeyboardNavigation(t *testing.T, tab *testenv.Tab, directory Dir) {
	tab.Open("about:blank")
	tab.Open(directory.GetLocation(AuditPage))
	// The first tile follows the two navigation links.
	tab.RunActions(chromedp.KeyEvent(kb.Tab + kb.Tab + kb.Tab + kb.Enter))
	expectEqual(t, countVisibleRows(tab), 4)
	expectEqual(t, testenv.Eval[string](tab, `location.hash`), "#kind=apply")
	pressTabUntilFocused(t, tab, "select[name=root]")
	tab.RunActions(chromedp.KeyEvent(kb.ArrowDown))
	expectEqual(t, countVisibleRows(tab), 2)
	expectEqual(t, testenv.Eval[string](tab, `document.activeElement.value`), injectedMarkup)
	// The reset button follows the last filter.
	tab.RunActions(chromedp.KeyEvent(kb.Tab + kb.Enter))
	expectEqual(t, countVisibleRows(tab), 17)

	tab.Open(directory.GetLocation(RootsPage))
	for _, selector := range []string{"button[value=current]", "summary"} {
		pressTabUntilFocused(t, tab, selector)
		tab.RunActions(chromedp.KeyEvent(kb.Enter))
	}
	kinds := testenv.Eval[[]string](tab, `[...document.querySelectorAll("[open] .kind")].map(cell => cell.innerText)`)
	expectEqual(t, kinds, []string{"apply", "approval", "approval-requested"})
}

func pressTabUntilFocused(t *testing.T, tab *testenv.Tab, selector string) {
	t.Helper()
	for range 30 {
		tab.RunActions(chromedp.KeyEvent(kb.Tab))
		if testenv.Eval[bool](tab, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)) {
			return
		}
	}
	t.Fatalf("the Tab key never focuses %s", selector)
}

func TestAuditPageShowsOnlyTheNewestEntries(t *testing.T) {
	var entries []*Entry
	for i := range maxPageEntries + 1 {
		entries = append(entries, &Entry{At: Time(fmt.Sprintf("%05d", i))})
	}
	newest := buildAuditPage(Summary{}, entries).NewestEntries
	expectEqual(t, newest[0].At, "01000")
	expectEqual(t, newest[len(newest)-1].At, "00001")
}
