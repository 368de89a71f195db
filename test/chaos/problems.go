package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// noticeWithin is how long a recorder that no fault holds up may take to record a problem, or that one has cleared.
const noticeWithin = 4 * time.Second

// expectationsTimeout is how long a controller does nothing for a workload while it expects an event of a pod.
const expectationsTimeout = 5 * time.Minute

// checkProblems requires each problem to be real and the rollout's own, and none to be left out or cleared while it lasts.
// A pull error stands for all problems in the last two: it is the only one that the writers cause on purpose.
func (a *audit) checkProblems(r *v1.RolloutRecord) {
	s := a.spanOf(r)
	wrong := func(p promise, format string, args ...any) {
		a.violate(p, r.Spec.Generation, "%s (%s, %s) %s", r.Name, r.Spec.Cause, r.Status.State, fmt.Sprintf(format, args...))
	}
	for _, e := range r.Status.Timeline {
		switch {
		case e.Type == v1.EventProblemAppeared:
			a.report.count("problems: %s", e.Problem.Type)
			if !a.isReal(*e.Problem, s) {
				wrong(realProblem, "has a problem that none of its pods had: %+v", *e.Problem)
			}
		case e.Type == v1.EventProblemCleared && isPullError(*e.Problem) && a.sawPullErrorThroughout(s, e.Time.Add(-noticeWithin), e.Time.Add(slack)):
			wrong(noMissedProblem, "had its pull error cleared at %s, while that lasted", e.Time.Format(time.StampMilli))
		}
	}

	ended := time.Now()
	if r.Status.State.Final() {
		ended = r.Status.FinishedAt.Time
	}
	switch {
	case r.Status.State == v1.StateFailed && len(r.Status.Problems) == 0:
		wrong(hasACause, "has no problem")
	case r.Status.State == v1.StateSucceeded && len(r.Status.Problems) > 0:
		wrong(realProblem, "still has the problem %+v", r.Status.Problems[0])
	case r.Status.Reason == v1.ReasonHistoryLost:
		// Its problems were lost with the rest.
	case a.sawPullErrorThroughout(s, ended.Add(-noticeWithin), ended) && r.Spec.StartedAt.Add(noticeWithin).Before(ended):
		a.report.count("rollouts that ended or are held with a pull error")
		if !slices.ContainsFunc(r.Status.Problems, isPullError) {
			wrong(noMissedProblem, "lacks the pull error that its pods showed at %s", ended.Format(time.StampMilli))
		}
	}
}

func isPullError(p v1.Problem) bool { return p.Type == v1.ProblemImagePull }

// isReal compares a problem with what the pod that it names has shown. The writers cause no other type than these.
func (a *audit) isReal(p v1.Problem, s span) bool {
	switch {
	case p.Reason == "NoReasonGiven":
		// A controller misses events while the API server is down.
		return len(a.struck.during(s.from.Add(-expectationsTimeout), s.to, apiServer)) > 0 || a.gotNoPodAfterNamesake(s)
	case p.Type == v1.ProblemPodCreation:
		return a.creationFailed
	case p.Reason == "FailedDelete":
		return a.deletionFailed
	case p.Waiting && p.Pod == "":
		return true // a busy machine has the controllers lag, and warn of conflicts, at any time
	case p.Reason == v1.ReasonScaledToZero:
		return slices.ContainsFunc(s.samples, func(at sample) bool { return a.versions[at.generation-1].wanted == 0 })
	}
	image := a.versions[s.samples[0].generation-1].image
	// A StatefulSet's pod is old also if it is one too many, whatever it runs.
	surplus := func(pod *podHistory) bool {
		return slices.ContainsFunc(s.samples, func(at sample) bool { return pod.name >= fmt.Sprint(a.name, "-", a.versions[at.generation-1].wanted) })
	}
	return a.hadPod(func(pod *podHistory) bool {
		own := pod.image == image
		// No pod here outlasts its grace period, unless a clock or a view that is out of date makes it seem so.
		if strings.HasSuffix(p.Reason, "Terminating") {
			return pod.name == p.Pod && pod.terminated && (p.Waiting || len(a.struck.during(s.from, time.Now(), blind...)) > 0)
		}
		return pod.name == p.Pod && map[v1.ProblemType]bool{
			v1.ProblemImagePull:     own && pod.couldNotPull,
			v1.ProblemUnschedulable: own && pod.unschedulable,
			v1.ProblemProbe:         own && pod.ranUnready,
			v1.ProblemStarting:      own,
			v1.ProblemController:    own,
			v1.ProblemOldPod:        (!own || (a.kind == "StatefulSet" && surplus(pod))) && pod.created.Before(s.to.Add(slack)),
		}[p.Type]
	})
}

// gotNoPodAfterNamesake reports whether a workload replaced one of the same name, and got no pod until the end of a span.
// A controller keeps its expectations by name. If it was still syncing the deleted workload, it waits for that one's pods before it acts on the new one.
func (a *audit) gotNoPodAfterNamesake(s span) bool {
	if a.hadPod(func(pod *podHistory) bool { return pod.created.Before(s.to) }) {
		return false
	}
	for _, other := range a.account.lives {
		if other != a.life && other.String() == a.String() && other.deleted.After(s.from.Add(-expectationsTimeout)) && !other.deleted.After(s.from) {
			return true
		}
	}
	return false
}

// sawPullErrorThroughout reports whether some new pod could not pull its image for all of a period, with no fault to keep that from the recorder.
func (a *audit) sawPullErrorThroughout(s span, from, to time.Time) bool {
	if from.Before(s.from) || to.After(s.to.Add(slack)) || len(a.struck.during(from.Add(-slack), to.Add(slack), blind...)) > 0 {
		return false
	}
	throughout := false
	for _, at := range s.samples {
		if !at.at.After(from) {
			throughout = at.pullErrors > 0
		} else if at.at.Before(to) {
			throughout = throughout && at.pullErrors > 0
		}
	}
	return throughout
}
