// Package verdict decides how a rollout stands. It is pure: what was observed
// and the time go in, the next state comes out. It has no clock and does no I/O.
//
// Watches of different resources lag by different amounts, so a cached view can
// mix moments that never coexisted. Where that could change a final state, a
// [Decision] asks for the view to be confirmed by a live read.
package verdict

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Rollout is what the rules remember between judgements. It is stored as JSON.
type Rollout struct {
	State   v1.State  `json:"state"`
	Reason  string    `json:"reason"`
	Cause   v1.Cause  `json:"cause"`
	Started time.Time `json:"started"`
	// Written is when its write was made, if that is known and a rule needs it.
	Written time.Time `json:"written,omitzero"`
	// ZeroOK is true while having no pods would count as success.
	ZeroOK bool `json:"zeroOK,omitempty"`
	// Untried is true if the write found the workload scaled to zero by someone else, such as an autoscaler.
	// It is cleared once pods are wanted.
	Untried bool `json:"untried,omitempty"`
	// Returned is true if the workload has had this template before.
	Returned bool `json:"returned,omitempty"`
	// Generation is that of the write that began it. It only lets a verdict come sooner, and is not saved.
	Generation int64 `json:"-"`
	// OwnStatus is true once the status of a StatefulSet or a DaemonSet has agreed with its pods, in this rollout or an earlier one.
	// Its controller has then moved on from any former workload of that name, and cannot write that one's status any more.
	// It is cleared by whatever can make the status count other pods than the wanted ones.
	OwnStatus bool `json:"ownStatus,omitempty"`
	// ActedOn is true once the controller has shown any sign of the rollout's write.
	ActedOn bool `json:"actedOn,omitempty"`
	// Doubtful is true if the rollout may have been complete while it was not being watched.
	Doubtful bool `json:"doubtful,omitempty"`
	// AfterFailure is true for a Scale rollout that follows a failure of the same template.
	AfterFailure bool `json:"afterFailure,omitempty"`
	// Missed is what a Failed rollout has to reach to recover.
	Missed Scope `json:"missed,omitzero"`

	// Delegate is the Flagger Canary or the Argo Rollout that runs this workload's canaries, if there is one.
	Delegate v1.Owner     `json:"delegate,omitzero"`
	Canary   canaryMemory `json:"canary,omitzero"`
	// Step is the last step that a controller reported.
	Step string `json:"step,omitempty"`
	// PodStarted is true once a pod of a Job has run.
	PodStarted bool `json:"podStarted,omitempty"`
	// Run is the Job that decides a CronJob's rollout. Cancelled is when the last scheduled Job was created that was deleted before it ended.
	Run       types.UID `json:"run,omitempty"`
	Cancelled time.Time `json:"cancelled,omitzero"`
	// SameImages is true if a custom kind's write changed no image.
	SameImages bool `json:"sameImages,omitempty"`
	// StaleStatus identifies a status that is left from before the write, and StaleSpec is the digest of that write's spec.
	StaleStatus string `json:"staleStatus,omitempty"`
	StaleSpec   string `json:"staleSpec,omitempty"`
	// FormerHash is the pod hash that an Argo Rollout's status had before it named the write's generation, and NamedAt when it did.
	FormerHash string    `json:"formerHash,omitempty"`
	NamedAt    time.Time `json:"namedAt,omitzero"`

	Clock    clock        `json:"clock"`
	Marks    *bestCounts  `json:"marks,omitempty"`
	Pods     v1.PodCounts `json:"pods"`
	PodsAt   time.Time    `json:"podsAt,omitzero"`
	Problems []v1.Problem `json:"problems,omitempty"`

	// Completed is when the rollout succeeded or recovered.
	Completed  time.Time `json:"completed,omitzero"`
	Degraded   bool      `json:"degraded,omitempty"`
	Duplicated bool      `json:"duplicated,omitempty"`
	// Unhealthy is as in a record's status.
	Unhealthy *v1.Problem `json:"unhealthy,omitempty"`

	awaitedSince time.Time    // when it began to wait for the control plane
	unwatched    bool         // true from an outage of the watches until a live read has been judged
	seenUntil    time.Time    // PodsAt as it was before that outage
	joinedLate   bool         // true if a client with no server did not see it begin
	backdateTo   time.Time    // from JoinLate until a live read has been judged
	asked        confirmation // the last view that was sent to be confirmed
	refuted      string       // a resource version whose status a live read showed to be too optimistic
	candidate    types.UID    // the Job that becomes Run once a live read agrees
	unshown      []v1.Problem // the open problems that the cached view has stopped showing
}

// Decision is the outcome of one judgement.
type Decision struct {
	Rollout Rollout
	// Events are to be recorded, in order.
	Events []v1.Event
	// Confirm asks for another judgement, of a view that is read live.
	Confirm bool
	// Wake, unless zero, asks for another judgement then, even if nothing changes.
	Wake time.Time
	// Completed is true if this very judgement found success or recovery.
	Completed bool
	// Leaving are the old pods that had yet to terminate at completion.
	Leaving []types.UID

	now time.Time
}

