//go:build integration && full

package browser

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

func testAttention(p page) {
	p.Sees(".concern .cover", `^deployment/mailer\|deployment/ledger\|deployment/search\|statefulset/orders-db\|deployment/gateway$`)
	p.Sees(".concern .since", `^Failed for 18h 58m\|Failed for 3d 22h\|Unhealthy for 1h 59m\|Held, open for 2d 23h\|Progressing for 10m$`)
	p.Sees(".concern", `secret "smtp" not found.*scaled since.*\|.*ErrImagePull.*\|.*OOMKilled.*\|.*OnDelete.*\|.*1 of 3 new pods available`)
	p.Inspect(p.name + "-overview")

	p.Press("input[name=actor]", "dave"+kb.Enter)
	p.Sees(".concern .cover", "^deployment/mailer$")
	p.Open("#/overview?workload=checkout")
	p.Sees(".attention .empty", "failed, unhealthy, held or in progress in 1 workload|Nothing needed attention in 1 workload")
	p.Open("")
	p.Click(".concern.Held")
	p.Sees("h1", "Held.*statefulset/orders-db")
	p.Click("#timeline")
	p.Sees(".lane b", "^gateway")
	// It has been open since days before this period.
	p.Click(`[data-last="6h"]`)
	p.Sees(barOf("orders-db"), "^Held: Template[^|]*$")
}

func testFeed(p page) {
	p.Open("#/overview?namespace=payments")
	p.Sees(".change", `^[^|]*gateway.*Progressing.*shop:deployer\|[^|]*legacy-api.*Deleted with.*dave\|[^|]*mailer.*Scaled to 0dave\|[^|]*mailer.*Failed no progress.*rollout by alice\|`)
	var listed struct {
		Items []struct{ Type, Rollout string }
	}
	require.NoError(p, json.Unmarshal([]byte(p.Must(p.cli("changes", "-n", "payments", "-o", "json"))), &listed))
	var want []string
	for _, change := range listed.Items {
		want = append(want, change.Type+" #/rollouts/"+change.Rollout)
	}
	require.Equal(p, strings.Join(want, ","), p.Read(`[...document.querySelectorAll(".change")].map((e) => e.querySelector(".what b").textContent + " " + e.querySelector("a").hash).reverse()`))

	p.Open("#/overview?actor=dave")
	p.Sees(".change .what b", `^Deleted\|Scaled$`)
	p.Open("#/overview?namespace=shop")
	p.Sees(".change .what", "Rollout checkout:2.14.3 → 2.14.4 Succeeded")
	p.Sees(".change .pill", "Failed.*Superseded.*Failed, then recovered.*Succeeded, then unhealthy")
	p.Read(`document.querySelector(".feed").scrollIntoView()`)
	p.Inspect(p.name + "-feed")

	p.Open("")
	p.Holds(`document.querySelectorAll(".change").length === 50`)
	p.Click(".feed .more")
	p.Holds(`document.querySelectorAll(".change").length > 80 && !document.querySelector(".feed .more") && document.querySelector("main").scrollTop > 500`)
}

func testSearch(p page) {
	search := func(text string) {
		p.Open("")
		p.Sees(".change", ".")
		p.Press("#search input", text+kb.Enter)
	}
	id := p.buried.id
	for _, text := range []string{
		id, strings.ToUpper(id), `"` + id + `",`, "rollout=" + id[:12] + "…", "rolloutrecord.rollstamp.dev/" + id, "http://127.0.0.1:8123/token/#/rollouts/" + id,
		fmt.Sprintf("Failed: deployment/checkout to shop/checkout:2.14.O (rollout %s...): no progress", id[:10]),
	} {
		search(text)
		p.Holds(fmt.Sprintf(`location.hash === "#/rollouts/%s"`, id))
		p.Sees(".links", "^‹ Overview")
	}
	for text, changes := range map[string]string{
		"deploy/legacy-api": "legacy-api", "(sts/orders-db)": "orders-db", "shop:deployer": "gateway", "carol": "cart", "envoyproxy/envoy": "cart", "storefront:5.3": "storefront",
		"commit " + sha[:7] + ".": "checkout", "https://git.example.com/shop/commit/" + sha: "checkout", "postgres:17.2": "orders-db",
	} {
		search(text)
		p.Holds(`location.hash.startsWith("#/overview?")`)
		p.Sees(".change .cover", "^[a-z]+/"+regexp.QuoteMeta(changes))
	}

	search("check")
	p.Sees(".match .cover", `^deployment/checkout\|`+registry+"shop/checkout$")
	p.Inspect(p.name + "-search")
	p.Click(".match")
	p.Sees(".change .cover", `^(deployment/checkout\|?)+$`)
	search("mail")
	p.Sees(".match .latest", "^⇅Latest: Scaled")
	search("<b>nobody</b>")
	p.Sees(".notice", "Nothing found.*<b>nobody</b>")
}
