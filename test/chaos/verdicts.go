package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// span is a workload's life from a rollout's write until its template was replaced, it was deleted, or now.
type span struct {
	*life
	samples  []sample
	from, to time.Time
	// next is the generation that replaced the template, if one did.
	next int64
	// zeroCounts is true if the rollout's own write asked for no pods, as opposed to finding that /scale had.
	// rescaled is true if the count changed later: a recorder that missed the write can then no longer tell which it was.
	zeroCounts, rescaled bool
}

func (a *audit) spanOf(r *v1.RolloutRecord) span {
	g := r.Spec.Generation
	s := span{life: a.life, from: a.versions[g-1].at, to: time.Now(), zeroCounts: a.ownsZero(g)}
	if i := slices.IndexFunc(a.versions[g:], func(v version) bool { return v.newTemplate }); i >= 0 {
		s.next = g + int64(i) + 1
		s.to = a.versions[s.next-1].at
	} else if !a.deleted.IsZero() {
		s.to = a.deleted
	}
	for _, sample := range a.samples {
		if sample.generation >= g && (s.next == 0 || sample.generation < s.next) {
			s.samples = append(s.samples, sample)
		}
	}
	found := a.versions[g-1].wanted
	s.rescaled = slices.ContainsFunc(a.versions[g:], func(v version) bool { return v.wanted != found }) && len(a.struck.during(s.from.Add(-slack), s.from.Add(slack), blind...)) > 0
	// An adopted rollout has no write of its own.
	adopted := r.Spec.Cause == v1.CauseAdopted && (found == 0 || (a.inGap(g) && a.versions[min(g, int64(len(a.versions)-1))].wanted == 0))
	s.zeroCounts = s.zeroCounts || adopted || (found == 0 && s.rescaled)
	return s
}

// ownsZero reports whether a generation has no pods by a write to its spec. All writers share one field manager.
func (l *life) ownsZero(generation int64) bool {
	i := generation - 1
	for i > 0 && l.versions[i-1].wanted == 0 {
		i--
	}
	return l.versions[generation-1].wanted == 0 && l.versions[i].writer != "" && l.versions[generation-1].ownsReplicas
}

func (s span) complete(at sample) bool {
	return at.complete && (s.zeroCounts || s.versions[at.generation-1].wanted > 0)
}

// plain reports whether the pods and the status both showed it complete.
func (s span) plain(at sample) bool {
	return s.complete(at) && at.reported && (!s.rescaled || s.versions[at.generation-1].wanted > 0)
}

func (s span) completedBy(moment time.Time) bool {
	return slices.ContainsFunc(s.samples, func(at sample) bool { return s.complete(at) && at.at.Before(moment) })
}

// completedJustAfter reports whether all its pods were there, and the last became ready just after it was cut short.
// The watch of pods can deliver that before the watch of workloads delivers the write.
func (s span) completedJustAfter() bool {
	last := s.samples[len(s.samples)-1]
	v, late := s.versions[last.generation-1], int32(0)
	for _, pod := range s.podHistories {
		if pod.image == v.image && pod.ready.After(s.to) && pod.ready.Before(s.to.Add(slack)) {
			late++
		}
	}
	return late > 0 && last.ready+late >= v.wanted
}

// longestStall is the longest time, before it was plainly complete, with no new high of new pods and no new low of old ones.
func (s span) longestStall() (longest time.Duration) {
	best, since := s.samples[0], s.from
	for _, at := range s.samples {
		longest = max(longest, at.at.Sub(since))
		if s.plain(at) {
			return longest
		}
		if at.updated > best.updated || at.ready > best.ready || at.old < best.old {
			best.updated, best.ready, best.old, since = max(best.updated, at.updated), max(best.ready, at.ready), min(best.old, at.old), at.at
		}
	}
	return max(longest, s.to.Sub(since))
}

