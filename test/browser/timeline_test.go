//go:build integration && full

package browser

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

// barOf selects the bars of a workload.
func barOf(name string) string { return fmt.Sprintf(`.lane[data-key$="/%s"] .bar`, name) }

func testWorstStaysVisible(p page) {
	for _, resize := range []func(){p.Phone, p.Desktop} {
		resize()
		for _, last := range []string{"7h", "1d", "7d", "30d", "3650d"} {
			p.Open(timeline("namespace", "shop", "last", last))
			p.Sees(barOf("checkout")+".Failed", "Failed: Template of deployment/checkout by bob")
			p.IsLaidOut()
			x, y := p.Middle(barOf("checkout") + ".Failed")
			require.Contains(p, p.Read(fmt.Sprintf(`document.elementFromPoint(%f, %f).closest(".bar").className`, x, y)), "Failed", last)
		}
	}
	// This one began a day before the period, and ended a day after it.
	p.Open(timeline("from", spell(p.ago(73*time.Hour)), "to", spell(p.ago(72*time.Hour+time.Minute))))
	p.Sees(barOf("catalogue"), "^Superseded: Template")
	p.Open(timeline("last", "7d"))
	p.Sees(barOf("mailer"), `Failed: Template[^|]*\|Succeeded: Scale`)
	p.Sees(barOf("mailer")+".Succeeded", `^Succeeded: Create[^|]*$`)
	p.Sees(barOf("search"), `^Succeeded: Create[^|]*\|Succeeded, then unhealthy`)
	p.Sees(barOf("cart")+".Recovered", "^Failed, then recovered")
	p.Inspect(p.name + "-timeline")

	p.Open(timeline("namespace", "shop"))
	p.Click(`[data-last="1d"]`)
	p.Sees(barOf("checkout"), `^6 rollouts: 1 Failed, 5 Succeeded\.[^|]*$`)
	p.Click(barOf("checkout"))
	p.Sees(barOf("checkout"), `^Failed: [^|]*(\|Succeeded: [^|]*){5}$`)
	p.Inspect(p.name + "-zoomed")

	p.Phone()
	p.Holds(`document.querySelector(".lanes").getBoundingClientRect().top - document.querySelector("#banner").offsetHeight < 0.17 * innerHeight`)
	p.Click(".toggle")
	p.Press("input[name=workload]", "deploy/cart"+kb.Enter)
	p.Sees(".notice", "None in this period matches")
	p.IsLaidOut()
}

var columnGap = regexp.MustCompile(` {3,}`)

// agreesWithAt requires the panel to have the heading, the notes and the rows of `rollstamp at`, or its error.
func (p page) agreesWithAt(args ...string) (said string) {
	p.Helper()
	p.Sees(".moment h2", `^Running at \d`)
	result := p.cli(append([]string{"at", "-A"}, args...)...)
	var notes, rows []string
	for line := range strings.Lines(result.Stderr) {
		if _, moment, isHeading := strings.Cut(line, "unning at "); isHeading {
			p.Sees(".moment h2", "^Running at "+regexp.QuoteMeta(strings.TrimRight(moment, ":.\n"))+" ")
		} else {
			notes = append(notes, strings.TrimPrefix(strings.TrimSpace(line), "error: "))
		}
	}
	for _, line := range strings.Split(strings.TrimSpace(result.Stdout), "\n")[1:] {
		cells := columnGap.Split(line, -1)
		place, own := cells[:len(cells)-8], cells[len(cells)-8:]
		rows = append(rows, strings.Join([]string{
			strings.Join(place, " / "), own[0], own[1], own[2], strings.TrimPrefix(own[4], "system:serviceaccount:"), strings.ReplaceAll(own[6], ",", ", "), "#/rollouts/" + own[3],
		}, ";"))
	}
	p.Sees(".moment .warning", "^"+regexp.QuoteMeta(strings.Join(notes, "|"))+"$")
	require.Equal(p, strings.Join(rows, "\n"), p.Read(`[...document.querySelectorAll(".moment tbody tr")].map((row) =>
		[...[...row.cells].slice(0, 5).map((cell) => cell.textContent), row.querySelector(".badge").lastChild.data, row.querySelector("a").hash].join(";")).join("\n")`))
	return result.Stderr + result.Stdout
}

