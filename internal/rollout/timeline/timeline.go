// Package timeline derives facts from a record's timeline that the record's fields do not state.
package timeline

import (
	"cmp"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// RanPods reports whether a rollout succeeded or recovered with at least one pod.
func RanPods(r *v1.RolloutRecord) bool {
	return r.Status.RecoveredAt != nil || (r.Status.State == v1.StateSucceeded && r.Status.Reason != v1.ReasonNoPods)
}

// RanBadly reports whether a rollout is evidence that its template is broken. The record must include its timeline.
func RanBadly(r *v1.RolloutRecord) bool {
	status := r.Status
	switch {
	case status.Unhealthy != nil && !status.Unhealthy.Waiting:
		return true
	case RanPods(r):
		return CrashedEarly(r)
	}
	// A failure for lack of quota or room says nothing of the template.
	return status.State == v1.StateFailed && slices.ContainsFunc(status.Problems, verdict.BlamesTemplate)
}

// CrashedEarly reports whether a completed rollout's pods crashed soon after, and are not known to have stayed up since.
func CrashedEarly(r *v1.RolloutRecord) bool {
	completed, crashed := cmp.Or(r.Status.RecoveredAt, r.Status.FinishedAt), false
	for _, e := range r.Status.Timeline {
		if e.Type == v1.EventHealthy {
			crashed = false
		} else if (e.Type == v1.EventDegraded || e.Type == v1.EventUnhealthy) && e.Problem != nil && e.Problem.Type == v1.ProblemCrash {
			crashed = crashed || e.Time.Sub(completed.Time) < verdict.EarlyCrash
		}
	}
	return crashed
}

// Stamped reports whether a rollout's own write carried a stamp.
// An observed write or a write to /scale has no stamp, but may still have an actor.
func Stamped(r *v1.RolloutRecord) bool {
	return r.Spec.Actor != nil && r.Spec.Actor.Username != "" && !slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventAttributed && e.ID == r.Name })
}

// Degradation is what first went wrong after a rollout had completed.
func Degradation(r *v1.RolloutRecord) *v1.Problem {
	for _, event := range r.Status.Timeline {
		if event.Type == v1.EventDegraded && event.Problem != nil {
			return event.Problem
		}
	}
	return &v1.Problem{Reason: string(v1.EventDegraded), Message: "a pod went wrong"}
}

// Sequence is the number of a record's latest event.
func Sequence(r *v1.RolloutRecord) int64 {
	if events := r.Status.Timeline; len(events) > 0 {
		return events[len(events)-1].Sequence
	}
	return 0
}

// Losses returns the gaps in which history was lost, as opposed to not recorded.
func Losses(gaps []v1.Gap) []v1.Gap {
	return slices.DeleteFunc(slices.Clone(gaps), func(gap v1.Gap) bool { return gap.Reason != v1.ReasonHistoryLost })
}

// Step is the last step that a canary or a Job is recorded to have reached, or "".
func Step(r *v1.RolloutRecord) string {
	for _, event := range slices.Backward(r.Status.Timeline) {
		if event.Type == v1.EventProgress && event.Message != "" {
			return event.Message
		}
	}
	return ""
}

// ChangeCause returns the kubernetes.io/change-cause that was given for this rollout, with its write or after it.
// Both records must have their timelines. before is the rollout before, and may be nil.
func ChangeCause(r, before *v1.RolloutRecord) string {
	if cause, setLater := lastChangeCause(r); setLater || !InheritsChangeCause(r, before) {
		return cause
	}
	return ""
}

// InheritsChangeCause reports whether spec.changeCause is only left from the rollout before, since the annotation stays on a workload.
func InheritsChangeCause(r, before *v1.RolloutRecord) bool {
	if before == nil || r.Spec.ChangeCause == "" {
		return false
	}
	left, _ := lastChangeCause(before)
	return r.Spec.ChangeCause == left
}

func lastChangeCause(r *v1.RolloutRecord) (cause string, setLater bool) {
	for _, event := range slices.Backward(r.Status.Timeline) {
		if event.Reason == v1.ReasonChangeCause {
			return event.Message, true
		}
	}
	return r.Spec.ChangeCause, false
}