func (a *audit) checkVerdict(r *v1.RolloutRecord) {
	s, g, status := a.spanOf(r), r.Spec.Generation, r.Status
	last := s.samples[len(s.samples)-1]
	emptied := slices.ContainsFunc(s.samples, func(at sample) bool { return a.versions[at.generation-1].wanted == 0 })
	wrong := func(p promise, why string) {
		a.violate(p, g, "%s (%s) is %s, %q, but %s; its pods went %v", r.Name, r.Spec.Cause, status.State, status.Message, why, s.samples[max(0, len(s.samples)-6):])
	}
	if completed := cmp.Or(status.RecoveredAt, status.FinishedAt); status.State == v1.StateSucceeded || status.RecoveredAt != nil {
		by := completed.Add(slack)
		// A clock that was an hour back gives no time to go by.
		if by.Before(s.from.Add(-time.Minute)) {
			by = time.Now()
		}
		if !s.completedBy(by) {
			wrong(noFalseSuccess, "its pods had not been complete by then")
		}
	}
	switch status.State {
	case v1.StateFailed:
		if stall := s.longestStall(); stall < deadline-slack && (status.Reason != v1.ReasonScaledToZero || !emptied) {
			wrong(noFalseFailure, "it never stalled for more than "+stall.String())
		}
	case v1.StateSuperseded:
		// A scale is also superseded by another, and after a gap by whatever follows that.
		if r.Spec.Cause != v1.CauseScale && !a.adoptedAfter(r) && (s.next == 0 || s.plain(last)) {
			wrong(trueEnd, "it was not replaced, or complete by then")
		}
	case v1.StateDeleted:
		if a.deleted.IsZero() || s.next != 0 || s.plain(last) {
			wrong(trueEnd, "it was not deleted, or complete by then")
		}
	case v1.StateHeld:
		if v := a.versions[len(a.versions)-1]; s.next != 0 || (!v.paused && v.wanted > 0) {
			wrong(trueEnd, "nothing holds it")
		}
	case v1.StateUnknown:
		if status.Reason == v1.ReasonUnobserved {
			a.report.count("Unobserved: %s", a.whyUnobserved(r, s))
		}
		if why := a.knowable(r, s); why != "" {
			wrong(trueEnd, why)
		}
	}
}

func (a *audit) adoptedAfter(r *v1.RolloutRecord) bool {
	return slices.ContainsFunc(a.records, func(next v1.RolloutRecord) bool {
		return next.Name == r.Status.SupersededBy && next.Spec.Cause == v1.CauseAdopted
	})
}

// whyUnobserved names the evidence that was missing.
func (a *audit) whyUnobserved(r *v1.RolloutRecord, s span) string {
	switch {
	case !strings.HasPrefix(r.Status.Message, "it was not being watched"):
		return "it may have been complete, and no live read could tell"
	case s.next == 0 || a.versions[s.next-1].id == "" || a.inGap(s.next):
		return "it was deleted, or no stamp shows the next write"
	case s.to.Sub(s.from) > deadline:
		return "it was replaced after its deadline may have passed"
	case a.kind != "Deployment" && s.samples[len(s.samples)-1].reported:
		return "only the status of a StatefulSet or DaemonSet showed it complete"
	}
	return "its status proved nothing"
}

// knowable says why a rollout should not be Unknown, if it should not.
func (a *audit) knowable(r *v1.RolloutRecord, s span) string {
	g, last := r.Spec.Generation, s.samples[len(s.samples)-1]
	under := func(targets ...target) bool {
		return len(a.struck.during(s.from.Add(-slack), s.to.Add(slack), targets...)) > 0
	}
	switch {
	case r.Status.Reason == v1.ReasonHistoryLost:
		if len(a.struck.during(s.from, time.Now(), history)) == 0 {
			return "no history was lost"
		}
		return ""
	case !under(blind...):
		// It may have been replaced in the moment between completing and being confirmed.
		if !slices.ContainsFunc(s.samples, func(at sample) bool { return at.complete || at.reported }) && !s.completedJustAfter() {
			return "it was being watched"
		}
		return ""
	case a.kind != "Deployment" || r.Name != a.versions[g-1].id || !a.versions[g-1].newTemplate || s.next != g+1 || a.versions[g].id == "" || a.inGap(g+1),
		s.to.Sub(s.from) > deadline-slack, under(clocks, watches), a.versions[g-1].wanted == 0:
		return ""
	case s.plain(last) && r.Spec.Cause != v1.CauseRollback && !a.returns(g):
		return "it was plainly complete when the next stamp was made"
	case last.mixed && last.old > 0 && !slices.ContainsFunc(s.samples, func(at sample) bool { return at.old == 0 }):
		return "it plainly had old pods when the next stamp was made"
	}
	return ""
}

// returns reports whether a generation brings back an earlier image. As after a rollback, a status may then have the counts from that time.
func (a *audit) returns(generation int64) bool {
	earlier, image := a.versions[:generation-1], a.versions[generation-1].image
	return len(earlier) > 0 && earlier[len(earlier)-1].image != image && slices.ContainsFunc(earlier, func(v version) bool { return v.image == image })
}

func (s sample) String() string {
	return fmt.Sprintf("[%s g%d new=%d ready=%d old=%d reported=%t]", s.at.Format("05.000"), s.generation, s.updated, s.ready, s.old, s.reported)
}
