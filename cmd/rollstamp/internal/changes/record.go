package changes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// reader goes through one record's timeline.
type reader struct {
	record  *v1.RolloutRecord
	changes []Change
	// generation is the workload's, as of the last event.
	generation int64
	// degraded is when pods last went wrong, or zero once they have recovered.
	degraded time.Time
}

// of returns the changes in a record's timeline, in its order.
func of(r *v1.RolloutRecord) []Change {
	reader := &reader{record: r}
	for i := range r.Status.Timeline {
		event := &r.Status.Timeline[i]
		reader.read(event)
		reader.generation = max(reader.generation, event.Generation)
	}
	return reader.changes
}

func (r *reader) add(e *v1.Event, kind Type, actor *v1.Actor, message string) *Change {
	record := r.record
	r.changes = append(r.changes, Change{
		Time: e.Time, Type: kind, Cluster: record.Spec.Cluster, Namespace: record.Namespace, Workload: record.Spec.Workload, Actor: actor, Message: message,
		Replicas: e.Replicas, Count: e.Count, Rollout: record.Name, State: record.Status.State, Images: record.Spec.Images, Commit: commits.Shown(record).Commit,
		Record: record, sequence: e.Sequence,
	})
	return &r.changes[len(r.changes)-1]
}

func (r *reader) read(e *v1.Event) {
	author := r.record.Spec.Actor
	switch e.Type {
	case v1.EventStarted:
		r.readStart(e)
	case v1.EventJoined:
		r.readJoin(e)
	case v1.EventObserved:
		if e.Reason == v1.ReasonScaled && r.attribution(e, v1.ReasonScaled) == nil {
			r.add(e, Scaled, nil, scaledTo(e.Replicas)).Count = r.unattributedScales(e)
		}
	case v1.EventAttributed:
		if e.Reason == v1.ReasonScaled && e.ID != r.record.Name && e.Actor != nil {
			message, hasBoth := strings.CutPrefix(e.Message, e.Actor.Username+" scaled it ")
			if !hasBoth {
				message = scaledTo(e.Replicas)
			}
			r.add(e, Scaled, e.Actor, message)
		}
	case v1.EventStateChanged:
		r.readState(e)
	case v1.EventRecovered:
		r.add(e, Recovered, author, e.Message)
	case v1.EventDegraded, v1.EventUnhealthy:
		r.readFault(e)
	case v1.EventHealthy:
		if !r.degraded.IsZero() {
			r.degraded = time.Time{}
			r.add(e, Recovered, author, e.Message).Count = 0
		}
	case v1.EventWorkloadDeleted:
		r.add(e, Deleted, r.record.Status.WorkloadDeletedBy, "with "+wording.Images(r.record))
	case v1.EventGap:
		r.add(e, Gap, nil, e.Message)
	}
}

func (r *reader) readStart(e *v1.Event) {
	spec, kind, message := &r.record.Spec, Rollout, describeWrite(r.record)
	if spec.Cause == v1.CauseScale {
		kind, message = Scaled, scaledTo(e.Replicas)
		// Release 0.1.0 did not record the replicas, and a StatefulSet's partition can change alone.
		if pods := r.record.Status.Pods; e.Replicas == nil && pods != nil {
			message = "to " + wording.Count(int(pods.Wanted), "pod", "pods") + " of its template"
		}
	} else if e.Replicas != nil {
		message += ", and scaled " + scaledTo(e.Replicas)
	}
	outcome := wording.StateLabel(r.record)
	if i := slices.IndexFunc(r.record.Status.Problems, func(p v1.Problem) bool { return !p.Waiting }); i >= 0 && !r.record.Status.State.Final() {
		outcome += ": " + r.record.Status.Problems[i].Reason
	}
	start := r.add(e, kind, spec.Actor, fmt.Sprintf("%s (%s)", message, outcome))
	start.Write = message
}

func (r *reader) readJoin(e *v1.Event) {
	actor := e.Actor
	if written := r.attribution(e, v1.ReasonWritten); actor == nil && written != nil {
		actor = written.Actor
	}
	if e.Replicas != nil {
		r.add(e, Scaled, actor, scaledTo(e.Replicas))
	}
	switch {
	case e.Reason == v1.ReasonPaused:
		r.add(e, Paused, actor, "until someone resumes it").Replicas = nil
	case e.Reason == v1.ReasonResumed:
		r.add(e, Resumed, actor, "no longer paused").Replicas = nil
	case e.Reason == v1.ReasonScaled:
		r.add(e, Scaled, actor, "as the target of a canary")
	case e.Replicas == nil && e.Generation > r.generation:
		r.add(e, Edited, actor, "its spec, outside the pod template")
	}
}

