//go:build integration && full

package browser

import (
	"fmt"
	"testing"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	day      = 24 * time.Hour
	deployer = "system:serviceaccount:shop:deployer"
	registry = "registry.example.com/"
	longName = "settlement-reconciliation-worker-europe-west-"
	sha      = "4e1a9c2f7b3d5e6a8c0f1b2d3e4f5a6b7c8d9e0f"
)

// history is five days that end an hour ago, with the rollouts that the tests ask about.
type history struct {
	*writer
	path string
	// buried failed, and five good pushes followed. The first of those is explained, and the next was left with its change cause.
	buried, explained, unexplained *rollout
	overtaken, winner              *rollout
	recovered, open, held, ledger  *rollout
}

func cannotPull(image string) v1.Problem {
	return v1.Problem{Type: v1.ProblemImagePull, Reason: "ErrImagePull", Container: "app", Message: fmt.Sprintf("failed to pull image %q: not found", image)}
}

func writeHistory(t *testing.T, workloadsExist bool) *history {
	h := &history{writer: &writer{now: time.Now().Truncate(time.Second)}}
	// installed returns a workload that was created with the install.
	installed := func(namespace, kind, name string, sidecars ...string) *workload {
		w := h.workload(namespace, kind, name)
		w.push(5*day-time.Duration(len(h.workloads))*time.Minute, deployer, append([]string{registry + namespace + "/" + name + ":1.0.0"}, sidecars...)...).succeeds()
		return w
	}

	checkout := installed("shop", "Deployment", "checkout")
	h.buried = checkout.push(6*time.Hour, "bob", registry+"shop/checkout:2.14.O").fails(cannotPull(registry + "shop/checkout:2.14.O"))
	var good []*rollout
	for n := range 5 {
		good = append(good, checkout.push(6*time.Hour-time.Duration(3+n)*time.Minute, deployer, fmt.Sprint(registry, "shop/checkout:2.14.", n)).succeeds())
	}
	h.explained, h.unexplained = good[0], good[1]
	h.explained.spec.ChangeCause, h.unexplained.spec.ChangeCause = "fix the tag", "fix the tag"
	good[4].event(2*time.Second, v1.Event{Type: v1.EventClaimed, Claims: v1.Claims{v1.ClaimCommit: sha}})

	storefront := installed("shop", "Deployment", "storefront")
	h.overtaken = storefront.push(9*time.Hour, "alice", registry+"shop/storefront:5.2.0")
	h.winner = storefront.push(9*time.Hour-20*time.Second, "bob", registry+"shop/storefront:5.3.0").succeeds()
	h.overtaken.event(20*time.Second, v1.Event{
		Type: v1.EventStateChanged, State: v1.StateSuperseded, Reason: v1.ReasonReplaced, ID: h.winner.id, Message: "bob replaced it with " + h.winner.spec.Images[0] + ", in rollout " + h.winner.id,
	})

	const proxy = "envoyproxy/envoy:v1.31.2"
	h.recovered = installed("shop", "Deployment", "cart", proxy).push(30*time.Hour, "carol", registry+"shop/cart:1.8.0", proxy).
		fails(v1.Problem{Type: v1.ProblemUnschedulable, Reason: "Unschedulable", Message: "0/6 nodes are available: 6 Insufficient memory"}).
		completes(25*time.Minute, v1.Event{Type: v1.EventRecovered})

	crash := func() *v1.Problem {
		return &v1.Problem{Type: v1.ProblemCrash, Reason: "OOMKilled", Container: "app", Pod: "search-6d4cf56db6-x7k2p", Message: "container app ran out of memory, and has restarted 4 times"}
	}
	installed("shop", "Deployment", "search").push(2*day, deployer, registry+"shop/search:3.1.0").succeeds().
		event(45*time.Hour, v1.Event{Type: v1.EventDegraded, Problem: crash()}).event(45*time.Hour+time.Minute, v1.Event{Type: v1.EventUnhealthy, Problem: crash()})
	h.held = installed("shop", "StatefulSet", "orders-db").push(3*day, "carol", "postgres:17.2").
		ends(2*time.Second, v1.StateHeld, v1.ReasonOnDelete, "the strategy is OnDelete, and 3 old pods have yet to be deleted")

	h.ledger = installed("payments", "Deployment", "ledger").push(4*day, "alice", registry+"payments/ledger:7.0.0").fails(cannotPull(registry + "payments/ledger:7.0.0"))
	mailer := installed("payments", "Deployment", "mailer")
	mailer.push(20*time.Hour, "alice", registry+"payments/mailer:2.0.0").fails(v1.Problem{Type: v1.ProblemConfig, Reason: "CreateContainerConfigError", Message: `secret "smtp" not found`})
	mailer.scaleToZero(2*time.Hour, "dave")
	legacy := installed("payments", "Deployment", "legacy-api")
	legacy.push(3*day, "alice", registry+"payments/legacy-api:0.9.1").fails(cannotPull(registry+"payments/legacy-api:0.9.1")).
		event(3*day-90*time.Minute, v1.Event{Type: v1.EventWorkloadDeleted, Message: "the workload was deleted"}).
		event(3*day-90*time.Minute, v1.Event{Type: v1.EventAttributed, Reason: v1.ReasonWorkloadDeleted, Actor: &v1.Actor{Username: "dave"}, Message: "dave deleted it"})
	legacy.deleted = true
	installed("payments", "Deployment", longName+"1")
	installed("payments", "Deployment", longName+"2")
	h.open = installed("payments", "Deployment", "gateway").push(70*time.Minute, deployer, registry+"payments/gateway:4.4.0").
		event(10*time.Minute, v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: 3, Updated: 2, Ready: 1, Available: 1, Old: 2}})

	catalogue := installed("warehouse", "Deployment", "catalogue")
	paused := catalogue.push(4*day, "erin", registry+"warehouse/catalogue:2.0.0").ends(2*time.Second, v1.StateHeld, v1.ReasonPaused, "the Deployment is paused")
	catalogue.push(2*day, "erin", registry+"warehouse/catalogue:2.0.1").succeeds()
	paused.ends(2*day, v1.StateSuperseded, v1.ReasonReplaced, "erin replaced it")

	// These are more lanes than a window holds.
	for n := range 30 {
		name := fmt.Sprint("importer-", n)
		installed("warehouse", "Deployment", name).push(4*day-time.Duration(n)*150*time.Minute, "erin", registry+"warehouse/"+name+":1.1.0").succeeds()
	}
	for n := range 3 {
		h.gap(40*time.Hour-time.Duration(n)*2*time.Hour, 90*time.Minute)
	}
	h.path = h.write(t, h.ago(5*day), workloadsExist)
	return h
}
