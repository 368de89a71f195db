//go:build e2e && full

package e2e

import (
	"crypto/ed25519"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

type app = harness.App

func testThePage(s *harness.Space) {
	s.Grant("edit", "alice", "bob", "carol")
	b := browse(s, "--as=alice")
	b.sees(".notice", "No rollouts here")

	const hostile = `<img src=x onerror="faults.push('ran')">`
	push := func(user string, a app, flags ...string) *harness.Running {
		return s.Wait(s.Apply(a, "--as", user), append(flags, "--as", user)...)
	}
	db, agent := app{Kind: "StatefulSet", Name: "orders-db", Image: s.Image(4), ReadyAfter: 3, OnDelete: true}, app{Kind: "DaemonSet", Name: "log-agent", Image: s.Image(7)}
	others := []*harness.Running{push("carol", db), push("carol", agent), push("bob", app{Name: "search", Image: s.Image(11), ReadyAfter: 6})}
	push("alice", app{Name: "checkout", Image: s.Image(1), Replicas: new(int32(2))}).Ends(v1.StateSucceeded)
	overtaken := push("alice", app{Name: "checkout", Image: s.Image(2), ReadyAfter: 300}, "--claim=job-url=javascript:alert(1)", "--claim=note="+hostile).Says("1 of ")
	failed := push("bob", app{Name: "payments", Image: harness.Broken}).Says("problem: ")
	b.sees(".lane .bar.Progressing", "Template of deployment/checkout by alice")
	b.press(`.bar.Progressing[title*="checkout"]`, kb.Enter)
	b.sees("h1", "Progressing.*deployment/checkout")
	b.sees("dd code", "note=<img src=x")
	require.Equal(s, "0", b.read(`document.querySelectorAll("main img, a[href^=javascript]").length`))
	lost := s.ExpireDeadline(app{Name: "payments"}, failed)
	winner := push("bob", app{Name: "checkout", Image: s.Image(3), Replicas: new(int32(3)), ReadyAfter: 1}, "--claim=job-url=https://ci.example.com/42", "--claim=commit=4e1a9c2f00", "--for=drained")
	overtaken.Ends(v1.StateSuperseded)
	b.sees("h1", "Superseded")
	for _, other := range others {
		other.Ends(v1.StateSucceeded)
	}
	db.Image = s.Image(5)
	push("carol", db).Ends(v1.StateHeld)
	push("carol", app{Name: "payments", Image: s.Image(9), ReadyAfter: 2}).Ends(v1.StateSucceeded)
	won := winner.Ends(v1.StateSucceeded)

	b.press("a[rel=next]", kb.Enter)
	b.sees("dd", "bob.*Open on ci.example.com.*"+s.Image(3)+`.*spec.containers\[app\].image`)
	b.sees(".plot", "3 of 3 new pods available")
	b.do(chromedp.EmulateViewport(1280, 1100))
	b.photograph("rollout")
	b.press("main", "/"+lost.Name+kb.Enter)
	b.sees(".problem", "ImagePull")
	b.photograph("failed")
	b.do(chromedp.EmulateViewport(1280, 740))
	b.press("main", "/4E1A9C2"+kb.Enter)
	b.sees(".bar", "^Succeeded: Template of deployment/checkout by bob[^|]*$")

	spelled := func(t time.Time) []string { return []string{t.Format(time.RFC3339Nano)} }
	began := s.History(app{Name: "search"})[0].Spec.StartedAt.Add(-2 * time.Second)
	b.open("#/?" + url.Values{"from": spelled(began), "to": spelled(time.Now()), "at": spelled(won.Spec.StartedAt.Time)}.Encode())
	b.sees(`.bar[title*="checkout"]`, `^Succeeded: Create.*\|Superseded: .*\|Succeeded: Template`)
	b.sees(".moment tbody", "deployment/checkout"+s.Image(1)+"sha256:.*alice")
	b.photograph("timeline")
	b.press("input[name=actor]", "carol"+kb.Enter)
	b.sees(".lane b", `^log-agent\|orders-db\|payments$`)
	b.press("select", "H")
	b.sees(".lane b", "^orders-db$")
	b.press("input[name=namespace]", "x"+kb.Enter)
	b.sees(".notice", "you have no permission")
	b.photograph("refused")

	b.open("#/rollouts/" + won.Name)
	b.sees("h1", "Succeeded")
	b.ui.Signal(os.Interrupt)
	s.Must(b.ui.Result())
	b.sees(".notice", "rollstamp ui has stopped")

	b.do(chromedp.Navigate("file://" + s.WriteFiles(map[string]string{"report.html": s.Must(s.Rollstamp("report", "-o", "html"))}) + "/report.html"))
	require.Equal(s, "9", b.read(`document.querySelector(".cards b").textContent`))
	require.Equal(s, "9", b.read(`document.querySelectorAll("text.mark").length`))
	b.do(chromedp.EmulateViewport(1280, 1600))
	b.photograph("report")
}

func testThePageOnALargeBackup(s *harness.Space) {
	fleet, path := measure.Fleet{Workloads: 500, Began: time.Now().AddDate(0, 0, -30)}, filepath.Join(s.TempDir(), "history.db")
	history, err := store.Open(path)
	require.NoError(s, err)
	history.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	var batch store.Batch
	for n := range 5000 {
		for _, entry := range fleet.Rollout(n) {
			batch.Entries = append(batch.Entries, store.Entry(entry))
		}
	}
	_, err = history.Append(batch)
	require.NoError(s, err)
	require.NoError(s, history.Close())

	b := browse(s.With("KUBECONFIG=/nowhere"), "--db", path, "--namespace=")
	b.sees(".lane b", "^service-43")
	period := func(from, to int) string {
		return "#/?" + url.Values{"from": {fleet.Start(from).UTC().Format(time.RFC3339)}, "to": {fleet.Start(to).UTC().Format(time.RFC3339)}}.Encode()
	}
	fetched := func() int {
		n, err := strconv.Atoi(b.read(`Math.max(...performance.getEntriesByType("resource").map((r) => r.decodedBodySize))`))
		require.NoError(s, err)
		return n
	}
	b.open(period(1000, 1010))
	b.sees(".lane b", "^service-0\\|")
	require.Less(s, fetched(), 100_000, "only what is in view is fetched")
	require.NotContains(s, b.read("document.body.innerText"), "service-12")
	b.press("main", "-")
	b.sees(".lane b", "service-12")

	b.open(period(0, 5000))
	b.sees(".warning", "Only the newest 4000")
	b.photograph("fleet")
	b.read(`document.querySelector(".lanes").scrollTop = 1e6`)
	b.sees(".lane b", "service-499$")
	require.Equal(s, "true", b.read(`document.querySelectorAll(".lane").length < 30`), "only the lanes in view are drawn")
	b.do(chromedp.MouseClickXY(300, 300))
	b.sees(".moment .warning", "before the install")
	b.do(chromedp.DragAndDropXY(300, 300, 340, 300, 4))
	b.sees(".notes", "^$")
	require.NotContains(s, b.read("location.hash"), period(0, 5000)[3:])
}