// Begin opens a rollout. zeroOK says that its write asked for no pods, or that there were none before.
func Begin(cause v1.Cause, zeroOK bool, now time.Time) Rollout {
	return Rollout{
		State:   v1.StateProgressing,
		Reason:  v1.ReasonStarted,
		Cause:   cause,
		Started: now,
		ZeroOK:  zeroOK,
		Clock:   clock{IdleSince: now},
	}
}

// Follow takes over what outlasts the workload's rollout before this one.
func (r *Rollout) Follow(previous Rollout) {
	r.Delegate, r.Canary, r.OwnStatus = previous.Delegate, previous.Canary, previous.OwnStatus
	r.Canary.Before, r.Canary.Analysed = r.Canary.Seen, false
	if r.Cause == v1.CauseAdopted {
		r.Canary.Before = canaryState{}
	}
}

// Delegated reports whether another controller runs the workload's canaries, and so also scales it.
func (r *Rollout) Delegated() bool { return r.Delegate != v1.Owner{} }

// RestartClock restarts the progress deadline at from.
// It is for periods in which the rollout may have been held unobserved, or could not progress.
// A clock that is stopped stays so, since a held rollout may not be judged again until it is resumed.
func (r *Rollout) RestartClock(from time.Time) {
	if !from.After(r.Clock.IdleSince) {
		return
	}
	if r.Clock.IdleSince = from; !r.Clock.StoppedAt.IsZero() && r.Clock.StoppedAt.Before(from) {
		r.Clock.StoppedAt = from
	}
}

// Resume tells the next judgements that the rollout was not watched for a while.
func (r *Rollout) Resume() {
	if !r.unwatched {
		r.unwatched, r.seenUntil = true, r.PodsAt
	}
}

// AllowForJump keeps a jump of the clock from counting as time without progress.
// A backward jump may be the correction of an earlier error, so it never brings the deadline closer.
func (r *Rollout) AllowForJump(jump time.Duration, now time.Time) {
	for _, moment := range []*time.Time{&r.Clock.IdleSince, &r.Clock.StoppedAt, &r.PodsAt} {
		if moment.IsZero() {
			continue
		}
		if *moment = moment.Add(max(jump, 0)); moment.After(now) {
			*moment = now
		}
	}
}

// Retarget forgets the progress so far. It is for a write that changes which pods are wanted, such as a new partition.
func (r *Rollout) Retarget(now time.Time) {
	r.Marks = nil
	r.Clock.restart(now)
}

// Unrecovered reports whether the rollout failed and has not completed since.
func (r *Rollout) Unrecovered() bool {
	return r.State == v1.StateFailed && r.Completed.IsZero()
}

// trusted reports whether cached counts can prove success without a live read.
// After a rollback or a scale they cannot, since stale counts from the last time that this template ran could match.
func (r *Rollout) trusted() bool {
	return !r.Returned && r.Cause != v1.CauseRollback && r.Cause != v1.CauseScale
}

// Judge moves a rollout on by one observation.
func Judge(r Rollout, o Observation, now time.Time) Decision {
	if o.DelegateError == "" {
		r.Delegate = o.delegate()
	}
	if r.Delegated() && r.Cause != v1.CauseScale {
		r.ZeroOK, r.Untried = false, true // its own zero replicas say nothing of what runs
	}
	d := Decision{Rollout: r, now: now}
	if reporter := reporterOf(&r, o); reporter != nil {
		d.judgeReport(d.readReport(o, reporter))
		return d
	}
	c := summarizePods(&r, o, now)
	d.noteDuplicate(c)
	if c.Workload.Observed() && c.counts.Wanted > 0 {
		d.Rollout.ZeroOK, d.Rollout.Untried = false, false
	}
	d.Rollout.OwnStatus = c.ownsStatus()
	if !r.Completed.IsZero() || r.Cause == v1.CauseScale {
		d.noteHealth(c)
	}
	switch {
	case !r.State.Final():
		d.judgeOpen(c)
	case r.Unrecovered():
		d.judgeFailed(c)
	case !r.Completed.IsZero():
		d.judgeCompleted(c)
	}
	return d
}

func (d *Decision) emit(event v1.Event) {
	event.Time = metav1.NewMicroTime(d.now)
	d.Events = append(d.Events, event)
}

func (d *Decision) enter(state v1.State, reason, message string, pods v1.PodCounts) {
	r := &d.Rollout
	r.State, r.Reason, r.Pods, r.PodsAt = state, reason, pods, d.now
	d.emit(v1.Event{Type: v1.EventStateChanged, State: state, Reason: reason, Message: message, Pods: &pods})
}

func (d *Decision) wakeAt(t time.Time) {
	d.Wake = soonest(d.now, d.Wake, t)
}

// soonest returns the earlier of two times that is still ahead, or zero.
func soonest(now, a, b time.Time) time.Time {
	if b.After(now) && (a.IsZero() || b.Before(a)) {
		return b
	}
	return a
}