func testRunningAt(p page) {
	ask := func(at time.Time, filter ...string) string {
		p.Open(timeline(append(filter, "at", spell(at), "last", "7d")...))
		if filter == nil {
			return p.agreesWithAt(spell(at))
		}
		return p.agreesWithAt(spell(at), "--"+filter[0], filter[1])
	}
	require.Contains(p, ask(p.ago(3*time.Hour)), "Failed,Recovered")
	p.Inspect(p.name + "-running")
	require.Contains(p, ask(p.ago(-time.Hour)), "is in the future")
	require.Contains(p, ask(p.ago(6*day)), "before the install")
	require.Contains(p, ask(p.ago(39*time.Hour)), "in a gap")
	require.Contains(p, ask(p.ago(30*time.Minute)), map[string]string{"backup": "after the last entry", "postgres": "no recorder has been heard of", "cluster": "Running at"}[p.name])
	require.NotContains(p, ask(p.ago(3*time.Hour), "image", "envoyproxy/envoy"), "shop/cart:")
	p.Sees(".moment tbody tr", "^[^|]*envoy:v1.31.2[^|]*$")
	require.Contains(p, ask(p.ago(3*time.Hour), "actor", "shop:deployer"), "deployment/checkout")
	require.Contains(p, ask(p.ago(3*time.Hour), "commit", sha[:7]), "checkout:2.14.4")

	// The winner's pods start in the middle of this second.
	starts := p.winner.spec.StartedAt.Add(35 * time.Second)
	for x, runs := range map[float64]bool{600: false, 900: true} {
		p.Open(timeline("from", spell(starts.Add(-500*time.Millisecond)), "to", spell(starts.Add(500*time.Millisecond))))
		p.Sees(".lane b", "storefront")
		p.Do(chromedp.MouseClickXY(x, 600))
		p.Sees(".moment h2", `:\d\d\.\d+ `)
		require.Equal(p, runs, strings.Contains(p.agreesWithAt(p.Read(`document.querySelector("input[name=at]").value`)), "storefront:5.3.0"))
	}

	p.Open(timeline("last", "1d"))
	p.Sees(".lane b", "checkout")
	p.Press("input[name=at]", "8h"+kb.Enter)
	p.Sees(".moment tbody", "checkout:1.0.0.*storefront:5.3.0")
	p.Holds(`location.hash.includes("at=20")`)
}

func testActors(p page) {
	p.Open(timeline("last", "1d"))
	p.Sees(barOf("gateway"), "by shop:deployer")
	p.Press("input[name=actor]", "shop:deployer"+kb.Enter)
	p.Sees(".lane b", `^gateway\|checkout$`)
	p.Click("#overview")
	p.Sees(".change .who", `^shop:deployer(\|(rollout by )?shop:deployer)+$`)
}

func testBack(p page) {
	const top, last = `document.querySelector(".lanes").scrollTop`, "importer-29"
	p.Open(timeline("last", "7d"))
	p.Sees(".lane b", "^gateway")
	p.Read(top + " = 1e6")
	p.Sees(".lane b", last+"$")
	place := p.Read(top)
	for _, goBack := range []func(){func() { p.Read("history.back()") }, func() { p.Click(".links a") }} {
		p.Click(barOf(last))
		p.Sees("h1", last)
		goBack()
		p.Sees(".lane b", last+"$")
		p.Holds(top + " === " + place + ` && document.activeElement.matches('` + barOf(last) + `')`)
	}

	p.Open("#/overview")
	p.Click(".change:last-child .cover")
	p.Sees("h1", "Succeeded")
	p.Read("history.back()")
	p.Holds(`document.querySelector("main").scrollTop > 500 && document.activeElement.matches(".change:last-child .cover")`)
}

func testNamesAndGaps(p page) {
	for _, resize := range []func(){p.Phone, p.Desktop} {
		resize()
		for _, last := range []string{"2d", "7d", "30d"} {
			p.Open(timeline("namespace", "payments", "last", last))
			p.Sees(".why", "Not watching|Before the install")
			p.IsLaidOut()
		}
		p.Sees(".lane b", longName+`1\|`+longName+"2$")
	}
	p.Open(timeline("namespace", "payments", "last", "7d"))
	p.Sees(".why", "Before the install.*Not watching")
	p.Inspect(p.name + "-names")
}

func testOldAddresses(p page) {
	p.Open("#/?from=" + spell(p.ago(10*time.Hour)) + "&to=" + spell(p.ago(5*time.Hour)) + "&actor=bob&state=Failed&namespace=shop&at=" + spell(p.ago(7*time.Hour)))
	p.Sees(".bar", "^Failed: Template of deployment/checkout by bob[^|]*$")
	p.Sees(".moment tbody tr", "^[^|]*storefront:5.3.0[^|]*$")
	p.Open("#/?commit=4E1A9C2")
	p.Sees(".bar", `^Succeeded: [^|]*checkout:2.14.4[^|]*$`)
	p.Open("#/?last=1d&image=" + registry + "shop/storefront")
	p.Sees(".lane b", "^storefront$")
	p.Open("#/rollouts/" + p.buried.id)
	p.Sees("h1", "Failed.*deployment/checkout")
}
