package changes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

const (
	maxPage = 500
	// spareRecords are read beyond a limit, to learn in the same request that no more are needed.
	spareRecords = 16
)

// Query selects changes.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Records selects the rollouts to look in. Its field selector must have no time.
	Records metav1.ListOptions
	// Since and Until, unless zero, bound the time of a change. Both are inclusive.
	Since, Until time.Time
	// Keep, if set, must return true for a change.
	Keep func(*Change) bool
	// Limit, unless zero, keeps only that many of the newest changes.
	Limit int
}

// Feed is the answer to a [Query].
type Feed struct {
	// Changes are newest first. An autoscaler's scales in a row are one change.
	Changes []Change
	// More is true if the limit may have left out older ones.
	More bool
	// Coverage is nil unless the query has a time.
	Coverage *v1.Coverage

	version string
	// known has every change that was read, also those that were folded or left out.
	known map[identity]Change
}

func (q Query) options() metav1.ListOptions {
	terms := fields.Set{v1.FieldChanges: "true"}
	for field, t := range map[string]time.Time{v1.FieldSince: q.Since, v1.FieldUntil: q.Until} {
		if !t.IsZero() {
			terms[field] = t.UTC().Format(time.RFC3339Nano)
		}
	}
	options := q.Records
	options.FieldSelector, options.Limit = strings.Trim(options.FieldSelector+","+terms.AsSelector().String(), ","), maxPage
	if q.Limit > 0 {
		options.Limit = int64(min(q.Limit+2*spareRecords, maxPage))
	}
	return options
}

// listsByChange is false if the server takes the records from an index, and so in the order in which they began.
func (q Query) listsByChange() bool {
	selector, err := fields.ParseSelector(q.Records.FieldSelector)
	return err == nil && !slices.ContainsFunc(selector.Requirements(), func(term fields.Requirement) bool {
		return term.Field == v1.FieldCommit || term.Field == v1.FieldID || (term.Field == v1.FieldWorkloadName && q.Namespace != "")
	})
}

func (q Query) selects(c *Change) bool {
	return !c.Time.Time.Before(q.Since) && (q.Until.IsZero() || !c.Time.After(q.Until)) && (q.Keep == nil || q.Keep(c))
}

// List returns the changes that a query selects.
func List(ctx context.Context, client *query.Client, q Query) (*Feed, error) {
	feed, selected := &Feed{known: map[identity]Change{}}, map[identity]Change{}
	var latest []time.Time // each record's latest change in the period
	for page, err := range client.Pages(ctx, q.Namespace, q.options()) {
		if err != nil {
			return nil, err
		}
		feed.version, feed.Coverage = cmp.Or(feed.version, page.ResourceVersion), cmp.Or(feed.Coverage, page.Coverage)
		for i := range page.Items {
			latest = append(latest, q.latestIn(&page.Items[i]))
			for _, c := range of(&page.Items[i]) {
				if _, known := feed.known[c.identity()]; known && c.Record.Spec.Generation < feed.known[c.identity()].Record.Spec.Generation {
					continue
				}
				if feed.known[c.identity()] = c; q.selects(&c) {
					selected[c.identity()] = c
				}
			}
		}
		if q.Limit > 0 && q.listsByChange() && len(selected) > q.Limit && page.Continue != "" && len(latest) >= spareRecords {
			// Records come by their latest change, so those that are unread have nothing newer than the last few.
			unread := slices.MaxFunc(latest[len(latest)-spareRecords:], time.Time.Compare)
			if changes := arrange(selected); len(changes) > q.Limit && changes[q.Limit-1].Time.After(unread) {
				break
			}
		}
	}
	if feed.Changes = arrange(selected); q.Limit > 0 && len(feed.Changes) > q.Limit {
		feed.Changes, feed.More = feed.Changes[:q.Limit], true
	}
	return feed, nil
}

func (q Query) latestIn(r *v1.RolloutRecord) (latest time.Time) {
	for _, e := range r.Status.Timeline {
		if e.Time.After(latest) && (q.Until.IsZero() || !e.Time.After(q.Until)) {
			latest = e.Time.Time
		}
	}
	return latest
}

// AwaitsActors reports whether asking again in a moment may name the actor of a change from before asked. In a busy cluster, some later one always awaits that.
func (f *Feed) AwaitsActors(asked, now time.Time) bool {
	for _, c := range f.known {
		if c.awaitsActor(now) && !c.Time.After(asked) {
			return true
		}
	}
	return false
}

// arrange sorts changes, newest first, and leaves out what another line says already.
func arrange(selected map[identity]Change) []Change {
	changes := slices.SortedFunc(maps.Values(selected), func(a, b Change) int { return inOrder(b, a) })
	started := map[string]bool{}
	for _, c := range changes {
		started[c.Rollout] = started[c.Rollout] || c.startsRollout()
	}
	return foldAutoscaling(slices.DeleteFunc(changes, func(c Change) bool { return c.isPlainEnd() && started[c.Rollout] }))
}

func inOrder(a, b Change) int {
	return cmp.Or(a.Time.Compare(b.Time.Time), cmp.Compare(a.Record.Spec.Generation, b.Record.Spec.Generation),
		cmp.Compare(a.Rollout, b.Rollout), cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.Type, b.Type))
}
