package gitops

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// An Application on a hub is not watched. All that is known of its syncs is in one version of it.

// PastSync is a sync as an Application's status tells it.
type PastSync struct {
	Attempt
	State           v1.State
	Reason, Message string
	Problem         *v1.Problem
	// Unchanged is true if there was no operation.
	Unchanged bool
}

// PastSyncs returns an Argo CD Application's syncs, newest first. Whoever can read it may read all of its messages.
func (a *Application) PastSyncs(now time.Time) (all []PastSync) {
	attempts := a.Comparison.History
	if last := a.Attempt; last != nil && !last.NoCommit && !last.Partial && len(last.Revisions) > 0 {
		attempts = append(slices.Clip(attempts), *last)
	}
	for _, attempt := range attempts {
		// The same commit again only puts back what someone changed.
		if len(all) == 0 || commitsOf(all[0].Revisions) != commitsOf(attempt.Revisions) {
			all = slices.Insert(all, 0, pastOperation(attempt))
		}
	}
	if compared, isNews := a.pastComparison(now); isNews && (len(all) == 0 || commitsOf(all[0].Revisions) != commitsOf(compared.Revisions)) {
		all = slices.Insert(all, 0, compared)
	}
	for i := range len(all) - 1 {
		all[i].Revisions = slices.Clone(all[i].Revisions)
		for j, r := range all[i].Revisions {
			all[i].Revisions[j].Unchanged = slices.ContainsFunc(all[i+1].Revisions, func(former v1.Revision) bool { return former.Commit == r.Commit })
		}
	}
	return all
}

func pastOperation(attempt Attempt) PastSync {
	s := PastSync{Attempt: attempt, State: v1.StateProgressing}
	switch attempt.Phase {
	case Succeeded:
		s.State = v1.StateSucceeded
	case Failed:
		s.State, s.Reason, s.Message = v1.StateFailed, v1.ReasonSyncFailed, couldNotSync(ArgoCD)+": "+attempt.Failure.Message
	case Blocked:
		s.State, s.Reason, s.Message = v1.StateHeld, v1.ReasonAwaitingSync, blockedByWindow
	case Retrying:
		s.Problem = &v1.Problem{Type: v1.ProblemSync, Reason: string(Retrying), Message: attempt.Failure.Message, Waiting: true}
	}
	return s
}

func (a *Application) pastComparison(now time.Time) (s PastSync, isNews bool) {
	c, last := a.Comparison, cmp.Or(a.Attempt, &Attempt{Phase: Succeeded})
	if c.Queued || last.Ended.IsZero() && a.Attempt != nil || c.At.Before(last.Ended) && !c.At.IsZero() || now.Before(last.Ended.Add(time.Second+comparisonLag)) {
		return s, false
	}
	s.Revisions, s.Began, s.Unchanged = c.Revisions, cmp.Or(c.At, now), true
	switch hold := a.holdOf(c, now.After(c.At.Add(autoSyncPatience))); {
	case c.Error != "" && len(c.Revisions) == 0:
		s.State = v1.StateProgressing
		s.Problem = &v1.Problem{Type: v1.ProblemSync, Reason: v1.ReasonRenderFailed, Message: clean(c.Error), Since: metav1.NewMicroTime(c.At.Add(-revisionCache)), Waiting: true}
	case len(c.Revisions) == 0:
	case c.Error != "":
		s.State, s.Reason, s.Message = v1.StateFailed, v1.ReasonSyncFailed, couldNotSync(ArgoCD)+": "+clean(c.Error)
	case c.Synced:
		s.State = v1.StateSucceeded
	case hold != "":
		s.State, s.Reason, s.Message = v1.StateHeld, v1.ReasonAwaitingSync, hold
	}
	return s, s.State != ""
}

// NextOperation returns when the first operation for other commits began after a sync, or zero if there has been none.
func (a *Application) NextOperation(after PastSync) time.Time {
	attempts := a.Comparison.History
	if a.Attempt != nil {
		attempts = append(slices.Clip(attempts), *a.Attempt)
	}
	own := slices.IndexFunc(attempts, func(at Attempt) bool {
		return at.Began.Equal(after.Began) && commitsOf(at.Revisions) == commitsOf(after.Revisions)
	})
	for _, attempt := range attempts[own+1:] {
		if !attempt.Began.Before(after.Began) && commitsOf(attempt.Revisions) != commitsOf(after.Revisions) {
			return attempt.Began
		}
	}
	return time.Time{}
}

// Window is the time in which a sync's writes were made.
type Window struct {
	Application *Application
	Trust       Trust
	// From is zero if there was no operation. Until is zero if none has come since.
	// From Doubtful on, a write may also be the next operation's.
	From, Until, Doubtful time.Time
}

// Conclude sets a sync's rollouts, given those of each workload, newest first.
func (w Window) Conclude(sync *v1.RolloutRecordStatus, workloads [][]*v1.RolloutRecord) {
	var own, running []string
	changed, untied := false, false
	for _, rollouts := range workloads {
		rollouts = slices.DeleteFunc(rollouts, func(r *v1.RolloutRecord) bool { return !w.Until.IsZero() && r.Spec.StartedAt.After(w.Until) })
		if len(rollouts) > 0 {
			running = append(running, rollouts[0].Name)
		}
		for _, r := range rollouts {
			started := r.Spec.StartedAt.Time
			if untied = untied || (!w.Doubtful.IsZero() && started.After(w.Doubtful)); w.From.IsZero() || started.Before(w.From) {
				break
			}
			if untied = untied || r.Spec.Actor == nil && r.Spec.Cause != v1.CauseAdopted; w.Trust.IsController(r.Spec.Actor, w.Application) {
				own, changed = append(own, r.Name), changed || r.Spec.Workload.Group != "batch"
				break
			}
		}
	}
	switch sync.Rollouts = own; {
	case sync.State != v1.StateSucceeded:
	case untied:
		sync.State, sync.Reason, sync.Rollouts = v1.StateUnknown, v1.ReasonUnobserved, nil
		sync.Message = "its writes cannot be told from others by their time and their actor"
	case changed:
		sync.Reason, sync.Message = v1.ReasonApplied, madeRollouts(len(own))
	default:
		sync.Reason, sync.Message, sync.Rollouts = v1.ReasonUnchanged, changedNothing, running
	}
}
