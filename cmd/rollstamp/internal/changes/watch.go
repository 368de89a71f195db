package changes

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

const (
	// autoscalerInterval is how often a watch has a line for one workload's autoscaler.
	autoscalerInterval = time.Minute
	checkInterval      = 100 * time.Millisecond
)

// Watch calls each with the changes that follow a feed of the same query, oldest first, until the context ends or each fails.
func Watch(ctx context.Context, client *query.Client, q Query, after *Feed, each func([]Change) error) error {
	// A record that the limit left out can change too, and then brings its whole past.
	if after.More {
		q.Since = after.Changes[len(after.Changes)-1].Time.Time
	}
	w := newWatcher(q, after)
	options := q.options()
	options.ResourceVersion = after.version

	records := make(chan *v1.RolloutRecord)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return client.Follow(ctx, q.Namespace, options, func(_ watch.EventType, r *v1.RolloutRecord) error {
			select {
			case records <- r:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	})
	group.Go(func() error {
		for ticks := time.Tick(checkInterval); ; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case r := <-records:
				w.take(r)
			case <-ticks:
			}
			if due := w.due(client.Now()); len(due) > 0 {
				if err := each(due); err != nil {
					return err
				}
			}
		}
	})
	return group.Wait()
}

// watcher decides which changes of a watched record are new, and when to tell them.
type watcher struct {
	query Query
	// told has the changes that were told or passed over.
	told map[identity]bool
	// ended has the rollouts whose first line already gave their verdict.
	ended map[string]bool
	// pending has each rollout's changes that have yet to be told, from the latest version of its record.
	pending map[string][]Change
	// autoscaled has the time of each workload's last line by an autoscaler, and scales how many each rollout's lines have stood for.
	autoscaled map[workloadKey]time.Time
	scales     map[string]int64
}

func newWatcher(q Query, after *Feed) *watcher {
	w := &watcher{query: q, told: map[identity]bool{}, ended: map[string]bool{}, pending: map[string][]Change{}, autoscaled: map[workloadKey]time.Time{}, scales: map[string]int64{}}
	for id, c := range after.known {
		if w.told[id] = true; c.byAutoscaler() {
			w.scales[c.Rollout] = max(w.scales[c.Rollout], c.Count)
		}
	}
	return w
}

func (w *watcher) take(r *v1.RolloutRecord) {
	w.pending[r.Name] = slices.DeleteFunc(of(r), func(c Change) bool { return w.told[c.identity()] })
}

// due returns the changes that can be told now, oldest first.
func (w *watcher) due(now time.Time) (due []Change) {
	var pending []Change
	for id, changes := range w.pending {
		if pending = append(pending, changes...); len(changes) == 0 {
			delete(w.pending, id)
		}
	}
	slices.SortFunc(pending, inOrder)
	for i, c := range pending {
		// Whatever follows waits too, so that the order holds.
		if c.awaitsActor(now) {
			break
		} else if w.told[c.identity()] || w.holdsBack(&c, pending[i+1:], now) {
			continue
		}
		w.told[c.identity()] = true
		if w.query.selects(&c) && (!c.isPlainEnd() || !w.ended[c.Rollout]) {
			due = append(due, c)
			w.note(&due[len(due)-1], now)
		}
	}
	for id, changes := range w.pending {
		w.pending[id] = slices.DeleteFunc(changes, func(c Change) bool { return w.told[c.identity()] })
	}
	slices.Reverse(due)
	due = foldAutoscaling(due)
	slices.Reverse(due)
	return due
}

// holdsBack reports whether an autoscaler's scale should wait for more to be folded into it. Any other change of its workload ends that.
func (w *watcher) holdsBack(c *Change, later []Change, now time.Time) bool {
	return c.byAutoscaler() && now.Sub(w.autoscaled[c.workloadKey()]) < autoscalerInterval && !w.autoscaled[c.workloadKey()].Equal(now) &&
		!slices.ContainsFunc(later, func(other Change) bool { return other.workloadKey() == c.workloadKey() && !other.byAutoscaler() })
}

func (w *watcher) note(c *Change, now time.Time) {
	if c.startsRollout() && (c.State.Final() || c.byAutoscaler()) {
		w.ended[c.Rollout] = true
	}
	if c.byAutoscaler() {
		// The record counts all of the rollout's repeats, and earlier lines have told some.
		w.autoscaled[c.workloadKey()], w.scales[c.Rollout], c.Count = now, c.Count, c.Count-w.scales[c.Rollout]
	}
}
