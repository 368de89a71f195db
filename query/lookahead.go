package query

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// These lookups only save time. Each covers the plain case, in which a write belongs to its workload's latest rollout.
// In any other case, and after any error, the write is looked up by itself.

const (
	// maxLookupAge is how long after it began a lookup may stand for a new one.
	// It is too short for a script to start another program that writes, and then end.
	maxLookupAge = 50 * time.Millisecond
	// maxIDAge is the age from which a workload's ID is taken for an earlier write's, and is not looked up.
	maxIDAge = 3 * time.Second
	// minTogether is the number of workloads from which one list of their namespace is quicker than a lookup of each,
	// unless the namespace has more than maxOthers workloads for each of them.
	minTogether, maxOthers = 8, 4
	shortcutTimeout        = 2 * time.Second
)

// latest is a workload's latest rollout, as of a lookup that began at some time.
type latest struct {
	record *v1.RolloutRecord
	at     time.Time
}

// holds reports whether the rollout is recorded to have a write.
func (l latest) holds(w Write) bool {
	r := l.record
	return r != nil && r.Spec.Workload.UID == w.Workload.UID && r.Spec.Generation <= w.Generation && w.Generation <= r.Status.ObservedGeneration &&
		!inGap(r, w.Generation) && !adoptedAfterLoss(r)
}

// lookAheads has the latest lookup that [Write.LookAhead] has begun for each workload.
type lookAheads struct {
	mu         sync.Mutex
	byWorkload map[types.UID]*lookAhead
}

type lookAhead struct {
	latest
	generation int64
	// done is closed once the record is set, or the lookup has failed.
	done chan struct{}
}

// LookAhead starts to look up the write's rollout, and does not block. A [Deploy.Wait] that follows at once then need not wait for that.
func (w Write) LookAhead(ctx context.Context) {
	c, l := w.Client, &lookAhead{latest: latest{at: time.Now()}, generation: w.Generation, done: make(chan struct{})}
	c.lookAheads.mu.Lock()
	defer c.lookAheads.mu.Unlock()
	c.lookAheads.byWorkload[w.Workload.UID] = l
	go func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(ctx, shortcutTimeout)
		defer cancel()
		if c.asksServer(ctx) {
			l.record = w.findLatest(ctx)
		}
	}()
}

// findLatest returns the latest rollout of the write's workload, or nil.
func (w Write) findLatest(ctx context.Context) *v1.RolloutRecord {
	c := w.Client
	// A list makes the recorder read the workload, to be sure that it is not behind. Having the write's new ID shows that too.
	if w.Changed && c.clock.Now().Sub(issuedAt(w.ID)).Abs() < maxIDAge {
		// Only a workload's latest rollout can be open.
		if r, err := c.source.Get(ctx, w.Namespace, w.ID); err == nil && !r.Status.State.Final() && (latest{record: r}).holds(w) {
			return r
		}
	}
	selector := sameWorkload(&v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Workload: w.Workload}})
	page, err := c.source.List(ctx, w.Namespace, metav1.ListOptions{FieldSelector: selector.String(), Limit: 1})
	if err != nil || len(page.Items) == 0 {
		return nil
	}
	return &page.Items[0]
}

func (c *Client) asksServer(ctx context.Context) bool {
	alone, err := c.chooseSource(ctx)
	return alone == nil && err == nil
}

// lookedAhead returns what a recent [Write.LookAhead] has found.
func (w Write) lookedAhead() latest {
	all := w.Client.lookAheads
	all.mu.Lock()
	l := all.byWorkload[w.Workload.UID]
	all.mu.Unlock()
	if l == nil || l.generation != w.Generation || time.Since(l.at) > maxLookupAge {
		return latest{}
	}
	<-l.done
	return l.latest
}

// lookUpTogether returns the latest rollouts of the workloads of which a namespace has many in the deploy.
func (d Deploy) lookUpTogether(ctx context.Context) map[types.UID]latest {
	type place struct {
		client    *Client
		namespace string
	}
	writes := map[place][]Write{}
	for _, t := range d.Workloads {
		if len(t.Writes) > 0 {
			w := t.Writes[len(t.Writes)-1]
			writes[place{w.Client, w.Namespace}] = append(writes[place{w.Client, w.Namespace}], w)
		}
	}
	found := map[types.UID]latest{}
	for at, some := range writes {
		if len(some) >= minTogether {
			at.client.addLatest(ctx, at.namespace, some, found)
		}
	}
	return found
}

// addLatest lists a namespace's current records. The server does not catch up for such a list.
// So the workloads are listed first, and a record counts only if it has its workload's generation.
func (c *Client) addLatest(ctx context.Context, namespace string, writes []Write, found map[types.UID]latest) {
	ctx, cancel := context.WithTimeout(ctx, shortcutTimeout)
	defer cancel()
	if !c.asksServer(ctx) {
		return
	}
	began, generations := time.Now(), c.generations(ctx, namespace, writes)
	if len(generations) == 0 {
		return
	}
	page, err := c.source.List(ctx, namespace, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(v1.FieldCurrent, "true").String()})
	if err != nil {
		return
	}
	seen := map[types.UID]bool{}
	for i := range page.Items {
		r := &page.Items[i]
		if uid := r.Spec.Workload.UID; !seen[uid] && r.Status.ObservedGeneration == generations[uid] && toleratesLag(r) {
			found[uid] = latest{r, began}
		}
		seen[r.Spec.Workload.UID] = true
	}
}

// toleratesLag reports whether a record can be used though the recorder may be behind. An open one is followed, and a success has its health checked.
// A pause lasts as long as its generation. A failure or any other hold may have ended unseen.
func toleratesLag(r *v1.RolloutRecord) bool {
	return r.Status.State == v1.StateProgressing || r.Status.State == v1.StateSucceeded || r.Status.Reason == v1.ReasonPaused
}

// generations returns those of a namespace's workloads in the group apps, or none if it has too many.
func (c *Client) generations(ctx context.Context, namespace string, writes []Write) map[types.UID]int64 {
	config, err := c.source.kubeconfig()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	generations, listed := map[types.UID]int64{}, map[workload.Kind]bool{}
	for _, w := range writes {
		kind, err := verdict.AppsKinds.Of(w.Workload)
		if err != nil || listed[kind] {
			continue
		}
		listed[kind] = true
		list, err := client.Resource(kind.Resource()).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: int64(maxOthers * len(writes))})
		if err != nil || list.Continue != "" {
			return nil
		}
		for _, item := range list.Items {
			generations[item.UID] = item.Generation
		}
	}
	return generations
}