func (r *reader) readState(e *v1.Event) {
	last := Change{}
	if len(r.changes) > 0 {
		last = r.changes[len(r.changes)-1]
	}
	switch {
	case e.State == v1.StateProgressing, e.State == v1.StateDeleted, e.Reason == v1.ReasonAwaitingRun:
	case e.State == v1.StateHeld && last.Type == Paused && (e.Reason == v1.ReasonPaused || e.Reason == v1.ReasonSuspended):
	case e.State == v1.StateFailed:
		r.add(e, Failed, r.record.Spec.Actor, wording.Details(e.Message, r.record.Status.Problems, nil, false))
	default:
		r.add(e, Type(e.State), r.record.Spec.Actor, e.Message)
	}
}

// sameFault is how far apart the first problem of a rollout's pods and their becoming unhealthy may be, to have one line.
const sameFault = time.Minute

// readFault gives a fault one line, dated by its start. An Unhealthy event is repeated whenever another pod shows the fault.
func (r *reader) readFault(e *v1.Event) {
	if e.Problem == nil || (e.Type == v1.EventUnhealthy && e.Problem.Waiting) {
		return
	}
	began := e.Time
	if e.Type == v1.EventUnhealthy && !e.Problem.Since.IsZero() {
		began = e.Problem.Since
	}
	if r.degraded.IsZero() || began.Sub(r.degraded).Abs() > sameFault {
		c := r.add(e, Degraded, r.record.Spec.Actor, wording.Problem(*e.Problem))
		c.Time, c.Count, r.degraded = began, 0, began.Time
	}
}

// sameWrite bounds the difference between the times of a write's event and of the event that names its actor. Both are taken as the write is seen.
const sameWrite = time.Second

// attribution returns the event that names the actor of a write with no stamp, or nil.
func (r *reader) attribution(write *v1.Event, reason string) *v1.Event {
	var nearest *v1.Event
	distance := func(e *v1.Event) time.Duration { return e.Time.Sub(write.Time.Time).Abs() }
	for i := range r.record.Status.Timeline {
		e := &r.record.Status.Timeline[i]
		if e.Type != v1.EventAttributed || e.Reason != reason || e.ID == r.record.Name || e.Sequence < write.Sequence || distance(e) > sameWrite {
			continue
		}
		sameReplicas := e.Replicas == nil || write.Replicas == nil || *e.Replicas == *write.Replicas
		ofOther := slices.ContainsFunc(r.record.Status.Timeline, func(other v1.Event) bool {
			return write.Type == v1.EventJoined && other.Type == write.Type && other.Actor == nil && other.Sequence < e.Sequence && e.Time.Sub(other.Time.Time).Abs() < distance(e)
		})
		if sameReplicas && !ofOther && (nearest == nil || distance(e) < distance(nearest)) {
			nearest = e
		}
	}
	return nearest
}

// unattributedScales returns how many of the scales that an event counts have no actor. Those with one have lines of their own.
func (r *reader) unattributedScales(latest *v1.Event) int64 {
	count := latest.Count
	for i := range r.record.Status.Timeline {
		switch e := &r.record.Status.Timeline[i]; {
		case e.Reason != v1.ReasonScaled || e.ID == r.record.Name || e.Type == v1.EventJoined:
		case e.Type == v1.EventAttributed:
			count -= max(1, e.Count)
		case e != latest && r.attribution(e, v1.ReasonScaled) != nil:
			count++ // the first scale is not among the repeats
		}
	}
	return max(count, 0)
}

func scaledTo(replicas *int32) string {
	if replicas == nil {
		return "to an unknown number of replicas"
	}
	return fmt.Sprint("to ", *replicas)
}

// describeWrite says what a rollout's own write did.
func describeWrite(r *v1.RolloutRecord) string {
	spec, all := &r.Spec, wording.Images(r)
	removed, added := images.Compare(spec.PreviousImages, spec.Images)
	switch {
	case spec.Cause.IsGitOps():
		return "sync of " + all
	case spec.Cause == v1.CauseCreate:
		return "created with " + all
	case spec.Cause == v1.CauseAdopted:
		return "first seen with " + all
	case workload.OnlyRestarts(spec):
		return "restarted with " + all
	case spec.Cause == v1.CauseRollback:
		return "rolled back to " + cmp.Or(strings.Join(added, ", "), "an earlier template with "+all)
	case len(added) > 0 && len(removed) > 0:
		return strings.Join(removed, ", ") + " to " + strings.Join(added, ", ")
	case len(spec.ChangedPaths) > 1:
		return fmt.Sprintf("changed %s and %d more", spec.ChangedPaths[0], len(spec.ChangedPaths)-1)
	case len(spec.ChangedPaths) == 1:
		return "changed " + spec.ChangedPaths[0]
	}
	return "a new template with " + all
}
