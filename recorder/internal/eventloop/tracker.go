package eventloop

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/store"
)

// tracker follows one workload. It does no I/O but through its journal.
type tracker struct {
	state
	journal *journal
	// saved is the digest of its state as last committed.
	saved [sha256.Size]byte
	gone  bool
	// appeared is true if a watch showed the workload being created.
	appeared bool
	// newestRevision is the highest number among its revisions.
	newestRevision int64
	// optedOut is true if its writes are kept from the webhook, by its own label or its namespace's.
	optedOut bool
	// observeOnly is true if they may go unstamped on purpose, and the webhook then tells of their actors.
	observeOnly bool
	// last is the latest version taken in. It is nil after a restart, until the workload is listed.
	last *workload.Workload

	timer *time.Timer
	pace  pace
	// attributed is closed once the latest unstamped change has been attributed. It keeps those in order.
	attributed chan struct{}
	// confirming is true from asking for a live read until it has been judged, and asksAgain if another was asked for meanwhile.
	confirming, asksAgain bool
	// live is a read that is ahead of the watch, and waits for it. askedAt is when the latest one began.
	live    *verdict.Observation
	askedAt time.Time
	// readError is why its live reads keep failing, if they do.
	readError string
}

// state is what survives a restart.
type state struct {
	Namespace string               `json:"namespace"`
	Workload  v1.WorkloadReference `json:"workload"`

	Generation int64          `json:"generation"`
	Shape      workload.Shape `json:"shape"`
	// StampID is the ID annotation as last seen.
	StampID string `json:"stampID,omitempty"`
	// Templates are the digests of earlier templates, oldest first.
	Templates []string `json:"templates,omitempty"`
	// NeverRan are those of them, and the present one, that are known not to have rolled out and stayed up. A return to one is no rollback.
	NeverRan []string `json:"neverRan,omitempty"`
	// Ran is true once the present template has had a pod.
	Ran bool `json:"ran,omitempty"`
	// Revision is the most that its controller can have numbered the present template.
	Revision int64 `json:"revision,omitempty"`
	// TemplateWritten is the workload's as last seen.
	TemplateWritten time.Time `json:"templateWritten,omitzero"`
	// ClockOffset is the correction of the clock that its times were taken from.
	ClockOffset time.Duration `json:"clockOffset,omitempty"`
	// TemplateID is the rollout that brought the present template.
	TemplateID string `json:"templateID,omitempty"`
	// Origins are the rollouts that brought its recent templates, the present one last.
	Origins []origin `json:"origins,omitempty"`
	// Stopped are the images that stopped running last, oldest first.
	Stopped []v1.RunningImage `json:"stopped,omitempty"`
	// Images are the latest rollout's, and ChangeCause the annotation as last seen.
	Images      []string `json:"images,omitempty"`
	ChangeCause string   `json:"changeCause,omitempty"`
	// Overridden is the rollout that its override annotation last named.
	Overridden string `json:"overridden,omitempty"`

	// ID is the latest rollout, and Changes what its write changed.
	ID      string           `json:"id"`
	Changes workload.Changes `json:"changes,omitempty"`
	Rollout verdict.Rollout  `json:"rollout"`
	// Failed are earlier rollouts of the present template that may yet recover.
	Failed   []failure `json:"failed,omitempty"`
	Draining []drain   `json:"draining,omitempty"`
}

type failure struct {
	ID     string        `json:"id"`
	Missed verdict.Scope `json:"missed"`
}

// drain is a completed rollout whose old pods are still shutting down.
type drain struct {
	ID   string      `json:"id"`
	Pods []types.UID `json:"pods"`
}

func (t *tracker) open() bool {
	return t.ID != "" && !t.Rollout.State.Final()
}

// lost reports whether more may have been told of the workload than the tracker knows.
func (t *tracker) lost() bool {
	return t.journal.lost && t.last == nil && !t.appeared
}

// canComplete reports whether the latest rollout may yet succeed or recover.
func (t *tracker) canComplete() bool {
	return t.open() || t.Rollout.Unrecovered()
}

func (t *tracker) record(id string, at time.Time, event v1.Event) {
	event.Time = metav1.NewMicroTime(at)
	t.journal.add(store.Entry{Record: id, Event: event})
}

// accept records a decision about the latest rollout.
func (t *tracker) accept(d verdict.Decision, now time.Time) {
	t.journal.touch(t)
	// The cause of a failure always goes into the journal.
	fails := t.open() && d.Rollout.State == v1.StateFailed
	t.Rollout = d.Rollout
	t.Ran = t.Ran || d.Rollout.Pods.Updated > 0
	for _, event := range d.Events {
		t.journal.add(store.Entry{Record: t.ID, Event: event, Routine: verdict.Routine(event) && !fails})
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

// noteWhetherItRan keeps NeverRan true of the present template. One that ended unobserved gets the benefit of the doubt.
func (t *tracker) noteWhetherItRan(event v1.Event, now time.Time) {
	completed := event.Type == v1.EventRecovered || (event.State == v1.StateSucceeded && event.Reason != v1.ReasonNoPods)
	switch {
	case completed, event.State == v1.StateUnknown, event.Type == v1.EventHealthy && !t.Rollout.Completed.IsZero():
		t.setNeverRan(false)
	case event.Type == v1.EventUnhealthy && t.Rollout.Cause != v1.CauseScale && now.Sub(t.Rollout.Completed) < verdict.EarlyCrash:
		t.setNeverRan(true)
	}
}

func (t *tracker) setNeverRan(never bool) {
	present := t.Shape.Template
	t.NeverRan = slices.DeleteFunc(t.NeverRan, func(digest string) bool { return digest == present || !slices.Contains(t.Templates, digest) })
	if never {
		t.NeverRan = append(t.NeverRan, present)
	}
}

// noteDrained records each rollout whose last old pod has gone.
func (t *tracker) noteDrained(running func(types.UID) bool, now time.Time) {
	t.Draining = slices.DeleteFunc(t.Draining, func(d drain) bool {
		if slices.ContainsFunc(d.Pods, running) {
			return false
		}
		t.record(d.ID, now, v1.Event{Type: v1.EventDrained, Message: "the last old pod is gone"})
		return true
	})
}

// followed returns the rollouts whose status can still change.
func (t *tracker) followed() []string {
	ids := []string{t.ID}
	for _, f := range t.Failed {
		ids = append(ids, f.ID)
	}
	for _, d := range t.Draining {
		ids = append(ids, d.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// delete ends tracking, and returns the rollouts that it told. before is the last view of the workload, or nil if it vanished unobserved.
func (t *tracker) delete(before *verdict.Observation, now time.Time) []string {
	t.end(before, nil, verdict.Ending{}, now)
	if before == nil {
		t.record(t.ID, now, v1.Event{
			Type: v1.EventGap, Gap: &v1.GenerationRange{From: t.Generation + 1, To: math.MaxInt32},
			Message: fmt.Sprintf("any generation after %d passed unobserved", t.Generation),
		})
	}
	for i := range t.Origins {
		t.stop(&t.Origins[i], now)
	}
	ids := t.followed()
	for _, id := range ids {
		t.record(id, now, v1.Event{Type: v1.EventWorkloadDeleted, Message: "the workload was deleted"})
	}
	t.gone = true
	t.journal.touch(t)
	return ids
}
