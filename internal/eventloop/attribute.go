package eventloop

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
)

// autoscalers are the user names of the horizontal pod autoscaler, whose entries are routine.
// Entries by any other actor are summarised only once their rollout has many.
var autoscalers = []string{"system:serviceaccount:kube-system:horizontal-pod-autoscaler", "system:kube-controller-manager"}

// actorSearch has its actor, if there is one, once done is closed.
type actorSearch struct {
	done  chan struct{}
	actor *v1.Actor
}

// attributeWrite asks who made the tracker's latest version, if that write has no stamp. previous is the version just before it, or nil for a create.
func (r *Recorder) attributeWrite(ctx context.Context, t *tracker, previous *workload.Workload) {
	w := t.Last
	change, event := attribution.Change{Workload: w.UID, Spec: w.Spec.Digest}, v1.Event{Reason: v1.ReasonWritten}
	switch {
	case t.Stamping == v1.StampingDisabled, w.ID != "" && (previous == nil || w.ID != previous.ID):
		return
	case previous != nil && w.Spec.Replicas != previous.Spec.Replicas && w.ID == previous.ID && !w.ReplicasSetInSpec && (w.ReplicasSetByScale || t.Stamping != v1.StampingObserve):
		change = attribution.Change{Workload: w.UID, From: previous.ResourceVersion, Replicas: w.Spec.Replicas}
		event = v1.Event{Reason: v1.ReasonScaled, Replicas: new(w.Spec.Replicas), Message: fmt.Sprintf("scaled it from %d to %d", previous.Spec.Replicas, w.Spec.Replicas)}
	case t.Stamping != v1.StampingObserve:
		return
	case previous == nil && w.Generation == 1:
		event.Message = "created it"
	case previous != nil && w.Generation == previous.Generation+1 && w.Spec.Digest != previous.Spec.Digest:
		change.From, event.Message = previous.ResourceVersion, "changed its spec"
	default:
		return
	}
	if t.ID == stamp.DerivedID(w, w.Generation) {
		event.ID = t.ID // the write started that rollout
	}
	r.attribute(ctx, t, change, []string{t.ID}, event)
}

func (r *Recorder) attributeDeletion(ctx context.Context, t *tracker, rollouts []string) {
	if t.Last != nil && t.Stamping != v1.StampingDisabled {
		r.attribute(ctx, t, attribution.Change{Workload: t.Workload.UID, From: t.Last.ResourceVersion, Delete: true}, rollouts,
			v1.Event{Reason: v1.ReasonWorkloadDeleted, Message: "deleted it"})
	}
}

// attribute looks up a change's actor in the background and records it as a
// separate entry, so that no verdict waits for the lookup.
func (r *Recorder) attribute(ctx context.Context, t *tracker, change attribution.Change, rollouts []string, event v1.Event) {
	event.Type, event.Time = v1.EventAttributed, metav1.NewMicroTime(r.clock.Now())
	before, search := t.attributed, &actorSearch{done: make(chan struct{})}
	t.attributed = search
	go func() {
		defer close(search.done)
		search.actor = r.attempts.Who(ctx, change)
		if event.Actor = search.actor; before != nil {
			<-before.done
		}
		if event.Actor == nil {
			if event.Reason == v1.ReasonWritten {
				r.post(ctx, func(context.Context) { r.journal.Unstamped++ })
			}
			return
		}
		event.Message = event.Actor.Username + " " + event.Message
		r.post(ctx, func(context.Context) {
			for _, id := range rollouts {
				r.journal.Add(engine.Entry{Record: id, Event: event, Routine: slices.Contains(autoscalers, event.Actor.Username)})
			}
		})
	}()
}
