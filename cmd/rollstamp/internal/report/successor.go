package report

import (
	"cmp"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// successor is what a rollout says about the one before it.
type successor struct {
	template          string
	returns, restarts bool
	writer            writer
}

func successorOf(r *v1.RolloutRecord) successor {
	s := successor{template: r.Spec.TemplateDigest, returns: r.Spec.Cause == v1.CauseRollback, restarts: workload.OnlyRestarts(&r.Spec)}
	if r.Spec.Actor != nil {
		s.writer = writer{user: r.Spec.Actor.Username, job: cmp.Or(r.Status.Claims[v1.ClaimRunID], r.Status.Claims[v1.ClaimJobURL])}
	}
	return s
}

// writer identifies who made a rollout. The job distinguishes CI jobs that share a service account. Unknown fields are empty.
type writer struct{ user, job string }

func (w writer) differsFrom(other writer) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return differ(w.user, other.user) || differ(w.job, other.job)
}

// pendingReturn is a rollout whose successor has the cause Rollback.
// It counts as rolled back only if the restored template had run, which older records show.
// The check is needed because records of the first release have that cause for a return to any earlier template.
type pendingReturn struct {
	template string
	count    func(rolledBack bool)
}

// settleReturns counts the pending returns to r's template, if r decides them.
// They are rollbacks if r ran, and are not if r introduced the template and never ran.
func (h *workloadHistory) settleReturns(r *v1.RolloutRecord) {
	ran := (timeline.RanPods(r) && !timeline.CrashedEarly(r)) || r.Spec.Cause == v1.CauseAdopted || r.Status.State == v1.StateUnknown
	first := r.Spec.Cause != v1.CauseRollback && r.Spec.Cause != v1.CauseScale
	h.returns = slices.DeleteFunc(h.returns, func(pending pendingReturn) bool {
		decided := pending.template == r.Spec.TemplateDigest && (ran || first)
		if decided {
			pending.count(ran)
		}
		return decided
	})
}
