package verdict

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// skewAllowance is how far the clocks of the webhook and the recorder may differ unnoticed.
const skewAllowance = 10 * time.Second

// AtRest reports whether a workload's own status shows all its pods updated and available.
func AtRest(w *workload.Workload) bool {
	s := w.Status
	return w.Observed() && s.Current == s.Wanted && s.Updated == s.Wanted && s.Available >= s.Wanted
}

// countsCoverAllPods is false if a status does not say which pods it counts, and so proves nothing.
func countsCoverAllPods(w *workload.Workload) bool {
	return w.Status.Wanted > 0 && w.Spec.Partition == 0 && w.Status.Misscheduled == 0
}

// Found returns what a workload's status shows of its rollout, just before a write replaces it.
// templateSince is the generation that introduced its template, or zero.
func Found(old *workload.Workload, templateSince int64) *stamp.Found {
	limit, _ := Deadline(old)
	found := &stamp.Found{Template: old.Spec.Template, DeadlineSeconds: int64(limit / time.Second)}
	s := old.Status
	switch {
	case s.Report != nil:
		// The end of such a kind's rollout may have come and gone, as when an abort is retried.
		if old.Observed() && s.Report.State == v1.StateSucceeded && !old.ScaledToZero() {
			found.Standing = stamp.Complete
		}
	case !countsCoverAllPods(old):
	case AtRest(old):
		found.Standing = rulesOf(old).standingAtRest(s)
	case s.ObservedGeneration < templateSince,
		old.Observed() && rulesOf(old).statusShowsOldPods(s),
		// Too few available pods alone prove nothing: they may all have been available earlier.
		// But once a Deployment or a StatefulSet has completed, its status says so until its next write.
		old.Observed() && (s.Rolling || s.Stalled) && old.Generation == templateSince:
		found.Standing = stamp.Incomplete
	}
	return found
}

// EndUnseen closes an open rollout whose end was not observed, from what the
// write that replaced it found. Without that evidence, or if the deadline
// could have passed meanwhile, the end is Unknown.
func EndUnseen(r Rollout, found *stamp.Found, ending Ending, at time.Time) Decision {
	d := Decision{Rollout: r, now: at}
	event := v1.Event{
		Type: v1.EventStateChanged, Time: metav1.NewMicroTime(at), State: v1.StateUnknown, Reason: v1.ReasonUnobserved,
		Message: "it was not being watched when " + ending.clause() + ", and nothing shows how it stood",
	}
	// If the write is dated well before the last progress, the webhook's clock cannot be trusted.
	if idle := at.Sub(r.Clock.IdleSince); found != nil && !r.Delegated() && idle > -skewAllowance && idle < time.Duration(found.DeadlineSeconds)*time.Second {
		switch {
		case found.Standing == stamp.Incomplete && r.Cause != v1.CauseScale:
			event = ending.event(at)
		// A status counts a pod that is between two crashes as available.
		case r.believesStanding(found.Standing, ending) && !slices.ContainsFunc(r.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemCrash }):
			event.State, event.Reason = v1.StateSucceeded, v1.ReasonComplete
			event.Message = "all its pods were available when the next write arrived"
			d.Completed, d.Rollout.Completed = true, at
			d.noteProblems(settings(r.Problems))
		}
	}
	d.Rollout.State, d.Rollout.Reason = event.State, event.Reason
	d.Events = append(d.Events, event)
	return d
}

// EndUnjudged closes an open rollout of a kind that the installation no longer judges.
func EndUnjudged(r Rollout, now time.Time) Decision {
	d := Decision{Rollout: r, now: now}
	d.enter(v1.StateUnknown, v1.ReasonUnobserved, "Rollstamp stopped judging its kind before it ended", r.Pods)
	d.dropCountsUnless(false)
	return d
}

// EndLost closes an open rollout whose verdict may have been given, and is no longer on record.
func EndLost(r Rollout, now time.Time) Decision {
	d := Decision{Rollout: r, now: now}
	d.Rollout.State, d.Rollout.Reason = v1.StateUnknown, v1.ReasonHistoryLost
	d.emit(v1.Event{
		Type: v1.EventStateChanged, State: v1.StateUnknown, Reason: v1.ReasonHistoryLost,
		Message: "the history that held its end was lost, and a verdict is never given twice",
	})
	return d
}
