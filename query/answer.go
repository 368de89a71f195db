package query

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
)

// answer is a [Result] in the making: a record, how it was asked for, and what the client has found out besides.
type answer struct {
	record *v1.RolloutRecord
	client *Client
	// byID is true if the question was about one attempt. Otherwise it was about a workload, which can recover.
	byID bool
	// own is true if the caller's own write started the rollout, and wrote if it changed the spec at all.
	own, wrote bool
	// aside is true if the rollout is shown, and a later one decides in its place.
	aside bool
	// recoverBy, unless zero, is how long a Failed rollout is waited for to recover.
	recoverBy time.Time
	// override is set where the client decides otherwise than the record says.
	override *override
	// replacedBy is the rollout that replaced this one before it had settled.
	replacedBy string
	// takenBack is true if the command that made the rollout also took it back.
	takenBack bool
	// restarted are the templates of the caller's change that this rollout, or those before it, only restarted.
	restarted []string
	// scale is the caller's write to /scale, which started no rollout and so is waited for apart.
	scale *scaleRequest
	// found are the problems that a ruling rests on, where the record does not have them.
	found []v1.Problem
	// receivedAt has, by their Unix microseconds, the record's times that were far from the client's own when they arrived.
	receivedAt map[int64]time.Time
	// remarks end its sentence.
	remarks []string
}

type override struct {
	code            ExitCode
	heading, reason string
}

// receive takes a later version of the record. News that is dated far from now comes from a
// clock that has jumped, or after an outage. Either way, a wait that begins with it begins now.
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

// localTime turns one of the record's times into one of the client's.
func (a *answer) localTime(moment time.Time) time.Time {
	return cmp.Or(a.receivedAt[moment.UnixMicro()], moment)
}

// completed reports whether the answer counts as the pods having rolled out.
func (a *answer) completed() bool {
	status := a.record.Status
	return status.State == v1.StateSucceeded || (status.RecoveredAt != nil && !a.byID)
}

// problems are what there is to explain.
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

// add merges two questions about one rollout into the stricter.
func (all *answers) add(a *answer) {
	i := slices.IndexFunc(*all, func(known *answer) bool { return known.record.Name == a.record.Name && a.record.Name != "" })
	if i < 0 {
		*all = append(*all, a)
		return
	}
	known := (*all)[i]
	known.record, known.remarks = a.record, append(known.remarks, a.remarks...)
	known.byID, known.aside = known.byID || a.byID, known.aside && a.aside
	known.own, known.wrote = known.own || a.own, known.wrote || a.wrote
	known.override, known.takenBack = cmp.Or(known.override, a.override), known.takenBack || a.takenBack
	if !known.own {
		known.recoverBy = cmp.Or(a.recoverBy, known.recoverBy)
	}
}
