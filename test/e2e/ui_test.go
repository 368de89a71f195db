//go:build e2e && full

package e2e

import (
	"net/url"
	"os"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/chromium"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

type app = harness.App

func testThePage(s *harness.Space) {
	s.Grant("edit", "alice", "bob", "carol")
	b := chromium.Browse(s, "--as=alice")
	b.Sees(".attention .empty", "No workload is recorded yet")
	b.Click("#timeline")
	b.Sees(".notice", "No rollouts here")

	const hostile = `<img src=x onerror="faults.push('ran')">`
	push := func(user string, a app, flags ...string) *harness.Running {
		return s.Wait(s.Apply(a, "--as", user), append(flags, "--as", user)...)
	}
	db, agent := app{Kind: "StatefulSet", Name: "orders-db", Image: s.Image(4), ReadyAfter: 3, OnDelete: true}, app{Kind: "DaemonSet", Name: "log-agent", Image: s.Image(7)}
	others := []*harness.Running{push("carol", db), push("carol", agent), push("bob", app{Name: "search", Image: s.Image(11), ReadyAfter: 6})}
	push("alice", app{Name: "checkout", Image: s.Image(1), Replicas: new(int32(2))}).Ends(v1.StateSucceeded)
	overtaken := push("alice", app{Name: "checkout", Image: s.Image(2), ReadyAfter: 300}, "--claim=job-url=javascript:alert(1)", "--claim=note="+hostile).Says("1 of ")
	failed := push("bob", app{Name: "payments", Image: harness.Broken}).Says("problem: ")
	b.Sees(`.bar.Progressing[title*="checkout"]`, "^Progressing: Template of deployment/checkout by alice")
	b.Press(`.bar.Progressing[title*="checkout"]`, kb.Enter)
	b.Sees("h1", "Progressing.*deployment/checkout")
	b.Sees("dd code", "note=<img src=x")
	require.Equal(s, "0", b.Read(`document.querySelectorAll("main img, a[href^=javascript]").length`))
	lost := s.ExpireDeadline(app{Name: "payments"}, failed)
	winner := push("bob", app{Name: "checkout", Image: s.Image(3), Replicas: new(int32(3)), ReadyAfter: 1}, "--claim=job-url=https://ci.example.com/42", "--claim=commit=4e1a9c2f00", "--for=drained")
	overtaken.Ends(v1.StateSuperseded)
	b.Sees("h1", "Superseded")
	for _, other := range others {
		other.Ends(v1.StateSucceeded)
	}
	db.Image = s.Image(5)
	push("carol", db).Ends(v1.StateHeld)
	push("carol", app{Name: "payments", Image: s.Image(9), ReadyAfter: 2}).Ends(v1.StateSucceeded)
	won := winner.Ends(v1.StateSucceeded)

	b.Press("a[rel=next]", kb.Enter)
	b.Sees("dd", "bob.*Open on ci.example.com.*"+s.Image(3))
	b.Sees(".diff", `spec.containers\[app\].*-.*image: `+s.Image(2)+`.*\+.*image: `+s.Image(3))
	b.Sees(".plot", "3 of 3 new pods available")
	b.Inspect("rollout")
	b.Press("main", "/"+lost.Name+kb.Enter)
	b.Sees(".problem", "ImagePull")
	b.Inspect("failed")
	b.Press("main", "/4E1A9C2"+kb.Enter)
	b.Sees(".change", "^[^|]*deployment/checkout[^|]*Succeededbob$")
	b.Click("#timeline")
	b.Sees(".bar", "^Succeeded: Template of deployment/checkout by bob[^|]*$")
	b.Open("")
	b.Sees(".concern", "^[^|]*statefulset/orders-db[^|]*Held[^|]*$")
	b.Inspect("overview")

	spelled := func(t time.Time) []string { return []string{t.Format(time.RFC3339Nano)} }
	began := s.History(app{Name: "search"})[0].Spec.StartedAt.Add(-2 * time.Second)
	b.Open("#/?" + url.Values{"from": spelled(began), "to": spelled(time.Now()), "at": spelled(won.Spec.StartedAt.Time)}.Encode())
	b.Sees(`.bar[title*="checkout"]`, `^Succeeded: Create.*\|Superseded: .*\|Succeeded: Template`)
	b.Sees(".moment tbody", "deployment/checkout"+s.Image(1)+"sha256:.*alice")
	b.Inspect("timeline")
	b.Press("input[name=actor]", "carol"+kb.Enter)
	b.Sees(".lane b", `^log-agent\|orders-db\|payments$`)
	b.Press("select[name=state]", "H")
	b.Sees(".lane b", "^orders-db$")
	b.Press("input[name=namespace]", "x"+kb.Enter)
	b.Sees(".notice", "You have no permission")
	b.Inspect("refused")

	b.Open("#/rollouts/" + won.Name)
	b.Sees("h1", "Succeeded")
	b.UI.Signal(os.Interrupt)
	s.Must(b.UI.Result())
	b.Sees("#banner", "rollstamp ui has stopped")

	b.OpenHTML(s.Must(s.Rollstamp("report", "-o", "html")))
	require.Equal(s, "9", b.Read(`document.querySelector(".cards b").textContent`))
	require.Equal(s, "9", b.Read(`[...document.querySelectorAll(".bar")].reduce((sum, bar) => sum + Number(bar.dataset.rollouts), 0)`))
	b.Inspect("report")
}
