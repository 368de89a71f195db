package query

import (
	"context"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Deploy is all that one command, such as `helm upgrade`, did to workloads. `rollstamp run` learns it from the API server's replies.
// Unlike a list of replies, it tells a push that the command took back from one that stands.
type Deploy struct {
	Workloads []WorkloadWrites
	// ChangedOthers is true if the command also changed other objects, such as a Secret. A failed rollout then gets one more deadline to recover.
	ChangedOthers bool
	// Failed is true if the command itself failed. Nothing gets time to recover then.
	Failed bool
}

// WorkloadWrites is what a command did to one workload.
type WorkloadWrites struct {
	// Writes are those that changed it, in order. If there are none, it has the version that the command was content with.
	Writes []Write
	// Scale is the last write to /scale, if there was one.
	Scale *Scale
	// DeletedAfterWait is true if the command waited on its last change, and then deleted the workload.
	Deleted, DeletedAfterWait bool
}

// Write is a workload as the reply to one committed request showed it.
type Write struct {
	// Client is for the cluster that replied.
	Client     *Client
	Namespace  string
	Workload   v1.WorkloadReference
	Generation int64
	// ID is that of its stamp, which may be an earlier write's.
	ID string
	// Changed is true if this very request created the workload or raised its generation.
	Changed bool
	// RollsBack is true if a rollback command made that change, such as kubectl's or Helm's.
	RollsBack bool
	// AfterWait is true if the command had waited on the workload since its previous change.
	AfterWait bool
}

// Scale is a write to a workload's /scale.
type Scale struct {
	Replicas int32
	// Generation is the workload's after the write.
	Generation int64
	// Time is by the local clock.
	Time time.Time
}

// Wait waits for the rollouts that the command made, or was content with. With no workloads there are no results, which is not a pass.
func (d Deploy) Wait(ctx context.Context, options WaitOptions) (Results, error) {
	return (*waiter)(&options).wait(ctx, func(ctx context.Context) (answers, error) { return d.resolve(ctx, options.Claims) })
}

// Find returns those rollouts as they are, and attaches the claims. It is for a caller that has no time to wait.
func (d Deploy) Find(ctx context.Context, claims v1.Claims) (Results, error) {
	all, err := d.resolve(ctx, claims)
	return all.results(), err
}

// Follow calls each for every version of the write's rollout until ctx ends, so that it can be shown while the command still runs.
func (w Write) Follow(ctx context.Context, each func(Result)) error {
	a, err := w.answer(ctx)
	if err != nil || a.record.Name == "" {
		return err
	}
	tell(each, a)
	for versions := a.client.follow(ctx, a.record); ; {
		select {
		case v := <-versions:
			if v.err != nil {
				return v.err
			}
			(&waiter{OnUpdate: each}).update(a, v.record)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// resolve turns what a command did into the rollouts that decide its exit code.
func (d Deploy) resolve(ctx context.Context, claims v1.Claims) (answers, error) {
	var all answers
	for _, t := range d.Workloads {
		steps := make(answers, len(t.Writes))
		for i, w := range t.Writes {
			var err error
			if steps[i], err = w.answer(ctx); err != nil {
				return nil, err
			}
		}
		for i, a := range steps {
			a.aside = t.Deleted || slices.ContainsFunc(steps[i+1:], a.yieldsTo)
			if !a.wrote && len(steps) == 1 {
				a.remarks = []string{"the command left its spec unchanged"}
			}
			if !a.own && !a.aside && !d.Failed && (a.wrote || d.ChangedOthers) {
				a.allowRecovery(ctx)
			}
			a.claim(ctx, claims)
		}
		if err := failIfTakenBack(ctx, t, steps); err != nil {
			return nil, err
		}
		for _, a := range steps {
			all.add(a)
		}
		all.attachScale(t, steps)
	}
	return all, nil
}

// attachScale has the workload's last answer also wait for a write to /scale, unless that or a later write started its rollout.
func (all answers) attachScale(t WorkloadWrites, steps answers) {
	if t.Scale == nil || len(steps) == 0 {
		return
	}
	for _, a := range all {
		if r := a.record; r.Name == steps[len(steps)-1].record.Name && r.Spec.Generation < t.Scale.Generation {
			a.scale = &scaleRequest{Scale: *t.Scale, lastOwn: t.Writes[len(t.Writes)-1].Generation}
		}
	}
}

// yieldsTo reports whether a later write of the same command decides in this one's place.
// A rollout of its own does not yield to a mere touch of a template that someone else has pushed meanwhile.
func (a *answer) yieldsTo(later *answer) bool {
	sameTemplate := later.record.Spec.TemplateDigest == a.record.Spec.TemplateDigest
	return !a.own || (later.own && (later.record.Spec.Cause != v1.CauseScale || sameTemplate))
}

func (w Write) answer(ctx context.Context) (*answer, error) {
	kind, err := verdict.KindNamed(w.Workload.Kind)
	if err != nil {
		return nil, err
	}
	c := w.Client.patiently()
	reply := &workload.Workload{Kind: kind, Namespace: w.Namespace, Name: w.Workload.Name, UID: w.Workload.UID, Generation: w.Generation, ID: w.ID}
	if !w.Changed {
		reply.Status.ObservedGeneration = w.Generation // as in the reply to an apply that changes nothing
	}
	record, err := c.byReply(ctx, reply, seenCommitted)
	if err != nil {
		return nil, err
	}
	return &answer{record: record, client: c, own: w.Changed && startedBy(record, reply), wrote: w.Changed && !sameSpecAsBefore(record, w.Generation)}, nil
}

// sameSpecAsBefore tells a change of a Deployment's annotations, which also raises its generation, from one of its spec.
func sameSpecAsBefore(r *v1.RolloutRecord, generation int64) bool {
	digests := map[int64]string{}
	for _, event := range r.Status.Timeline {
		if event.Generation == generation && event.Reason == v1.ReasonMetadataChanged {
			return true
		}
		digests[event.Generation] = event.SpecDigest
	}
	return digests[generation] != "" && generation > r.Spec.Generation && digests[generation] == digests[generation-1]
}

// allowRecovery gives a failed rollout one more deadline, since the command may have brought what it lacked.
func (a *answer) allowRecovery(ctx context.Context) {
	if status := a.record.Status; status.Reason != v1.ReasonDeadlineExceeded || a.completed() {
		return
	}
	live, err := a.client.readWorkload(ctx, a.record)
	if err != nil {
		a.remarks = append(a.remarks, "it was given no time to recover, since its deadline cannot be read: "+err.Error())
		return
	}
	deadline, _ := verdict.Deadline(live.Workload)
	a.recoverBy = a.client.clock.Now().Add(deadline)
	a.client.say("%s had failed, and the command changed something else, so it gets %s more to recover", targetOf(live.Workload), deadline)
}
