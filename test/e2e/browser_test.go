//go:build e2e && full

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// browser is a headless Chromium on the page of one `rollstamp ui`.
type browser struct {
	*harness.Space
	tab     context.Context
	ui      *harness.Running
	address string
}

func browse(s *harness.Space, flags ...string) *browser {
	b := &browser{Space: s}
	b.ui, b.address = s.ServePage(flags...)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	s.Cleanup(stop)
	b.tab, stop = chromedp.NewContext(ctx)
	s.Cleanup(stop)
	b.do(chromedp.EmulateViewport(1280, 640))
	b.open("")
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.tab, steps...))
}

// open loads a view anew, as a pasted address does.
func (b *browser) open(view string) {
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.address+view))
	b.read(`window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach((kind) => addEventListener(kind, (e) => faults.push(e.message ?? e.reason ?? kind)))`)
}

func (b *browser) read(expression string) string {
	b.Helper()
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String(("+expression+"))"))
	require.NoError(b, err)
	return text
}

// sees waits until the texts of the elements that a selector finds are as a pattern says.
func (b *browser) sees(selector, pattern string) {
	b.Helper()
	texts := fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.ariaLabel ?? e.textContent).join("|")`, selector)
	defer func() {
		if b.Failed() {
			b.Logf("%.1000s\n%.1000q", b.read(texts), b.read("document.body.innerText"))
		}
	}()
	b.Eventually(selector+" to show "+pattern, func() bool {
		require.Empty(b, b.read("faults"))
		return b.read(fmt.Sprintf(`new RegExp(%q, "s").test(%s)`, pattern, texts)) == "true"
	})
}

// press focuses an element, and types.
func (b *browser) press(selector, keys string) {
	b.Helper()
	b.read(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	b.do(chromedp.KeyEvent(keys))
}

// photograph saves the view in light and dark, if E2E_SCREENSHOTS names a folder.
func (b *browser) photograph(name string) {
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		require.NoError(b, err)
		picture, err := chromedp.Run(b.tab, chromedp.CaptureScreenshot())
		require.NoError(b, err)
		if folder := os.Getenv("E2E_SCREENSHOTS"); folder != "" {
			require.NoError(b, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), picture, 0o644))
		}
	}
}
