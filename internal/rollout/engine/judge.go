package engine

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// Next is what a judgement asks of the caller.
type Next struct {
	// Confirm asks for the workload, its revisions and its pods to be read from the API server, and passed to the next judgement.
	Confirm bool
	// Wake, unless zero, asks for another judgement at that time, even if nothing changes.
	Wake time.Time
}

// Judge advances the latest rollout, first from the cached view and then from the live read, if there is one.
func (t *Tracker) Judge(cached verdict.Observation, live *verdict.Observation, now time.Time) Next {
	if newest := newestRevision(cached.Revisions); newest.Template == t.Shape.Template {
		t.Revision = newest.Number
	}
	d := verdict.Judge(t.Rollout, cached, now)
	t.accept(d, now)
	if live != nil && live.Workload.Generation == t.Generation {
		live.Warnings, live.DownNodes, live.NodesUnwatched = cached.Warnings, cached.DownNodes, cached.NodesUnwatched
		live.Canary, live.Primary, live.Referrer, live.DelegateError = cached.Canary, cached.Primary, cached.Referrer, cached.DelegateError
		live.Revisions = verdict.WithTombstones(live.Revisions, cached.Revisions)
		confirmed := verdict.Judge(t.Rollout, *live, now)
		t.accept(confirmed, now)
		// The live read may need an earlier wake-up: it can show a restarted container, soon to count as stable, that the cache lacks.
		if !confirmed.Wake.IsZero() && (d.Wake.IsZero() || confirmed.Wake.Before(d.Wake)) {
			d.Wake = confirmed.Wake
		}
	}
	t.noteRunning(verdict.Runs(cached), now)
	return Next{Confirm: d.Confirm, Wake: d.Wake}
}

func newestRevision(revisions []*verdict.Revision) verdict.Revision {
	var newest verdict.Revision
	for _, revision := range revisions {
		if revision.Number > newest.Number {
			newest = *revision
		}
	}
	return newest
}

// accept records a decision about the latest rollout.
func (t *Tracker) accept(d verdict.Decision, now time.Time) {
	t.engine.touch(t)
	// The cause of a failure always goes into the journal.
	fails := t.Open() && d.Rollout.State == v1.StateFailed
	t.Rollout = d.Rollout
	t.Ran = t.Ran || d.Rollout.Pods.Updated > 0 || (d.Completed && t.Workload.Group != "" && d.Rollout.Reason != v1.ReasonNoPods)
	for _, event := range d.Events {
		t.engine.Add(Entry{Record: t.ID, Event: event, Routine: verdict.Routine(event) && !fails})
		t.noteWhetherItRan(event, now)
	}
	if !d.Completed {
		return
	}
	completed := []string{t.ID}
	if last := d.Events[len(d.Events)-1]; last.Pods != nil && last.Pods.Wanted > 0 {
		t.Failed = slices.DeleteFunc(t.Failed, func(f failure) bool {
			recovered := f.Missed.ReachedBy(t.Shape)
			if recovered {
				t.record(f.ID, now, v1.Event{Type: v1.EventRecovered, Message: last.Message, Pods: last.Pods})
				completed = append(completed, f.ID)
			}
			return recovered
		})
	}
	if len(d.Leaving) > 0 {
		for _, id := range completed {
			t.Draining = append(t.Draining, drain{ID: id, Pods: d.Leaving})
		}
	}
}

// noteWhetherItRan updates NeverRan for the current template. A rollout that ended as Unknown is assumed to have run.
func (t *Tracker) noteWhetherItRan(event v1.Event, now time.Time) {
	completed := event.Type == v1.EventRecovered || (event.State == v1.StateSucceeded && event.Reason != v1.ReasonNoPods)
	switch {
	case completed, event.State == v1.StateUnknown, event.Type == v1.EventHealthy && !t.Rollout.Completed.IsZero():
		t.setNeverRan(false)
	case event.Type == v1.EventUnhealthy && t.Rollout.Cause != v1.CauseScale && now.Sub(t.Rollout.Completed) < verdict.EarlyCrash:
		t.setNeverRan(true)
	}
}

func (t *Tracker) setNeverRan(never bool) {
	present := t.Shape.Template
	t.NeverRan = slices.DeleteFunc(t.NeverRan, func(digest string) bool { return digest == present || !slices.Contains(t.Templates, digest) })
	if never {
		t.NeverRan = append(t.NeverRan, present)
	}
}

// NoteDrained records each rollout whose last old pod has gone.
func (t *Tracker) NoteDrained(running func(types.UID) bool, now time.Time) {
	t.Draining = slices.DeleteFunc(t.Draining, func(d drain) bool {
		if slices.ContainsFunc(d.Pods, running) {
			return false
		}
		t.record(d.ID, now, v1.Event{Type: v1.EventDrained, Message: "the last old pod is gone"})
		return true
	})
}
