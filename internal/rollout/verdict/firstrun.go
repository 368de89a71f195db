package verdict

import (
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// A CronJob and its Jobs come through two watches, which are not ordered with each other, and Jobs are deleted routinely.
// So the oldest Job in a view need not be the first run. This file decides which one is, or that nobody can tell.

// Deleting reports whether the revision is a Job with a deletion timestamp.
func (r *Revision) Deleting() bool { return r.run != nil && r.run.deleting }

// Deleted reports whether the revision comes from [Revision.Tombstone].
func (r *Revision) Deleted() bool { return r.run != nil && r.run.deleted }

// Tombstone returns what is to be kept of a CronJob's Job once its deletion has begun.
// watched is true if r is the very last version before that. A Job can fail afterwards, for the loss of its pods.
func (r *Revision) Tombstone(watched bool) *Revision {
	kept, run := *r, *r.run
	if run.deleted = true; !watched && (run.deleting || !run.State.Final()) {
		run.Report = runUnseen("Job " + r.Name + " was deleted while it was not being watched, and nothing shows how it ended")
	}
	kept.run = &run
	return &kept
}

// WithTombstones returns the revisions of a live read, in which the cache stands for each Job whose deletion has begun.
func WithTombstones(live, cached []*Revision) []*Revision {
	live = slices.DeleteFunc(live, (*Revision).Deleting)
	for _, revision := range cached {
		if revision.Deleted() {
			live = append(slices.DeleteFunc(live, func(r *Revision) bool { return r.UID == revision.UID }), revision)
		}
	}
	return live
}

// cancelled reports whether a Job was deleted before it ended, which says nothing about its template.
func (run *jobRun) cancelled() bool { return run.deleted && !run.State.Final() }

func runUnseen(message string) workload.Report {
	return workload.Report{State: v1.StateUnknown, Reason: v1.ReasonUnobserved, Message: message}
}

// firstRun returns the Job that decides an open rollout. If there is none, it returns how the rollout stands instead.
func (k cronJob) firstRun(c *podSummary) (*Revision, report) {
	r, runs := c.rollout, k.runsOf(c)
	var run *Revision
	if i := slices.IndexFunc(c.Revisions, func(job *Revision) bool { return job.UID == r.Run }); i >= 0 {
		run = c.Revisions[i]
	}
	if !c.Confirmed {
		if run != nil && run.run.cancelled() {
			r.Run, r.Step, run = "", "", nil
		}
		r.passOverCancelled(c.Revisions)
	}
	unchanged := workload.Report{State: r.State, Reason: r.Reason}
	switch {
	case run != nil && run.run.State.Final():
		return run, report{}
	case run == nil && r.Run != "" && !c.Confirmed:
		return nil, report{Report: runUnseen("its first run was deleted while it was not being watched, and nothing shows how that ended")}
	case r.unwatched && !c.Confirmed:
		return nil, report{Report: unchanged, unsure: true}
	case r.unwatched && r.Run == "" && r.Cause != v1.CauseAdopted && c.mayHaveMissedRun(runs):
		return nil, report{Report: runUnseen("a scheduled run may have ended, and its Job been deleted, while it was not being watched")}
	case c.Confirmed && (run == nil || run.run.cancelled()):
		// The generation has not changed, so the Job that the cache showed is not one of a later template with the same pods.
		if r.Run == "" && slices.ContainsFunc(runs, func(job *Revision) bool { return job.UID == r.candidate }) {
			r.Run, r.PodStarted = r.candidate, false
			r.Clock.restart(c.now)
		}
		// A live read lacks the Jobs that were deleted just before it, so the cache decides what follows.
		r.unwatched, c.changes = false, c.now.Add(time.Millisecond)
		return nil, report{Report: unchanged}
	case run != nil:
		r.unwatched = false
		return run, report{}
	case len(runs) == 0:
		return nil, report{Report: *c.Workload.Status.Report}
	}
	if run = runs[0]; r.Cause == v1.CauseAdopted {
		run = runs[len(runs)-1]
	}
	if c.ending != nil {
		return run, report{}
	}
	r.candidate = run.UID
	return nil, report{Report: progressing, unsure: true}
}

// passOverCancelled remembers the scheduled runs that were seen to be deleted, so that they do not count as missed after an outage.
func (r *Rollout) passOverCancelled(jobs []*Revision) {
	for _, job := range jobs {
		if run := job.run; run.scheduled && run.cancelled() && !r.unwatched && run.created.After(r.Cancelled) {
			r.Cancelled = run.created
		}
	}
}

// mayHaveMissedRun reports whether a scheduled Job may have come and gone before the oldest of some runs.
// A Job that was made by hand leaves no trace in the CronJob's status.
func (c *podSummary) mayHaveMissedRun(runs []*Revision) bool {
	history, since := c.Workload.Status.Report.Jobs, c.rollout.written()
	if c.rollout.Cancelled.After(since) {
		since = c.rollout.Cancelled
	}
	if !history.LastScheduled.After(since) {
		return false
	}
	if len(runs) == 0 || (!runs[0].run.scheduled && !history.LastScheduled.After(runs[0].run.created)) {
		return !slices.ContainsFunc(c.Revisions, func(job *Revision) bool { return job.run.scheduled && !job.run.created.Before(history.LastScheduled) })
	}
	// A schedule is due on whole minutes.
	oldest := runs[0].run
	earlier := oldest.created.Truncate(time.Minute)
	if oldest.scheduled {
		earlier = earlier.Add(-time.Minute)
	}
	if !earlier.After(since) {
		return false
	}
	// The controller deletes the oldest Jobs beyond each limit. One that ended as the oldest run did would give the same verdict.
	pruned := func(state v1.State, limit int32) bool {
		kept := slices.DeleteFunc(slices.Clone(c.Revisions), func(job *Revision) bool { return job.run.deleted || job.run.State != state })
		return state != oldest.State && len(kept) >= int(limit) && !slices.ContainsFunc(kept, func(job *Revision) bool { return job.run.created.Before(since) })
	}
	expired := history.TTL != nil && c.now.Sub(since) > time.Duration(*history.TTL)*time.Second
	return expired || pruned(v1.StateSucceeded, history.SuccessfulLimit) || pruned(v1.StateFailed, history.FailedLimit)
}
