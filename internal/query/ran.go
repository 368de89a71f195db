package query

import (
	"cmp"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// RanPods reports whether a rollout completed, and had pods to show for it.
func RanPods(r *v1.RolloutRecord) bool {
	return r.Status.RecoveredAt != nil || (r.Status.State == v1.StateSucceeded && r.Status.Reason != v1.ReasonNoPods)
}

// RanBadly reports whether a rollout tells against its template. It needs the timeline.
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
