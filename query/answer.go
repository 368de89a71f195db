package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
)

// answer is the working state behind a [Result]: a record, how the caller asked for it, and what else the client has found out.
type answer struct {
	record *v1.RolloutRecord
	client *Client
	// byID is true if the caller named the rollout by its ID. Otherwise the caller asked about a workload, so a recovery counts as success.
	byID bool
	// own is true if the caller's write started the rollout. wrote is true if that write changed the spec at all.
	own, wrote bool
	// aside is true if the rollout is only reported, and a later rollout decides the exit code.
	aside bool
	// named is true if the caller asked about the rollout or its workload by name. unawaited is true for a Job that counts only if it has ended.
	named, unawaited bool
	// recoverBy, unless zero, is the time until which the client waits for a Failed rollout to recover.
	recoverBy time.Time
	// override is set if the client's result differs from the record's state.
	override *override
	// replacedBy is the rollout that replaced this one before it had settled.
	replacedBy string
	// takenBack is true if the command that made the rollout also took it back.
	takenBack bool
	// restarted has the template digests of the caller's change and of earlier restarts, if this rollout only restarted that change.
	restarted []string
	// reload is set if the rollout is a restart for the caller's change of a ConfigMap or a Secret.
	reload *Reload
	// scale is the caller's write to /scale. It started no rollout, so the client waits for it separately.
	scale *scaleRequest
	// found are problems that the client found itself. They are reported instead of the record's problems.
	found []v1.Problem
	// receivedAt maps an event's time, in Unix microseconds, to when the client received the event, if the two are over a minute apart.
	receivedAt map[int64]time.Time
	// latestAt, unless zero, is when a lookup began that showed the rollout to be its workload's latest.
	latestAt time.Time
	// followedUntil is when the client stopped following the rollout, by the local clock. It is zero if it has not waited.
	followedUntil time.Time
	// remarks are appended to [Result.Remarks].
	remarks []string
}

type override struct {
	code            ExitCode
	heading, reason string
}

// receive stores a later version of the record, and notes when events arrived whose time is far from now.
// That happens after a clock jump or an outage. A timer that starts at such an event, as for Settle, starts on arrival instead.
func (a *answer) receive(r *v1.RolloutRecord) {
	now := a.client.clock.Now()
	for _, event := range r.Status.Timeline {
		if event.Sequence > timeline.Sequence(a.record) && now.Sub(event.Time.Time).Abs() > time.Minute {
			if a.receivedAt == nil {
				a.receivedAt = map[int64]time.Time{}
			}
			a.receivedAt[event.Time.UnixMicro()] = now
		}
	}
	a.record = r
}

// localTime returns the time at which a timer for an event starts: see receivedAt.
func (a *answer) localTime(moment time.Time) time.Time {
	return cmp.Or(a.receivedAt[moment.UnixMicro()], moment)
}

// completed reports whether the answer counts as the pods having rolled out.
func (a *answer) completed() bool {
	status := a.record.Status
	return status.State == v1.StateSucceeded || (status.RecoveredAt != nil && !a.byID)
}

// problems returns the problems to report in the result.
func (a *answer) problems() []v1.Problem {
	switch status := a.record.Status; {
	case a.found != nil:
		return a.found
	case a.completed() && status.Unhealthy != nil:
		return []v1.Problem{*status.Unhealthy}
	case a.completed() && status.DegradedAt != nil:
		return []v1.Problem{*timeline.Degradation(a.record)}
	default:
		return status.Problems
	}
}

func (a *answer) code() ExitCode {
	code, known := stateCodes[a.record.Status.State]
	switch {
	case a.aside:
		return ExitSucceeded
	case a.override != nil:
		return a.override.code
	case a.completed():
		return ExitSucceeded
	case !known:
		return ExitUnknown
	}
	return code
}

// answers holds each rollout once.
type answers []*answer

// add appends an answer. If its rollout is already listed, the two answers are merged, and the stricter conditions apply.
func (all *answers) add(a *answer) {
	i := slices.IndexFunc(*all, func(known *answer) bool { return known.record.Name == a.record.Name && a.record.Name != "" })
	if i < 0 {
		*all = append(*all, a)
		return
	}
	known := (*all)[i]
	known.record, known.remarks = a.record, append(known.remarks, a.remarks...)
	known.byID, known.aside = known.byID || a.byID, known.aside && a.aside
	known.named = known.named || a.named
	known.own, known.wrote = known.own || a.own, known.wrote || a.wrote
	known.override, known.takenBack = cmp.Or(known.override, a.override), known.takenBack || a.takenBack
	if !known.own {
		known.recoverBy = cmp.Or(a.recoverBy, known.recoverBy)
	}
}

// requireCurrent returns the recorder's status once it has recorded everything up to a moment. Otherwise there is no answer.
func (a *answer) requireCurrent(ctx context.Context, moment time.Time) (*v1.RecorderStatus, error) {
	status, err := a.client.currentAsOf(ctx, moment)
	if err != nil {
		return nil, a.client.explain(ctx, err, a.record.Namespace)
	}
	return status, a.client.source.requireCurrent(a.record)
}
