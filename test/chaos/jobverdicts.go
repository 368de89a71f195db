package main

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// trial is a rollout of a Job or a CronJob, with the Jobs that can decide it.
type trial struct {
	*audit
	record *v1.RolloutRecord
	// from is its write, and to when its template was replaced, its workload was deleted, or the records were read.
	from, to time.Time
	replaced bool
	// jobs are the Job itself, or those of the CronJob's that have the rollout's template, oldest first.
	jobs []*life
}

func (a *audit) trialOf(r *v1.RolloutRecord) trial {
	g := r.Spec.Generation
	t := trial{audit: a, record: r, from: a.versions[g-1].at, to: a.listed}
	if i := slices.IndexFunc(a.versions[g:], func(v version) bool { return v.newTemplate }); i >= 0 {
		t.to, t.replaced = a.versions[g+int64(i)].at, true
	} else if !a.deleted.IsZero() {
		t.to = a.deleted
	}
	if a.kind == "Job" {
		t.jobs = []*life{a.life}
	}
	for _, run := range a.runs {
		// Kubernetes dates a Job by the second, so one from the second of either write may be taken for this template's.
		v := run.versions[0]
		if v.image == a.versions[g-1].image && (t.adopted() || v.at.After(t.from.Add(-2*slack)) && v.at.Before(t.to.Add(2*slack))) {
			t.jobs = append(t.jobs, run)
		}
	}
	return t
}

func (t trial) adopted() bool { return t.record.Spec.Cause == v1.CauseAdopted }

// deciders returns the Jobs by which the rollout may be judged, and whether it may be judged by none.
// That is a CronJob's first run, unless that was deleted before it ended. An adopted CronJob goes by any run.
func (t trial) deciders() (jobs []*life, none bool) {
	if t.kind == "Job" {
		return t.jobs, false
	}
	var first *life
	for _, job := range t.jobs {
		if first != nil && !t.adopted() && !job.created.Equal(first.created) {
			break
		}
		jobs = append(jobs, job)
		made, cancelled := job.versions[0].at, job.outcome == "" && !job.deleted.IsZero()
		// An adopted rollout has no write that tells the runs which it should have seen.
		unseen := t.leftNoTrace(job) || (t.adopted() && !job.deleted.IsZero())
		if first == nil && made.After(t.from) && made.Before(t.to) && !cancelled && !unseen {
			first = job
		}
	}
	return jobs, first == nil
}

// leftNoTrace reports whether a run came and went under a fault, and the CronJob's status cannot show that.
// The status has only the time for which the last run was due. A watch that merely lags loses nothing, until the rollout is cut short.
func (t trial) leftNoTrace(job *life) bool {
	if job.deleted.IsZero() || job.due.After(t.from) {
		return false
	}
	made := job.versions[0].at
	cutShort := t.record.Status.State == v1.StateSuperseded || t.record.Status.State == v1.StateDeleted
	return slices.ContainsFunc(t.struck.during(made, made.Add(slack), blind...), func(name string) bool {
		return cutShort || !strings.HasSuffix(name, " lag")
	})
}

// byWhen returns the latest moment at which the account can have heard of what a record dates at a time.
func (t trial) byWhen(recorded time.Time) time.Time {
	if recorded.Before(t.from.Add(-time.Minute)) {
		return time.Now() // a clock that was an hour back gives no time to go by
	}
	return recorded.Add(slack)
}

func completedBy(jobs []*life, moment time.Time) bool {
	return slices.ContainsFunc(jobs, func(job *life) bool { return job.outcome == batchv1.JobComplete && job.endedBy(moment) })
}

func (t trial) wrong(p promise, why string) {
	r := t.record
	for _, job := range t.jobs {
		why += job.story()
	}
	t.violate(p, r.Spec.Generation, "%s (%s) is %s at %v, %q, but %s", r.Name, r.Spec.Cause, r.Status.State, r.Status.FinishedAt, r.Status.Message, why)
}

func (t trial) checkVerdict() {
	status := t.record.Status
	jobs, none := t.deciders()
	some := func(is func(*life) bool) bool { return slices.ContainsFunc(jobs, is) }
	openAt := func(moment time.Time) bool { return none || some(func(job *life) bool { return !job.endedBy(moment) }) }
	if status.RecoveredAt != nil && !completedBy(t.sameTemplate(), t.byWhen(status.RecoveredAt.Time)) {
		t.wrong(noFalseSuccess, "no Job had completed when it recovered")
	}
	switch status.State {
	case v1.StateSucceeded:
		if !completedBy(jobs, t.byWhen(status.FinishedAt.Time)) {
			t.wrong(noFalseSuccess, "its Job had not completed by then")
		}
	case v1.StateFailed:
		by := t.byWhen(status.FinishedAt.Time)
		if !some(func(job *life) bool {
			if status.Reason == v1.ReasonJobFailed {
				return job.outcome == batchv1.JobFailed && job.endedBy(by)
			}
			waited, _ := job.unstarted(by)
			return waited >= deadline-slack
		}) {
			t.wrong(noFalseFailure, "its Job had not failed in that way by then")
		}
	case v1.StateSuperseded:
		if !t.replaced || !openAt(t.to) {
			t.wrong(trueEnd, "it was not replaced, or its Job had ended by then")
		}
	case v1.StateDeleted:
		if t.deleted.IsZero() || t.replaced || !openAt(t.to) {
			t.wrong(trueEnd, "it was not deleted, or its Job had ended by then")
		}
	case v1.StateHeld:
		// A Job can still end just after it is suspended, and be scheduled just after its CronJob is.
		late := t.listed.Add(-noticeWithin)
		held := none || some(func(job *life) bool { return job.versions[0].at.After(late) || (job.suspended() && !job.endedBy(late)) })
		if t.replaced || (!t.deleted.IsZero() && t.deleted.Before(late)) || !held {
			t.wrong(trueEnd, "nothing holds it")
		}
	case v1.StateUnknown:
		if why := t.knowable(); why != "" {
			t.wrong(trueEnd, why)
		}
	}
	if status.State != v1.StateFailed && t.kind == "Job" && t.undisturbed(t.from, t.to) && status.Reason != v1.ReasonHistoryLost {
		if _, waited := t.unstarted(t.to); waited > deadline+noticeWithin && t.couldNotPull() {
			t.wrong(trueEnd, "it could not pull its image for "+waited.String())
		}
	}
}

