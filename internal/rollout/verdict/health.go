package verdict

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// EarlyCrash is how soon after completion a crash shows that the template never really ran, unless its pods then stay up.
const EarlyCrash = 5 * time.Minute

// BlamesTemplate reports whether a problem is caused by the template, and not by the cluster's capacity or nodes.
func BlamesTemplate(p v1.Problem) bool {
	return slices.Contains([]v1.ProblemType{
		v1.ProblemImagePull, v1.ProblemInvalidImage, v1.ProblemCrash, v1.ProblemConfig, v1.ProblemPodSetup, v1.ProblemProbe, v1.ProblemInitContainer,
	}, p.Type)
}

// noteHealth records what keeps the pods down after their template has rolled out, so that an old success is not taken for the present.
func (d *Decision) noteHealth(c *podSummary) {
	r := &d.Rollout
	known, found := r.Unhealthy, c.unhealthy()
	d.wakeAt(c.changes)
	switch {
	case found != nil && (known == nil || outdated(*known, *found) || !known.Same(*found)):
		if found.Since = metav1.NewMicroTime(d.now); known != nil {
			found.Since = known.Since
		}
		r.Unhealthy = found
		d.emit(v1.Event{Type: v1.EventUnhealthy, Message: found.Message, Problem: found})
	// Scaling to zero does not clear a lasting problem: some pod has to be available.
	case found == nil && known != nil && (c.counts.Available > 0 || known.Waiting):
		r.Unhealthy = nil
		d.emit(v1.Event{Type: v1.EventHealthy, Message: "no pod is failing any more"})
	}
}

// unhealthy returns a crash of any pod, or another problem if no pod is available.
// The problem is marked Waiting while it may be a one-off.
// The pods' own timestamps are used, since a cached pod may still show a problem that healed before completion.
func (c *podSummary) unhealthy() *v1.Problem {
	completed := c.rollout.Completed.Truncate(time.Second)
	var waiting *v1.Problem
	for _, p := range c.fresh {
		for _, crash := range p.crashes {
			if !c.unresolved(crash) || crash.Since.Time.Before(completed) {
				continue
			}
			problem := c.withKiller(p, crash.Problem)
			if problem.Waiting = !crash.looping; crash.looping {
				return &problem
			}
			waiting = cmp.Or(waiting, &problem)
		}
	}
	for _, p := range c.fresh {
		down := p.created
		if p.wasReady {
			down = p.unreadySince
		}
		if c.counts.Available > 0 || p.ready || down.Before(completed) {
			continue
		}
		for _, problem := range c.problemsOf(p) {
			if !BlamesTemplate(problem) || problem.Type == v1.ProblemCrash {
				continue
			}
			allowed := minStableAfter
			// A pod that is starting may fail its probe, or wait for its volume, for as long as it could in the rollout.
			if (problem.Type == v1.ProblemProbe && (!p.wasReady || len(p.crashes) > 0)) || problem.Type == v1.ProblemPodSetup {
				allowed, _ = Deadline(c.Workload)
			}
			if problem.Waiting = !c.passed(down.Add(allowed)); !problem.Waiting {
				return &problem
			}
			waiting = cmp.Or(waiting, &problem)
		}
	}
	return waiting
}
