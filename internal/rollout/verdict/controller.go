package verdict

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// actedOn reports whether the controller has shown any sign of the rollout's write.
// A controller whose sync fails may not update observedGeneration, so new pods and warnings count too.
func (c *podSummary) actedOn() bool {
	w := c.Workload
	created := func(p *Pod) bool { return c.isNew(p) && !p.created.Before(c.started()) }
	refused := func(warning *Warning) bool {
		return slices.Contains([]string{warningFailedCreate, warningFailedDelete, replicaSetCreateError}, warning.Reason) && warning.Time.After(c.rollout.Started)
	}
	return c.rollout.ActedOn || w.Observed() || w.Status.ReplicaSetError != "" ||
		slices.ContainsFunc(c.Pods, created) || c.latestWarning(w.UID, refused) != nil
}

// controlPlaneWait returns what the controller or the scheduler has yet to do, or nil if the rollout waits for anything else.
// If the status agrees with the pods, the controller is working and has chosen to do no more, so that is not a wait.
func (c *podSummary) controlPlaneWait() *v1.Problem {
	w := c.Workload
	if !c.actedOn() {
		return &v1.Problem{Type: v1.ProblemController, Reason: "NotObserved", Message: fmt.Sprintf("the %s controller has not acted on the change", w.Kind)}
	}
	if (c.hold != nil && w.Observed()) || len(c.terminatingInTheWay()) > 0 || c.blocked() {
		return nil
	}
	var unscheduled *v1.Problem
	for _, p := range c.fresh {
		switch {
		case c.available(p):
		case p.next != nil && p.next.Type == v1.ProblemController:
			unscheduled = cmp.Or(unscheduled, p.next)
		default:
			return nil
		}
	}
	if unscheduled == nil && (!w.Observed() || rulesOf(w).statusLags(c)) {
		return &v1.Problem{Type: v1.ProblemController, Reason: "ControllerBehind", Message: fmt.Sprintf("the %s controller has yet to take its next step", w.Kind)}
	}
	return unscheduled
}

// availablePods counts the available pods of every template, old and new.
func (c *podSummary) availablePods() (n int32) {
	for _, p := range c.Pods {
		if !p.terminating() && c.available(p) {
			n++
		}
	}
	return n
}
