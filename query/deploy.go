package query

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Deploy describes what one command, such as `helm upgrade`, did to workloads. `rollstamp run` builds it from the API server's replies.
// Unlike a list of replies, it shows whether the command rolled back its own push.
type Deploy struct {
	// Workloads has one element for each workload.
	Workloads []WorkloadWrites
	// ChangedOthers is true if the command also changed other objects, such as a Secret. A failed rollout then gets one more deadline to recover.
	ChangedOthers bool
	// Failed is true if the command itself failed. A failed rollout then gets no time to recover.
	Failed bool
	// AllowNone is true if the command need not have made anything to judge. A Job is then waited for only if [WaitOptions] ask for that.
	AllowNone bool
}

// WorkloadWrites is what a command did to one workload.
type WorkloadWrites struct {
	// Writes are the writes that changed the workload, in order.
	// If the command found the workload already up to date, Writes has only the version that it saw, with Changed false.
	Writes []Write
	// Scale is the last write to /scale, if there was one.
	Scale *Scale
	// Deleted is true if the command deleted the workload. DeletedAfterWait is true if it had first waited on its last change.
	Deleted, DeletedAfterWait bool
}

// Write describes a workload as the API server returned it for one successful request.
type Write struct {
	// Client is the client for the cluster that replied. Namespace, Workload and Generation come from the reply.
	Client     *Client
	Namespace  string
	Workload   v1.WorkloadReference
	Generation int64
	// ResourceVersion comes from the reply too. A standalone client starts there, unless [Client.BeforeWrite] has started it earlier.
	ResourceVersion string
	// ID is the workload's rollstamp.dev/id annotation, which an earlier write may have set.
	ID string
	// Changed is true if this request created the workload or raised its generation.
	Changed bool
	// RollsBack is true if a rollback command made the change, such as `kubectl rollout undo` or `helm rollback`.
	RollsBack bool
	// AfterWait is true if the command had waited on the workload since its previous change.
	AfterWait bool
	// Reload is set if the write is not the command's own, but a restart that brings the command's change of a ConfigMap or a Secret to the pods.
	Reload *Reload
}

// Reload is the reason for a reloader's write.
type Reload struct {
	// Of names the ConfigMap or the Secret.
	Of string
	// TakenBack is true if the command went on to put the former values back.
	TakenBack bool
	// Stands reports whether the command's changes are sure to be still in place. Only then does a later restart bring them too.
	Stands func(context.Context) bool
}

func (r *Reload) remark() string { return "it was restarted for the change of " + r.Of }

// Scale is a write to a workload's /scale.
type Scale struct {
	// Replicas is the count that the write asked for.
	Replicas int32
	// Generation is the workload's generation after the write.
	Generation int64
	// Time is when the write was made, by the local clock.
	Time time.Time
}

// Wait waits for the rollouts that the command started, and for those of workloads that it found up to date.
// With no workloads it returns no results.
func (d Deploy) Wait(ctx context.Context, options WaitOptions) (Results, error) {
	return (*waiter)(&options).wait(ctx, func(ctx context.Context) (answers, error) {
		all, err := d.resolve(ctx, options.Claims)
		(*waiter)(&options).markUnawaited(all, !d.AllowNone && !d.Failed)
		return all, err
	})
}

// Find returns the same rollouts as [Deploy.Wait] in their current state, and attaches the claims.
// It is for a caller that has no time to wait.
func (d Deploy) Find(ctx context.Context, claims v1.Claims) (Results, error) {
	all, err := d.resolve(ctx, claims)
	return all.results(), err
}

