//go:build integration && full

package browser

import (
	"net/url"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/chromium"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestLargeBackup(t *testing.T) {
	s := &harness.Space{TB: t, Env: noCluster(t)}
	fleet, path := measure.Fleet{Workloads: 500, Began: time.Now().AddDate(0, 0, -30)}, filepath.Join(s.TempDir(), "history.db")
	history, err := store.Open(path)
	require.NoError(s, err)
	history.SignWith(signingKey)
	var batch store.Batch
	for n := range 5000 {
		for _, entry := range fleet.Rollout(n) {
			if n == 0 && entry.Event.State.Final() {
				entry.Event.State = v1.StateFailed
			} else if n == 1 && entry.Spec != nil {
				entry.Spec.Actor.Username = "alice"
			}
			batch.Entries = append(batch.Entries, store.Entry(entry))
		}
	}
	_, err = history.Append(batch)
	require.NoError(s, err)
	require.NoError(s, history.Close())

	b := chromium.Browse(s, "--db", path, "--namespace=")
	b.Sees(".change .cover", `^deployment/service-499\|`)
	b.Press("main", "/alice"+kb.Enter)
	b.Sees(".change .cover", "^deployment/service-1$")
	b.Open("#/timeline")
	b.Sees(".lane b", "^service-43")
	period := func(from, to int) string {
		return "#/?" + url.Values{"from": {fleet.Start(from).UTC().Format(time.RFC3339)}, "to": {fleet.Start(to).UTC().Format(time.RFC3339)}}.Encode()
	}
	fetched := func() int {
		n, err := strconv.Atoi(b.Read(`Math.max(...performance.getEntriesByType("resource").map((r) => r.decodedBodySize))`))
		require.NoError(s, err)
		return n
	}
	b.Open(period(1000, 1010))
	b.Sees(".lane b", "^service-0\\|")
	require.Less(s, fetched(), 100_000, "only what is in view is fetched")
	require.NotContains(s, b.Read("document.body.innerText"), "service-12")
	b.Press("main", "-")
	b.Sees(".lane b", "service-12")

	b.Open(period(0, 5000))
	b.Sees(".warning", "Only the newest 4000.*and the failures before that")
	b.Sees(".bar.Failed", "deployment/service-0 ")
	b.Inspect("fleet")
	b.Read(`document.querySelector(".lanes").scrollTop = 1e6`)
	b.Sees(".lane b", "service-499$")
	require.Equal(s, "true", b.Read(`document.querySelectorAll(".lane").length < 30`), "only the lanes in view are drawn")
	b.Do(chromedp.MouseClickXY(300, 300))
	b.Sees(".moment .warning", "before the install")
	b.Do(chromedp.DragAndDropXY(300, 300, 340, 300, 4))
	b.Sees(".notes", "^$")
	require.NotContains(s, b.Read("location.hash"), period(0, 5000)[3:])
}
