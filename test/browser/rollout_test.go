//go:build integration && full

package browser

import (
	"time"

	"github.com/stretchr/testify/require"
)

func testRolloutPage(p page) {
	p.Open("#/rollouts/" + p.explained.id)
	p.Sees("blockquote", "^fix the tag$")
	p.Click("a[rel=next]")
	p.Sees(".verdict code", p.unexplained.id)
	p.Sees(".diff", "-"+registry+`shop/checkout:2.14.0\+`+registry+`shop/checkout:2.14.1.*spec.containers\[app\].image.*The values cannot be shown: `)
	require.NotContains(p, p.Read("document.body.innerText"), "fix the tag")

	p.Open("#/rollouts/" + p.overtaken.id)
	p.Sees(".verdict p", "^bob replaced it")
	require.NotContains(p, p.Read("document.body.innerText"), "Bob")
	p.Sees(".events .id", "^"+p.winner.id+"$")
	p.Click(".verdict .id")
	p.Sees(".verdict", "^✓Succeeded.*"+p.winner.id)

	p.Open("#/rollouts/" + p.recovered.id)
	p.Sees("h1", "Failed, then recovered")
	p.Sees(".problem.cleared", "Insufficient memory")
	p.Sees(".diff", "cannot be shown")
	p.Inspect(p.name + "-rollout")
}

func testBackupEnds(p page) {
	p.Sees("#banner", "A backup, as of")
	p.Open("#/rollouts/" + p.open.id)
	p.Sees(".verdict", "When the backup ended, it had been open for 10m")
	p.Sees(".plot .times", `\+10m [01]s$`)
	p.Open(timeline("from", spell(p.ago(2*time.Hour)), "to", spell(p.now)))
	p.Sees(barOf("gateway"), "10m [01]s so far$")
	p.Holds(`document.querySelector('` + barOf("gateway") + `').getBoundingClientRect().right <= document.querySelector(".backdrop .gap").getBoundingClientRect().left + 1`)
}

func testReport(p page) {
	p.OpenHTML(p.Must(p.cli("report", "-A", "--by", "workload", "-o", "html")))
	p.Sees(".name", longName+"1 .*"+longName+"2 ")
	require.Equal(p, p.Read(`document.querySelector(".cards b").textContent`), p.Read(`[...document.querySelectorAll(".bar")].reduce((sum, bar) => sum + Number(bar.dataset.rollouts), 0)`))
	p.Holds(`document.querySelector('.bar.Failed[title*="` + p.buried.id + `"]').offsetWidth > 0`)
	p.Inspect(p.name + "-report-long")
	p.OpenHTML(p.Must(p.cli("report", "-n", "shop", "-o", "html")))
	p.Inspect(p.name + "-report")

	p.OpenHTML(p.Must(p.cli("report", "-A", "--since", "2020-01-01", "--until", "2020-03-31", "-o", "html")))
	p.Sees("#period", "^2020-01-01 00:00 .* to 2020-03-31 23:59 ")
	p.Sees(".cards", "^$")
}
