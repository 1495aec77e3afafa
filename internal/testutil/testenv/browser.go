package testenv

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// actionTimeout limits each action, such as a wait for an element that never appears.
const actionTimeout = time.Minute

// Tab is the only tab of a headless Chromium.
type Tab struct {
	// Context is for calling chromedp directly.
	Context context.Context

	t        testing.TB
	mutex    sync.Mutex
	requests []string
	errors   []string
}

// StartBrowser starts Chromium with an empty profile and a window of 1280 by 800.
func StartBrowser(t testing.TB) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(RequireTool(t, "chromium")), chromedp.UserDataDir(createServerDir(t)),
		chromedp.NoInheritEnv, chromedp.Env(NewEnv(t)...), chromedp.StartTimeout(startTimeout),
		chromedp.WindowSize(1280, 800), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Chromium does not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	tab := &Tab{Context: ctx, t: t}
	requireNoError(t, chromedp.Listen(ctx, tab.recordEvent))
	return tab
}

func (tab *Tab) recordEvent(event any) {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(event.Request.URL, "data:") {
			tab.requests = append(tab.requests, event.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		tab.errors = append(tab.errors, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		if event.Entry.Level == log.EntryLevelError {
			tab.errors = append(tab.errors, event.Entry.Text)
		}
	}
}

// Open loads a URL, or a file by its absolute path, and returns the URL.
// It resets [Tab.ListRequests] and [Tab.ListErrors].
func (tab *Tab) Open(address string) string {
	tab.t.Helper()
	if filepath.IsAbs(address) {
		address = (&url.URL{Scheme: "file", Path: address}).String()
	}
	tab.mutex.Lock()
	tab.requests, tab.errors = nil, nil
	tab.mutex.Unlock()
	tab.RunActions(chromedp.Navigate(address))
	return address
}

// ListRequests lists the URLs that the page has requested, starting with its own. It omits data: URLs.
func (tab *Tab) ListRequests() []string {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	return slices.Clone(tab.requests)
}

// ListErrors lists the page's uncaught exceptions, failed loads and violations of its content security policy.
func (tab *Tab) ListErrors() []string {
	tab.mutex.Lock()
	defer tab.mutex.Unlock()
	return slices.Clone(tab.errors)
}

// RunActions runs chromedp's actions, such as Click, KeyEvent and EmulateViewport. It fails the test on an error.
func (tab *Tab) RunActions(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	runAction(tab, chromedp.Steps(actions...))
}

// Eval returns the value of a JavaScript expression, awaited if it is a promise.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return runAction(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func runAction[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, actionTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	requireNoError(tab.t, err)
	return value
}

// SetColorScheme sets the colour scheme that pages see: "light" or "dark".
func (tab *Tab) SetColorScheme(scheme string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	requireNoError(tab.t, err)
}

// TakeScreenshot returns the whole page as a PNG. If SLUICE_TEST_SCREENSHOTS names a directory, it also saves
// the image there as name.png.
func (tab *Tab) TakeScreenshot(name string) []byte {
	tab.t.Helper()
	const losslessQuality = 100
	image := runAction(tab, chromedp.FullScreenshot(losslessQuality))
	if screenshotsDir != "" {
		writeFile(tab.t, filepath.Join(screenshotsDir, name+".png"), string(image))
	}
	return image
}

// RequireMermaid returns the path of mermaid.min.js. The page that loads it must declare its charset as UTF-8.
func RequireMermaid(t testing.TB) string {
	t.Helper()
	skipInShortMode(t, "mermaid")
	path := filepath.Join(toolsDir, "mermaid.min.js")
	if _, err := os.Stat(path); err != nil {
		reportMissing(t, "mermaid")
	}
	return path
}
