//go:build integration && full

package browser

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

type app = harness.App

func testOverviewIsLive(p page) {
	s := p.Env.NewSpace(p.TB)
	s.Grant("edit", "alice")
	for _, name := range []string{"web", "api", "worker"} {
		s.Roll(app{Name: name, Image: s.Image(1)})
	}
	p.Open("#/overview?namespace=" + s.Namespace)
	p.Sees(".attention .empty", "Nothing is failed, unhealthy, held or in progress in 3 workloads")
	p.Sees("#link", "^Live$")

	broken := app{Name: "api", Image: harness.Broken}
	waiter := s.Wait(s.Apply(broken, "--as=alice")).Says("problem: ")
	p.Sees(".concern.Progressing", "deployment/api.*ErrImagePull.*by alice")
	p.Hover(".concern")
	s.ExpireDeadline(broken, waiter)
	p.Sees(".concern.Failed", "deployment/api.*ErrImagePull")
	s.Kubectl("annotate", "pods", "-l", "app=worker", kubelet.Dead+"=true")
	p.Sees(".concern.Unhealthy", "deployment/worker")
	s.Apply(app{Name: "batch", Image: s.Image(1), Paused: true})
	p.Sees(".concern .since b", `^Failed\|Unhealthy\|Held$`)
	p.Inspect("live-overview")

	s.Kubectl("scale", "deploy/web", "--replicas=0", "--as=alice")
	p.Sees(".change", `^[^|]*deployment/web[^|]*Scaled from 1 to 0alice\|`)
	s.Kubectl("delete", "deploy/api", "deploy/worker", "deploy/batch", "--as=alice")
	p.Sees(".change", `^([^|]*Deleted[^|]*alice\|){3}`)
	p.Sees(".attention .empty", "Nothing is failed, unhealthy, held or in progress in 1 workload")
}

func testTimelineIsLive(p page) {
	s := p.Env.NewSpace(p.TB)
	slow := app{Image: s.Image(1), ConfigMap: "settings"}
	s.Apply(slow)
	p.Open(timeline("namespace", s.Namespace, "last", "15m"))
	p.Hover(barOf("web") + ".Progressing")
	p.Read(`window.hovered = document.querySelector(".bar:hover")`)
	s.Kubectl("create", "configmap", slow.ConfigMap)
	p.Holds(`hovered.isConnected && hovered.matches(".Succeeded")`)

	shows := func(name string) {
		p.Helper()
		p.Sees("#link", "^Live$")
		s.Roll(app{Name: name, Image: s.Image(1)})
		p.Sees(barOf(name), "^Succeeded")
	}
	p.Press("main", "+")
	shows("zoomed-in")
	p.Press("main", "++---")
	p.Holds(`location.hash.includes("last=15m") || /last=90\ds/.test(location.hash)`)
	shows("zoomed-out")

	p.Press("main", kb.ArrowLeft)
	p.Sees("#link", "^Past period$")
	p.Click(".period > button")
	shows("back-to-now")

	// A period that was picked is live only until the present leaves it.
	p.Open(timeline("namespace", s.Namespace, "from", spell(time.Now().Add(-time.Minute)), "to", spell(time.Now().Add(3*time.Second))))
	p.Sees("#link", "^Past period$")
}

func testDiff(p page) {
	s := p.Env.NewSpace(p.TB)
	first := s.Roll(app{Image: s.Image(1), Annotations: map[string]string{"kubernetes.io/change-cause": "first release"}})
	p.Open("#/rollouts/" + first.Name)
	p.Sees("blockquote", "^first release$")
	p.Sees("#link", "^Live$")
	const hostile = `<img src=x onerror=faults.push('ran')>`
	s.Kubectl("patch", "deploy/web", "-p", fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q, "env": [{"name": "GREETING", "value": %q}]}]}}}}`, s.Image(2), hostile))
	p.Click("a[rel=next]")
	p.Sees(".line.removed", "image: "+s.Image(1))
	p.Sees(".line.added", "GREETING.*<img src=x.*image: "+s.Image(2))
	p.Sees("h1", "Succeeded")
	p.Sees("blockquote, main img", "^$")
	var want []string
	for line := range strings.Lines(s.Must(s.Rollstamp("diff", strings.TrimPrefix(p.Read("location.hash"), "#/rollouts/")))) {
		if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "@@") {
			want = append(want, line)
		}
	}
	require.Equal(p, strings.Join(want, ""), p.Read(`[...document.querySelectorAll(".line")].map((line) => line.textContent + "\n").join("")`))
	p.Inspect("live-diff")
}

func testRecorderGone(p page, bed testbed.Testbed) {
	p.Sees("#link", "^Live$")
	// A recorder that is stuck leaves its streams open.
	require.NoError(p, bed.Recorder.Signal(syscall.SIGSTOP))
	p.Sees("#link", "^(Behind|Not live)$")
	p.Sees("#banner", "may be (missing|out of date)")
	require.NoError(p, bed.Recorder.Signal(syscall.SIGCONT))
	p.Sees("#link", "^Live$")
	p.UI.Signal(os.Interrupt)
	p.Sees("#banner", "rollstamp ui has stopped")
}

func testDatabaseIsLive(p page, server *pgtest.Server) {
	p.Sees("#link", "^Behind$")
	p.Sees("#banner", "none has been heard of lately in eu")

	database, err := store.Connect(func() (string, error) { return server.URL("eu"), nil })
	require.NoError(p, err)
	defer database.Close()
	history, err := store.OpenPostgres(p.Context(), database, "eu")
	require.NoError(p, err)
	history.SignWith(signingKey)
	_, err = history.Lead(p.Context(), "eu")
	require.NoError(p, err)
	p.Eventually("the page to notice the heartbeats", func() bool {
		require.NoError(p, history.Heartbeat(p.Context(), true))
		return p.Read(`document.querySelector("#link").textContent`) == "Live"
	})

	p.open.ends(time.Since(p.open.spec.StartedAt.Time), v1.StateFailed, v1.ReasonDeadlineExceeded, "no progress for 1h")
	refused, err := history.Append(p.commits[len(p.commits)-1].batch)
	require.NoError(p, cmp.Or(append(refused, err)...))
	p.Sees(".concern.Failed", "^[^|]*deployment/gateway")
	p.Sees(".change", "^[^|]*deployment/gateway[^|]*Failed no progress for 1h")
}
