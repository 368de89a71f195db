// Package chromium drives a headless Chromium on the page of one `rollstamp ui`.
package chromium

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// The sizes of the window, in CSS pixels.
const (
	desktopWidth, desktopHeight = 1280, 800
	phoneWidth, phoneHeight     = 390, 844
)

// Browser is one tab.
type Browser struct {
	*harness.Space
	// UI is the command that serves the page.
	UI *harness.Running

	tab     context.Context
	address string
}

// Browse starts `rollstamp ui` with some flags, and opens the address that it prints.
func Browse(s *harness.Space, flags ...string) *Browser {
	b := &Browser{Space: s}
	b.UI, b.address = s.ServePage(flags...)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	s.Cleanup(stop)
	b.tab, stop = chromedp.NewContext(ctx)
	s.Cleanup(stop)
	b.Desktop()
	b.Open("")
	return b
}

// Do runs steps in the tab.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.tab, steps...))
}

// Desktop gives the window the size of a laptop's.
func (b *Browser) Desktop() { b.Do(chromedp.EmulateViewport(desktopWidth, desktopHeight)) }

// Phone gives the window the size of a phone.
func (b *Browser) Phone() { b.Do(chromedp.EmulateViewport(phoneWidth, phoneHeight)) }

// Open loads a view anew, as a pasted address does.
func (b *Browser) Open(view string) { b.load(b.address + view) }

// OpenHTML loads a page from a file.
func (b *Browser) OpenHTML(page string) {
	b.load("file://" + b.WriteFiles(map[string]string{"page.html": page}) + "/page.html")
}

func (b *Browser) load(address string) {
	b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	b.Read(`window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach((kind) => addEventListener(kind, (e) => faults.push(e.message ?? e.reason ?? kind)))`)
}

// Read returns the value of an expression in JavaScript, as text.
func (b *Browser) Read(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String(("+expression+"))"))
	require.NoError(b, err)
	return text
}

// Holds waits until an expression is true. A fault in a script of the page fails the test.
func (b *Browser) Holds(expression string) {
	b.Helper()
	b.await(expression, expression, "location.hash")
}

// Sees waits until the texts of the elements that a selector finds, joined by "|", are as a pattern says.
func (b *Browser) Sees(selector, pattern string) {
	b.Helper()
	texts := fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.ariaLabel ?? e.textContent).join("|")`, selector)
	b.await(selector+" to show "+pattern, fmt.Sprintf(`new RegExp(%q, "s").test(%s)`, pattern, texts), texts)
}

func (b *Browser) await(what, expression, logged string) {
	b.Helper()
	defer func() {
		if b.Failed() {
			b.Logf("%.2000s\n%.2000q", b.Read(logged), b.Read("document.body.innerText"))
		}
	}()
	b.Eventually(what, func() bool {
		require.Empty(b, b.Read("faults"))
		return b.Read(`!document.querySelector("[aria-busy=true]") && (`+expression+")") == "true"
	})
}

// Press focuses an element, and types.
func (b *Browser) Press(selector, keys string) {
	b.Helper()
	b.Read(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	b.Do(chromedp.KeyEvent(keys))
}

// Middle returns where the middle of an element is, once it is there and in view.
func (b *Browser) Middle(selector string) (x, y float64) {
	b.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	b.Holds(element + " !== null")
	_, err := fmt.Sscanf(b.Read(element+`.scrollIntoView({block: "nearest"}), ((r) => [r.x + r.width / 2, r.y + r.height / 2])(`+element+".getBoundingClientRect())"), "%f,%f", &x, &y)
	require.NoError(b, err)
	return x, y
}

// Click clicks the middle of an element with the pointer, and so reaches whatever lies on top there.
func (b *Browser) Click(selector string) {
	b.Helper()
	b.Do(chromedp.MouseClickXY(b.Middle(selector)))
}

// Hover rests the pointer on an element.
func (b *Browser) Hover(selector string) {
	b.Helper()
	x, y := b.Middle(selector)
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

// layoutFaults is an expression that lists what is cut off, too small or on top of something else.
//
//go:embed layout.js
var layoutFaults string

// IsLaidOut waits until the view has no fault of layout.
func (b *Browser) IsLaidOut() {
	b.Helper()
	faults := strings.TrimSuffix(strings.TrimSpace(layoutFaults), ";")
	b.await("a layout without faults", "("+faults+").length === 0", faults)
}

// Inspect requires the view to be laid out well on a phone and on a desktop. If E2E_SCREENSHOTS names a folder, it saves both, in light and dark.
func (b *Browser) Inspect(name string) {
	b.Helper()
	b.Phone()
	b.photograph(name + "-phone")
	b.Desktop()
	b.photograph(name)
}

func (b *Browser) photograph(name string) {
	b.Helper()
	b.IsLaidOut()
	folder := os.Getenv("E2E_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		require.NoError(b, err)
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		require.NoError(b, err)
		require.NoError(b, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), picture, 0o644))
	}
}