// sameTemplate returns the Jobs that prove the rollout's template to work, whenever they ran.
func (t trial) sameTemplate() []*life {
	return slices.DeleteFunc(append(slices.Clone(t.runs), t.jobs...), func(job *life) bool { return job.versions[0].image != t.record.Spec.Images[0] })
}

func (t trial) undisturbed(from, to time.Time) bool {
	return len(t.struck.during(from.Add(-slack), to.Add(noticeWithin), blind...)) == 0
}

func (l *life) couldNotPull() bool {
	return l.hadPod(func(pod *podHistory) bool { return pod.couldNotPull })
}

// knowable says why a rollout should not be Unknown, if it should not.
func (t trial) knowable() string {
	gone := func(job *life) bool { return !job.deleted.IsZero() && !t.undisturbed(job.deleted, job.deleted) }
	switch {
	case t.record.Status.Reason == v1.ReasonHistoryLost:
		if len(t.struck.during(t.from, time.Now(), history)) == 0 {
			return "no history was lost"
		}
	case t.undisturbed(t.from, t.to):
		return "it was being watched"
	case t.kind == "Job" && !gone(t.life):
		return "the Job was there to be read after the fault"
	case t.kind == "CronJob" && !t.replaced && t.deleted.IsZero() && !slices.ContainsFunc(t.runs, gone) && !t.inGap(t.record.Spec.Generation+1) &&
		!slices.ContainsFunc(t.runs, func(job *life) bool { return job.scheduled() && job.versions[0].at.After(t.from) }):
		return "its runs were there to be read after the fault"
	}
	return ""
}

// checkProblems requires each problem to be of one of the rollout's own Jobs, and a failure to name its cause.
func (t trial) checkProblems() {
	status := t.record.Status
	for _, e := range status.Timeline {
		if e.Type != v1.EventProblemAppeared {
			continue
		}
		t.report.count("problems of %ss: %s", t.kind, e.Problem.Type)
		p := *e.Problem
		if p.Waiting && p.Pod == "" {
			continue // a busy machine has the controllers lag at any time, and a fault the recorder
		}
		if !slices.ContainsFunc(t.sameTemplate(), func(job *life) bool { return t.jobHad(job, p) }) {
			t.wrong(realProblem, "none of its Jobs had the problem "+string(p.Type)+": "+p.Message)
		}
	}
	namesPod := slices.ContainsFunc(status.Problems, func(p v1.Problem) bool { return p.Pod != "" })
	switch {
	case status.State == v1.StateSucceeded && len(status.Problems) > 0:
		t.wrong(realProblem, "it still has a problem")
	case status.State != v1.StateFailed:
	case len(status.Problems) == 0:
		t.wrong(hasACause, "it has no problem")
	case !namesPod && t.undisturbed(t.from, t.to) && !slices.ContainsFunc(t.jobs, func(job *life) bool { return job.ttl }):
		t.wrong(noMissedProblem, "it names no pod")
	}
}

func (t trial) jobHad(job *life, p v1.Problem) bool {
	switch p.Type {
	case v1.ProblemCondition:
		return job.outcome == batchv1.JobFailed || t.record.Status.Reason == v1.ReasonDeadlineExceeded
	case v1.ProblemPodCreation:
		return job.creationFailed
	}
	return job.hadPod(func(pod *podHistory) bool {
		return pod.name == p.Pod && map[v1.ProblemType]bool{
			v1.ProblemImagePull:     pod.couldNotPull,
			v1.ProblemCrash:         pod.failed,
			v1.ProblemUnschedulable: pod.unschedulable,
			v1.ProblemStarting:      true,
			v1.ProblemController:    true,
		}[p.Type]
	})
}

// count shows in the report which cases the run has met.
func (t trial) count() {
	status := t.record.Status
	t.report.count("records of %ss: %s, %s", t.kind, status.State, status.Reason)
	jobs, _ := t.deciders()
	if status.State != v1.StateSucceeded && status.State != v1.StateFailed || len(jobs) == 0 {
		return
	}
	job := jobs[len(jobs)-1]
	for what, met := range map[string]bool{
		"by a Job that was deleted within a second of its end": job.outcome != "" && !job.deleted.IsZero() && job.deleted.Sub(job.ended) < time.Second,
		"by a Job that was resumed":                            slices.ContainsFunc(job.versions, func(v version) bool { return v.paused }) && !job.suspended(),
		"by a Job with several pods":                           len(job.podHistories) > 1,
		"by a Job that ended under a fault":                    job.outcome != "" && len(t.struck.during(job.ended, job.ended, blind...)) > 0,
		"by a scheduled run":                                   job.scheduled(),
		"by a run made by hand":                                t.kind == "CronJob" && !job.scheduled(),
	} {
		if met {
			t.report.count("verdicts of %ss %s", t.kind, what)
		}
	}
}
