package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	// slack is how much later than the recorder the account may hear of a change.
	slack = time.Second
	// trailReach is how many later writes a stamp must outlast.
	trailReach = 6
)

// audit is one workload's account beside its records.
type audit struct {
	*round
	*life
	records []v1.RolloutRecord
	gaps    []v1.Gap
}

func (r *round) check(ctx context.Context, records []v1.RolloutRecord) error {
	status, err := r.records.Status(ctx)
	if err != nil {
		return err
	}
	r.account.mu.Lock()
	defer r.account.mu.Unlock()
	audits := map[types.UID]*audit{}
	for _, l := range r.account.lives {
		if l.namespace == r.namespace {
			audits[l.uid] = &audit{round: r, life: l, gaps: status.Recorder.Gaps}
		}
	}
	for _, record := range records {
		if a := audits[record.Spec.Workload.UID]; a != nil {
			a.records = append(a.records, record)
		} else {
			r.report.violate(onlyCommitted, "%s is of a workload that never was", record.Name)
		}
	}
	for _, a := range audits {
		a.checkWorkload()
	}
	for _, answer := range r.answers {
		audits[answer.write.UID].checkAnswer(answer)
	}
	return nil
}

func (a *audit) checkWorkload() {
	if a.scheduled() {
		if a.report.count("scheduled Jobs, which get no record"); len(a.records) > 0 {
			a.violate(oneRecord, 1, "a CronJob scheduled it, and it has the record %s", a.records[0].Name)
		}
		return
	}
	for i := range a.versions {
		a.checkWrite(int64(i + 1))
	}
	for i := range a.records {
		r := &a.records[i]
		if !a.checkSpec(r) {
			continue
		}
		if a.checkAttributions(r); isBatch(a.kind) {
			t := a.trialOf(r)
			t.count()
			t.checkVerdict()
			t.checkProblems()
		} else {
			a.report.count("records: %s, %s", r.Status.State, r.Status.Reason)
			a.checkVerdict(r)
			a.checkProblems(r)
		}
	}
}

func (a *audit) violate(p promise, generation int64, format string, args ...any) {
	details := fmt.Sprintf("%s, generation %d: %s", a.life, generation, fmt.Sprintf(format, args...))
	for g := max(1, generation-2); g <= min(generation+3, int64(len(a.versions))); g++ {
		v := a.versions[g-1]
		details += fmt.Sprintf("\n    %d at %s: %s x%d paused=%t by %q as %q under %q", g, v.at.Format(time.StampMilli), v.image, v.wanted, v.paused, v.writer, v.id, a.struck.during(v.at, v.at))
	}
	a.report.violate(p, "%s", details)
}

func (a *audit) inGap(generation int64) bool {
	return slices.ContainsFunc(a.records, func(r v1.RolloutRecord) bool {
		return slices.ContainsFunc(r.Status.Gaps, func(gap v1.GenerationRange) bool { return gap.From <= generation && generation <= gap.To })
	})
}

// blind lists the faults that can keep a write from the recorder.
var blind = []target{recorder, database, apiServer, watches, clocks, history}

// checkWrite requires a committed write to have one record, or to lie in a gap that is stated and could not be helped.
func (a *audit) checkWrite(generation int64) {
	v := a.versions[generation-1]
	if !v.newSpec {
		return
	}
	a.report.count("committed writes to a spec")
	if isBatch(a.kind) {
		a.report.count("committed writes to a spec: of %ss", a.kind)
	} else if v.newTemplate {
		a.report.count("committed pushes")
	}
	found := 0
	for _, r := range a.records {
		switch {
		case r.Spec.Generation == generation && (r.Name == v.id || (v.id == "" && r.Spec.Cause != v1.CauseAdopted)):
			found++
		case v.id != "" && slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventJoined && e.ID == v.id }):
			found++
		}
	}
	covered := slices.ContainsFunc(a.records, func(r v1.RolloutRecord) bool {
		return r.Spec.Generation <= generation && generation <= r.Status.ObservedGeneration && slices.Equal(r.Spec.Images, []string{v.image})
	})
	later := len(slices.DeleteFunc(slices.Clone(a.versions[generation:]), func(v version) bool { return v.id == "" }))
	stated := func(reason string) bool {
		return slices.ContainsFunc(a.gaps, func(gap v1.Gap) bool {
			return gap.Reason == reason && gap.To.After(v.at.Add(-slack)) && (gap.From == nil || gap.From.Before(&metav1.Time{Time: v.at}))
		})
	}
	switch {
	case found == 1, found == 0 && v.id == "" && covered && !a.inGap(generation):
	case found > 1:
		a.violate(oneRecord, generation, "it has %d records", found)
	case len(a.struck.during(v.at, time.Now(), history)) > 0 && stated(v1.ReasonHistoryLost):
		a.report.count("writes in a stated gap: history lost")
	case len(a.struck.during(v.at.Add(-slack), v.at.Add(slack), blind...)) == 0:
		a.violate(oneRecord, generation, "it has no record, and no fault explains that")
	case !a.inGap(generation) && (len(a.records) > 0 || !stated(v1.ReasonUnobserved)):
		a.violate(oneRecord, generation, "it has no record, and no gap is stated")
	case v.id == "":
		a.report.count("writes in a stated gap: unstamped")
	case later >= trailReach:
		a.report.count("writes in a stated gap: deleted or beyond the trail")
	case !a.deleted.IsZero() && len(a.struck.during(a.deleted.Add(-slack), a.deleted.Add(slack), blind...)) > 0:
		a.report.count("writes in a stated gap: deleted or beyond the trail")
	default:
		a.violate(oneRecord, generation, "it lies in a gap, though only %d stamps followed it", later)
	}
}

