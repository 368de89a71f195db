package verdict

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Ending is what cuts an open rollout short.
type Ending struct {
	// Successor is the rollout that replaced it. Without one, the workload was deleted.
	Successor string
	// Actor and Images are the successor's.
	Actor  *v1.Actor
	Images []string
	// Rollback is true if the successor goes back to a template that has run before.
	Rollback bool
	// Written, unless zero, is when the API server dated the successor's write.
	Written time.Time
}

// End closes an open rollout, given the last view before it was cut short.
// That view may show it complete, while a live read was still on its way.
func End(r Rollout, last Observation, ending Ending, now time.Time) Decision {
	d := Decision{Rollout: r, now: now}
	if reporter := reporterOf(&r, last); reporter != nil {
		last.ending = &ending
		c, rep := d.readReport(last, reporter)
		switch {
		case last.DelegateError != "" || rep.unsure || (rep.State.Final() && rep.confirm && !rep.confirmsOnlyCause):
			d.enter(v1.StateUnknown, v1.ReasonUnobserved, "it may have ended just before "+ending.clause()+"; that can no longer be checked", c.counts)
		case rep.State.Final():
			d.endAsReported(c, rep)
		default:
			d.cutShort(ending, c.counts)
		}
		d.dropCountsUnless(rep.counted)
		return d
	}
	c := summarizePods(&r, last, now)
	reported := c.reported && r.refuted != c.Workload.ResourceVersion && !c.crashing()
	plausible := reported || (c.complete && !rulesOf(c.Workload).statusProvesSuccess())
	switch {
	// Cached pods alone prove nothing: they may have become ready after the write that ended the rollout.
	case reported && (c.complete || r.believesStatus(c.Workload)):
		d.succeed(c)
	case plausible || (r.Doubtful && r.joinedLate):
		d.enter(v1.StateUnknown, v1.ReasonUnobserved, "it may have completed just before "+ending.clause()+"; that can no longer be checked", c.counts)
	default:
		d.cutShort(ending, c.counts)
	}
	return d
}

func (d *Decision) cutShort(ending Ending, counts v1.PodCounts) {
	event := ending.event(d.now)
	if d.Rollout.Step != "" {
		event.Message += "; it was" + d.Rollout.atStep()
	}
	d.enter(event.State, event.Reason, event.Message, counts)
	d.Events[len(d.Events)-1].ID = ending.Successor
}

// Scope is the pods that a rollout failed to bring.
type Scope struct {
	Replicas  int32 `json:"replicas,omitempty"`
	Partition int32 `json:"partition,omitempty"`
	// FirstOrdinal is nil if any first ordinal counts as recovery.
	FirstOrdinal *int32 `json:"firstOrdinal,omitempty"`
}

// missed returns what a failed rollout must reach to recover.
// Only a Scale rollout must reach its number of pods, since any other rollout was about the template.
func missed(cause v1.Cause, shape workload.Shape) Scope {
	if cause != v1.CauseScale {
		return Scope{Partition: shape.Partition}
	}
	return Scope{Replicas: shape.Replicas, Partition: shape.Partition, FirstOrdinal: &shape.FirstOrdinal}
}

// ReachedBy reports whether completing a spec counts as recovery from the failure. A spec that asks for fewer pods does not.
func (s Scope) ReachedBy(shape workload.Shape) bool {
	return shape.Replicas >= s.Replicas && shape.Partition <= s.Partition && (s.FirstOrdinal == nil || *s.FirstOrdinal == shape.FirstOrdinal)
}

// judgeFailed checks whether a failed rollout has recovered. Scaling to zero does not count.
func (d *Decision) judgeFailed(c *podSummary) {
	d.wakeAt(c.changes)
	if c.counts.Wanted > 0 && d.Rollout.Missed.ReachedBy(c.Workload.Spec.Shape) && d.proves(c) {
		counts := d.complete(c)
		d.emit(v1.Event{Type: v1.EventRecovered, Message: completeMessage(counts), Pods: &counts})
	}
}

// judgeCompleted notes the first pod that goes wrong after completion.
func (d *Decision) judgeCompleted(c *podSummary) {
	for _, p := range c.fresh {
		if problem := p.wrongSince(d.Rollout.Completed); problem != nil && !d.Rollout.Degraded {
			d.Rollout.Degraded = true
			d.emit(v1.Event{Type: v1.EventDegraded, Message: problem.Message, Problem: problem})
		}
	}
}

// wrongSince returns a crash or a loss of readiness after completed, or nil.
// It uses the pod's own timestamps, since a cached pod may still show a crash that has healed.
func (p *Pod) wrongSince(completed time.Time) *v1.Problem {
	// A pod's timestamps are whole seconds.
	second := completed.Truncate(time.Second)
	switch crash := p.lastCrash; {
	case crash != nil && (crash.Since.After(completed) || (!p.ready && crash.Since.Time.Equal(second))):
		return crash
	case !p.ready && p.created.Before(completed) && !p.settingUp && p.unreadySince.After(completed):
		problem := p.problem(v1.ProblemProbe, "NotReady", "", "pod "+p.name+" stopped being ready")
		problem.Since = metav1.NewMicroTime(p.unreadySince)
		return &problem
	}
	return nil
}
