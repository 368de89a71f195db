package verdict

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// noteShown records the problems of a cached view. A blocking problem that has disappeared stays open until a live read
// agrees, since its pods may have been removed by a write that the watch has yet to deliver.
func (d *Decision) noteShown(c *podSummary) {
	r := &d.Rollout
	r.unshown = slices.DeleteFunc(slices.Clone(r.Problems), func(p v1.Problem) bool { return c.shows(p) || MerelyWaiting(p) })
	if len(r.unshown) > 0 {
		d.ask(c)
		d.wakeAt(d.now.Add(time.Second))
	}
	d.noteProblems(slices.Concat(c.problems, r.unshown))
}

// noteHealed clears the problems that neither the cached view nor a live read shows.
func (d *Decision) noteHealed(live *podSummary) {
	d.noteProblems(slices.DeleteFunc(slices.Clone(d.Rollout.Problems), func(p v1.Problem) bool {
		return slices.ContainsFunc(d.Rollout.unshown, p.Same) && !live.shows(p)
	}))
}

// noteProblems records which problems have appeared, changed and cleared.
func (d *Decision) noteProblems(found []v1.Problem) {
	var open []v1.Problem
	for _, known := range d.Rollout.Problems {
		switch i := slices.IndexFunc(found, known.Same); {
		case i < 0:
			d.emit(v1.Event{Type: v1.EventProblemCleared, Problem: &known})
		case outdated(known, found[i]):
			problem := found[i]
			// A crash loop is one problem, though its container runs now and then.
			if problem.Since = known.Since; known.Waiting && !problem.Waiting && problem.Type != v1.ProblemCrash {
				problem.Since = metav1.NewMicroTime(d.now)
			}
			open = append(open, problem)
			d.emit(v1.Event{Type: v1.EventProblemAppeared, Problem: &problem})
		default:
			open = append(open, known)
		}
	}
	for _, problem := range found {
		if !slices.ContainsFunc(open, problem.Same) {
			problem.Since = metav1.NewMicroTime(d.now)
			open = append(open, problem)
			d.emit(v1.Event{Type: v1.EventProblemAppeared, Problem: &problem})
		}
	}
	d.Rollout.Problems = open
}

// outdated reports whether what is on record of a problem no longer describes it.
func outdated(known, now v1.Problem) bool {
	switch {
	case known.Waiting != now.Waiting:
		return true
	case known.Type == v1.ProblemImagePull:
		// Its message alternates between the error and the back-off.
		return known.Pod != now.Pod
	case known.Type == v1.ProblemPodFailed, known.Type == v1.ProblemPodCreation:
		// Each attempt has another pod's name in it, and there can be many in a second.
		return known.Reason != now.Reason
	}
	return known.Pod != now.Pod || known.Message != now.Message
}

// Routine reports whether an event is of a kind that can recur for as long as a rollout lasts.
func Routine(e v1.Event) bool {
	switch e.Type {
	case v1.EventUnhealthy, v1.EventHealthy:
		return true
	case v1.EventProblemAppeared:
		return e.Problem.Waiting || !e.Problem.Since.Equal(&e.Time)
	case v1.EventProblemCleared:
		return e.Problem.Waiting
	}
	return false
}
