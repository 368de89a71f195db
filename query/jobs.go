package query

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// A release often has a Job or a CronJob beside what it rolls out. A Job can run for hours and a CronJob next month,
// so neither is waited for unless the caller asks for that.

func (a *answer) isOf(kind workload.Kind) bool {
	w := a.record.Spec.Workload
	return w.Group == workload.GroupOf(kind) && w.Kind == kind.String()
}

// isBatch reports whether the workload's pods are meant to end.
func (a *answer) isBatch() bool { return a.isOf(verdict.Job) || a.isOf(verdict.CronJob) }

// chooseAwaited is [waiter.markUnawaited] for targets, of which at least one has to decide the result.
func (w *waiter) chooseAwaited(all answers) error {
	for _, t := range w.Expect {
		if !slices.ContainsFunc(all, func(a *answer) bool { return t.names(a.record.Spec.Workload) }) {
			return fmt.Errorf("the input has no %s, which --expect demands; check the name", t)
		}
	}
	if w.markUnawaited(all, true); !slices.ContainsFunc(all, func(a *answer) bool { return !a.aside }) {
		name := wording.WorkloadName(all[0].record)
		return fmt.Errorf("the input holds only CronJobs, which are judged by their first run; to wait for that, pass --expect %s --wait-held", name)
	}
	return nil
}

// markUnawaited picks the Jobs and CronJobs that are only named, among those that the caller did not ask about one by one.
// Jobs that are all there is to judge are waited for, if loneJobs is set.
func (w *waiter) markUnawaited(all answers, loneJobs bool) {
	expected := func(a *answer) bool {
		return a.named || slices.ContainsFunc(w.Expect, func(t Target) bool { return t.names(a.record.Spec.Workload) })
	}
	for _, a := range all {
		if a.isOf(verdict.CronJob) && !expected(a) && !a.aside {
			a.aside, a.remarks = true, append(a.remarks, "it decides the exit code only with --expect "+Target{Kind: verdict.CronJob.String(), Name: a.record.Spec.Workload.Name}.String())
		}
	}
	others := slices.ContainsFunc(all, func(a *answer) bool { return !a.aside && !a.isOf(verdict.Job) })
	for _, a := range all {
		a.unawaited = a.unawaited || (a.isOf(verdict.Job) && !w.Jobs && !expected(a) && (others || !loneJobs))
	}
}

// lookAtUnawaited reads how each Job that was not waited for stands by now. One that has ended counts, and any other is only named.
func (w *waiter) lookAtUnawaited(ctx context.Context, all answers) error {
	ctx, cancel := context.WithTimeout(ctx, outagePatience+requestTimeout)
	defer cancel()
	for _, a := range all {
		if !a.unawaited || a.aside {
			continue
		}
		if !a.record.Status.State.Final() {
			if err := w.catchUp(ctx, a); err != nil {
				return err
			}
		}
		switch a.record.Status.State {
		case v1.StateSucceeded, v1.StateFailed:
		case v1.StateProgressing:
			a.aside, a.remarks = true, append(a.remarks, "it is still running, and --jobs would wait for it")
		default:
			a.aside = true
		}
	}
	return nil
}

// catchUp brings a Job's record up to date with the Job.
func (w *waiter) catchUp(ctx context.Context, a *answer) error {
	// The recorder may still be looking for the cause of a failure that the Job already shows.
	if live, err := a.client.readWorkload(ctx, a.record); err == nil && live.Status.Report.State.Final() {
		a.unawaited = false
		return (&waiter{WaitHeld: true, OnUpdate: w.OnUpdate}).await(ctx, ctx, a)
	}
	s, err := a.client.search(ctx, a.record.Namespace, sameWorkload(a.record), func(_, r *v1.RolloutRecord) bool { return r.Name == a.record.Name })
	if s.found != nil {
		w.update(a, s.found)
	}
	return err
}
