package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// lookUp turns what a command did into the rollouts that decide its exit code.
// Of a command that failed, only the rollouts that it made are wanted.
func (o *runOptions) lookUp(ctx context.Context, account *proxy.Account, failed bool) (answers, error) {
	var all answers
	for _, t := range account.Workloads {
		sightings := t.Changes
		expected := slices.ContainsFunc(o.expected, func(expected target) bool { return o.fulfils(t, expected) })
		if len(sightings) == 0 && !failed && !t.Deleted && (t.Applied || expected) {
			sightings = []proxy.Sighting{t.Latest}
		}
		steps := make(answers, len(sightings))
		for i, s := range sightings {
			var err error
			if steps[i], err = o.answerFor(ctx, s); err != nil {
				return nil, err
			}
		}
		for i, a := range steps {
			a.aside = t.Deleted || slices.ContainsFunc(steps[i+1:], a.yieldsTo)
			if !a.wrote && len(steps) == 1 {
				a.remarks = []string{"the command left its spec unchanged"}
			}
			if !a.own && !a.aside && !failed && (a.wrote || len(account.Others) > 0) {
				a.allowRecovery(ctx)
			}
			o.claimer.attach(ctx, a)
		}
		if len(t.Changes) > 0 {
			if err := ruleOnTakeBack(ctx, t, steps); err != nil {
				return nil, err
			}
		}
		for _, a := range steps {
			all.add(a)
		}
		all.attachScale(t, steps)
	}
	return all, nil
}

// attachScale has the workload's last answer also wait for a write to /scale, unless that or a later write started its rollout.
func (all answers) attachScale(t *proxy.Touched, steps answers) {
	if t.Scale == nil || len(steps) == 0 {
		return
	}
	for _, a := range all {
		if r := a.record; r.Name == steps[len(steps)-1].record.Name && r.Spec.Generation < t.Scale.Generation {
			a.scale = &scaleRequest{Scale: *t.Scale, lastOwn: t.Latest.Generation}
		}
	}
}

// yieldsTo reports whether a later write of the same command decides in this one's place.
// A rollout of its own does not yield to a mere touch of a template that someone else has pushed meanwhile.
func (a *answer) yieldsTo(later *answer) bool {
	sameTemplate := later.record.Spec.TemplateDigest == a.record.Spec.TemplateDigest
	return !a.own || (later.own && (later.record.Spec.Cause != v1.CauseScale || sameTemplate))
}

// fulfils goes by the namespace only if one was named.
func (o *runOptions) fulfils(t *proxy.Touched, expected target) bool {
	s, namespace := t.Latest, *o.kube.Namespace
	return !t.Deleted && s.Kind == expected.kind && s.Name == expected.name && (namespace == "" || s.Namespace == namespace)
}

func (o *runOptions) answerFor(ctx context.Context, s proxy.Sighting) (*answer, error) {
	c, err := o.clusterOf(s)
	if err != nil {
		return nil, err
	}
	w := &workload.Workload{Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.UID, Generation: s.Generation, ID: s.ID}
	if !s.Changed {
		w.Status.ObservedGeneration = s.Generation // as in the reply to an apply that changes nothing
	}
	record, err := c.byReply(ctx, w, seenCommitted)
	if err != nil {
		return nil, err
	}
	return &answer{record: record, cluster: c, own: s.Changed && startedBy(record, w), wrote: s.Changed && !sameSpecAsBefore(record, s.Generation)}, nil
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

func (o *runOptions) clusterOf(s proxy.Sighting) (c *cluster, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if c = o.clusters[s.Config]; c != nil {
		return c, nil
	}
	if c, err = o.newCluster(s.Config, s.Namespace); err != nil {
		return nil, err
	}
	c.patient, o.clusters[s.Config] = true, c
	return c, nil
}

// allowRecovery gives a failed rollout one more deadline, since the command may have brought what it lacked.
func (a *answer) allowRecovery(ctx context.Context) {
	if status := a.record.Status; status.Reason != v1.ReasonDeadlineExceeded || a.completed() {
		return
	}
	live, err := a.cluster.workloads().Get(ctx, a.record)
	if err != nil {
		a.remarks = append(a.remarks, "it was given no time to recover, since its deadline cannot be read: "+err.Error())
		return
	}
	deadline, _ := verdict.Deadline(live.Workload)
	a.recoverBy = a.cluster.clock.Now().Add(deadline)
	a.cluster.display.say("%s had failed, and the command changed something else, so it gets %s more to recover", targetOf(live.Workload), deadline)
}

// conclude checks that a command that succeeded did what the caller demands. A failed rollout comes first, since pipelines act on it.
func (o *runOptions) conclude(account *proxy.Account, result *outcome) {
	changed := slices.ContainsFunc(result.answers, func(a *answer) bool { return a.wrote })
	if len(account.Others) > 0 && !changed {
		result.notes = append(result.notes, fmt.Sprintf("The command changed %s and no pod template, so no pods were replaced.", joinSome(account.Others)))
	} else if len(account.Others) > 0 {
		result.notes = append(result.notes, fmt.Sprintf("The command also changed %s, which Rollstamp does not judge.", joinSome(account.Others)))
	}

	var err error
	missing := slices.IndexFunc(o.expected, func(expected target) bool {
		return !slices.ContainsFunc(account.Workloads, func(t *proxy.Touched) bool { return o.fulfils(t, expected) })
	})
	gated := slices.ContainsFunc(result.answers, func(a *answer) bool { return !a.aside })
	switch {
	case len(account.Doubts) > 0:
		err = fmt.Errorf("the command exited 0, but %s; look at its output", account.Doubts[0])
	case missing >= 0:
		err = fmt.Errorf("the command neither wrote nor read %s, which --expect demands; check the name, and that the command uses $KUBECONFIG", o.expected[missing])
	case !gated && !o.allowNone && len(onlyRead(account)) > 0:
		read := onlyRead(account)
		err = fmt.Errorf("the command applied no %s, and only read %s; if it reads what needs no change, pass --expect %s to have that judged", verdict.KindNames(), joinSome(read), read[0])
	case !gated && !o.allowNone:
		err = fmt.Errorf("the command applied no %s through $KUBECONFIG (reads and dry runs do not count); if that is intended, pass --allow-none", verdict.KindNames())
	case !changed && o.requireChange:
		err = errors.New("the command changed no workload, and --require-change demands it; check that it deploys what you meant")
	}
	if err != nil && o.reporter.code(*result) == exitFailed {
		result.notes = append(result.notes, "Also, "+err.Error()+".")
	} else {
		result.err = err
	}
}

func onlyRead(account *proxy.Account) (names []string) {
	for _, t := range account.Workloads {
		if !t.Applied && !t.Deleted {
			names = append(names, target{kind: t.Latest.Kind, name: t.Latest.Name}.String())
		}
	}
	return names
}