// Follow calls each with every version of the write's rollout until ctx ends, to show progress while the command still runs.
// It returns nil at once if the recorder missed the write.
func (w Write) Follow(ctx context.Context, each func(Result)) error {
	a, err := w.answer(ctx, latest{})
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
	steps, listed := make([]answers, len(d.Workloads)), d.lookUpTogether(ctx)
	group, together := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLookups)
	for i, t := range d.Workloads {
		group.Go(func() (err error) {
			steps[i], err = d.resolveWorkload(together, t, listed, claims)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var all answers
	for i, t := range d.Workloads {
		for _, a := range steps[i] {
			all.add(a)
		}
		all.attachScale(t, steps[i])
	}
	return all, nil
}

// resolveWorkload returns an answer for each of the writes to one workload.
func (d Deploy) resolveWorkload(ctx context.Context, t WorkloadWrites, listed map[types.UID]latest, claims v1.Claims) (answers, error) {
	steps := make(answers, len(t.Writes))
	for i, w := range t.Writes {
		known := listed[w.Workload.UID]
		if t.Deleted || i < len(t.Writes)-1 {
			known = latest{}
		} else if known.record == nil {
			known = w.lookedAhead()
		}
		var err error
		if steps[i], err = w.answer(ctx, known); err != nil {
			return nil, err
		}
	}
	for i, a := range steps {
		// Deleting a Job that has ended only cleans up, so its end still counts.
		a.unawaited = t.Deleted && a.isOf(verdict.Job)
		a.aside = (t.Deleted && !a.unawaited) || slices.ContainsFunc(steps[i+1:], a.yieldsTo)
		if !a.wrote && len(steps) == 1 {
			a.remarks = []string{"the command left its spec unchanged"}
		}
		if !a.own && !a.aside && !d.Failed && t.Writes[i].Reload == nil && (a.wrote || d.ChangedOthers) {
			a.allowRecovery(ctx)
		}
		a.claim(ctx, claims)
	}
	return steps, failIfTakenBack(ctx, t, steps)
}

// attachScale makes the workload's last answer also wait for the write to /scale, unless that write or a later one started the answer's rollout.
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

// yieldsTo reports whether a later write of the same command decides the exit code instead of a.
// If the command started a's rollout, the later write must have started one too. A scale of someone else's template does not count.
func (a *answer) yieldsTo(later *answer) bool {
	sameTemplate := later.record.Spec.TemplateDigest == a.record.Spec.TemplateDigest
	return !a.own || (later.own && (later.record.Spec.Cause != v1.CauseScale || sameTemplate))
}

// answer looks up the write's rollout, unless that is the known one.
func (w Write) answer(ctx context.Context, known latest) (*answer, error) {
	c, err := w.Client.patiently().judging(ctx)
	if err != nil {
		return nil, err
	}
	kind, err := c.kindOf(ctx, w.Workload)
	if err != nil {
		return nil, err
	}
	reply := &workload.Workload{Kind: kind, Namespace: w.Namespace, Name: w.Workload.Name, UID: w.Workload.UID, Generation: w.Generation, ID: w.ID}
	if reply.ResourceVersion = w.ResourceVersion; !w.Changed && w.Reload == nil {
		reply.Status.ObservedGeneration = w.Generation // as in the reply to an apply that changes nothing
	}
	if err := c.followWrites(ctx, reply); err != nil {
		return nil, err
	}
	a := &answer{client: c}
	if known.holds(w) {
		a.record, a.latestAt = known.record, known.at
	} else if a.record, err = c.byReply(ctx, reply, seenCommitted); err != nil {
		return nil, err
	}
	c.announceStandalone()
	a.own, a.wrote = w.Changed && startedBy(a.record, reply), w.Changed && !sameSpecAsBefore(a.record, w.Generation)
	if a.reload = w.Reload; a.reload != nil {
		if a.wrote, a.remarks = true, []string{a.reload.remark()}; a.reload.TakenBack {
			a.takeBack("the command itself put the former values back")
		}
	}
	return a, nil
}

// sameSpecAsBefore reports whether a generation left the spec unchanged. A change of a Deployment's annotations also raises its generation.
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

// allowRecovery gives a failed rollout one more deadline, since the command may have fixed the cause, such as a missing Secret.
func (a *answer) allowRecovery(ctx context.Context) {
	if status := a.record.Status; status.Reason != v1.ReasonDeadlineExceeded || a.completed() || a.isBatch() {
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
