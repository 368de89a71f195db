package verdict

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	// skewAllowance is how far the clocks of the webhook and the recorder may differ unnoticed.
	skewAllowance = 10 * time.Second
	// staleCountsLimit is how long a ReplicaSet's status is taken to lag at most, while the Deployment's controller is at work.
	staleCountsLimit = time.Minute
)

// AtRest reports whether a workload's own status shows all its pods updated and available.
func AtRest(w *workload.Workload) bool {
	s := w.Status
	return w.Observed() && s.Current == s.Wanted && s.Updated == s.Wanted && s.Available >= s.Wanted
}

// countsCoverAllPods is false if a status does not say which pods it counts, and so proves nothing.
func countsCoverAllPods(w *workload.Workload) bool {
	return w.Status.Wanted > 0 && w.Spec.Partition == 0 && w.Status.Misscheduled == 0
}

// Found returns what a workload's status shows of its rollout, just before the write of the next stamp replaces it.
func Found(old *workload.Workload, next *stamp.Stamp) *stamp.Found {
	found := foundSince(old, next.TemplateSince(old.Spec.Template))
	if found.Standing == stamp.Complete && old.Status.Report == nil && countsMayBeStale(old.Spec.Template, next) {
		found.Standing = ""
	}
	return found
}

// countsMayBeStale reports whether a Deployment has just left a template or its number of pods, and come back.
// Its status is summed from those of its ReplicaSets, which may still count the pods that were removed meanwhile.
// A status that was complete in between shows that they no longer did.
func countsMayBeStale(template string, next *stamp.Stamp) bool {
	changedSince := false
	for _, write := range slices.Backward(next.Trail) {
		changed := len(write.Changes) > 0
		switch {
		case write.Found == nil, next.Time.Sub(write.Time) > staleCountsLimit:
			return false
		case changed && changedSince && write.Found.Template == template:
			return true
		case write.Found.Standing == stamp.Complete:
			return false
		}
		changedSince = changedSince || changed
	}
	return false
}

// foundSince is [Found] by the status alone. templateSince is the generation that introduced the template, or zero.
func foundSince(old *workload.Workload, templateSince int64) *stamp.Found {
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