// checkSpec requires a record to be of a committed write, and to name that write's actor or, only if it was unstamped, none.
func (a *audit) checkSpec(r *v1.RolloutRecord) (committed bool) {
	g := r.Spec.Generation
	if g < 1 || g > int64(len(a.versions)) {
		a.violate(onlyCommitted, g, "%s is of a generation that never was", r.Name)
		return false
	}
	switch v := a.versions[g-1]; {
	case !slices.Equal(r.Spec.Images, []string{v.image}):
		a.violate(onlyCommitted, g, "%s has the images %q", r.Name, r.Spec.Images)
	case r.Spec.Actor != nil && r.Name != v.id && !a.scaledBy(r):
		a.violate(onlyCommitted, g, "%s is not the ID that was committed", r.Name)
	case !v.newTemplate && r.Spec.Cause != v1.CauseAdopted && r.Spec.Cause != v1.CauseScale && !a.inGap(g-1):
		a.violate(onlyCommitted, g, "%s has the cause %s, and the template did not change", r.Name, r.Spec.Cause)
	case r.Name == v.id && (r.Spec.Actor == nil || r.Spec.Actor.Username != v.writer):
		a.violate(rightActor, g, "%s has the actor %v", r.Name, r.Spec.Actor)
	}
	return true
}

// scaledBy reports whether a rollout's actor did write its count to /scale, which leaves no stamp.
func (a *audit) scaledBy(r *v1.RolloutRecord) bool {
	v := a.versions[r.Spec.Generation-1]
	return r.Spec.Cause == v1.CauseScale && v.id == "" && slices.Contains(a.attempts, attempt{name: a.name, user: r.Spec.Actor.Username, replicas: v.wanted})
}

func (a *audit) checkAttributions(r *v1.RolloutRecord) {
	for _, e := range r.Status.Timeline {
		switch {
		case e.Actor == nil:
		case e.Type == v1.EventAttributed:
			a.report.count("deletes and scales with an actor")
			if !slices.Contains(a.attempts, attempt{name: a.name, user: e.Actor.Username, replicas: ptr.Deref(e.Replicas, -1)}) && !a.collectedBy(e.Actor.Username) {
				a.violate(rightActor, r.Spec.Generation, "%s says that %s", r.Name, e.Message)
			}
		case !slices.ContainsFunc(a.versions, func(v version) bool { return v.id == e.ID && v.writer == e.Actor.Username }):
			a.violate(rightActor, e.Generation, "%s was joined by %s as %s", r.Name, e.Actor.Username, e.ID)
		}
	}
}

var exitCodes = map[v1.State]int{v1.StateSucceeded: 0, v1.StateFailed: 10, v1.StateSuperseded: 11, v1.StateDeleted: 12, v1.StateHeld: 13, v1.StateUnknown: 15}

// checkAnswer requires a waiter to end with the code of its own write's record, and for that to have been true by then.
func (a *audit) checkAnswer(answer answer) {
	g, r := answer.write.Generation, answer.record
	a.report.count("waiters: exit %d", answer.code)
	if isBatch(a.kind) {
		a.report.count("waiters for %ss", a.kind)
	}
	// The reply to a write that changed nothing is just what an undo prints, if that came before the CLI could look.
	if answer.code == 1 && strings.Contains(answer.said, "from just before a rollback") && int(g) < len(a.versions) &&
		a.versions[g].at.Before(answer.began.Add(slack)) && slices.ContainsFunc(a.versions[:g], func(v version) bool { return v.image == a.versions[g].image }) {
		a.report.count("waiters: an unchanged reply, rolled back at once")
		return
	}
	if r == nil {
		// The CLI gives up on a cluster that has never answered it.
		if answer.code != 1 || len(a.struck.during(answer.began, answer.began.Add(slack), apiServer)) == 0 {
			a.violate(waiterAnswers, g, "exit %d under %q: %s", answer.code, a.struck.during(answer.began, answer.ended), answer.said)
		}
		return
	}
	want, ended := exitCodes[r.Status.State]
	if r.Status.RecoveredAt != nil && !answer.byID {
		want = 0
	}
	// A template that passed with no pods may have been given some since, which cannot pull it.
	if r.Status.Reason == v1.ReasonNoPods && !answer.byID && answer.code == 10 && slices.ContainsFunc(a.spanOf(r).samples, func(at sample) bool { return at.pullErrors > 0 }) {
		want = 10
	}
	if !ended || answer.code != want {
		a.violate(waiterAnswers, g, "exit %d for a rollout that is %s: %s", answer.code, r.Status.State, answer.said)
	}
	if r.Status.State == v1.StateUnknown && r.Spec.Images == nil {
		return
	}
	// An unstamped write's reply carries an earlier write's ID.
	if !answer.byID && (r.Spec.Workload.UID != a.uid || r.Spec.Generation > g || !slices.Equal(r.Spec.Images, []string{a.versions[g-1].image})) {
		a.violate(waiterAnswers, g, "it was told of another write: %s", answer.said)
		return
	}
	switch by := answer.ended.Add(slack); {
	case want != 0:
	case isBatch(a.kind) && !completedBy(a.trialOf(r).sameTemplate(), by):
		a.violate(noFalseSuccess, g, "a waiter passed before a Job had completed: %s", answer.said)
	case !isBatch(a.kind) && !a.spanOf(r).completedBy(by):
		a.violate(noFalseSuccess, g, "a waiter passed before the pods were complete: %s", answer.said)
	}
}
