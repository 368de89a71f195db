package verdict

import (
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/workload"
)

// Ending is what cuts an open rollout short.
type Ending struct {
	// Successor is the rollout that replaced it. Without one, the workload was deleted.
	Successor string
	// Actor and Images are the successor's.
	Actor  *v1.Actor
	Images []string
}

// End closes an open rollout, given the last view before it was cut short.
// That view may show it complete, while a live read was still on its way.
func End(r Rollout, last Observation, ending Ending, now time.Time) Decision {
	d := Decision{Rollout: r, now: now}
	c := takeCensus(&r, last, now)
	reported := c.reported && r.refuted != c.Workload.ResourceVersion
	plausible := reported || (c.complete && c.Workload.Kind != workload.Deployment)
	switch {
	case plausible && (r.trusted() || (reported && c.complete)):
		d.succeed(c)
	case plausible:
		d.enter(v1.StateUnknown, v1.ReasonUnobserved, "it may have completed just before "+ending.clause()+"; that can no longer be checked", c.counts)
	default:
		event := ending.event(now)
		d.enter(event.State, event.Reason, event.Message, c.counts)
		d.Events[len(d.Events)-1].ID = ending.Successor
	}
	return d
}

// judgeFailed watches for recovery. Having no pods recovers nothing.
func (d *Decision) judgeFailed(c *census) {
	d.wakeAt(c.changes)
	if c.counts.Wanted > 0 && d.proves(c) {
		counts := d.complete(c)
		d.emit(v1.Event{Type: v1.EventRecovered, Message: completeMessage(counts), Pods: &counts})
	}
}

// judgeCompleted goes by when a container exited: a cached pod may still show a crash that has healed.
func (d *Decision) judgeCompleted(c *census) {
	for _, p := range c.fresh {
		if crash := p.lastCrash; crash != nil && !d.Rollout.Degraded && crash.Since.After(d.Rollout.Completed) {
			d.Rollout.Degraded = true
			d.emit(v1.Event{Type: v1.EventDegraded, Message: crash.Message, Problem: crash})
		}
	}
}
