package query

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	healthInterval = time.Second
	// The pods are assumed to be healthy without a check for justCompleted after a success, unless the client has gone on to wait for others for more than justFollowed.
	justCompleted, justFollowed = time.Second, 20 * time.Millisecond
	// justLookedUp is how long the record of a workload's latest rollout is not read again for its health.
	justLookedUp = 200 * time.Millisecond
	// concurrentLookups stays below what the server allows one namespace.
	concurrentLookups = 16
)

// awaitHealth fails a rollout that succeeded earlier and whose pods are failing now.
// If a container has crashed only once, it waits to see whether the container stays up, until the waiting context ends.
func (all answers) awaitHealth(ctx, waiting context.Context) error {
	for said := false; ; said = true {
		undecided, err := all.checkHealth(waiting)
		if waiting.Err() != nil && ctx.Err() == nil {
			return all.lookAtHealth(ctx, finalReadTimeout)
		}
		if err != nil || len(undecided) == 0 {
			return err
		}
		if a := undecided[0]; !said {
			a.client.say("%s had rolled out, and then %s; waiting to see whether that lasts", wording.WorkloadName(a.record), a.found[0].Message)
		}
		clock.Pause(waiting, healthInterval)
	}
}

// lookAtHealth is [answers.awaitHealth] without waiting. An answer whose health is undecided gets ExitProgressing.
func (all answers) lookAtHealth(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	undecided, err := all.checkHealth(ctx)
	for _, a := range undecided {
		a.override = &override{ExitProgressing, "Not settled", "it had rolled out, and a pod has yet to get over a problem"}
	}
	return err
}

// checkHealth overrides each answer whose pods are failing, and returns the answers whose pods may still recover.
func (all answers) checkHealth(ctx context.Context) (undecided answers, err error) {
	passing := slices.DeleteFunc(slices.Clone(all), func(a *answer) bool {
		stopped := a.scale != nil && a.scale.Replicas == 0
		return a.byID || a.aside || a.override != nil || !a.completed() || stopped || a.isBatch() || a.hasJustPassed()
	})
	behind := map[source]bool{}
	for _, a := range passing {
		if _, asked := behind[a.client.source]; !asked {
			behind[a.client.source] = a.client.isBehind(ctx)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLookups)
	for _, a := range passing {
		group.Go(func() error { return a.checkHealth(ctx, behind[a.client.source]) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(passing, func(a *answer) bool { return a.found == nil || a.override != nil }), nil
}

func (a *answer) hasJustPassed() bool {
	return a.record.Status.Unhealthy == nil && a.client.clock.Now().Sub(completedAt(a.record)).Abs() < justCompleted &&
		(a.followedUntil.IsZero() || time.Since(a.followedUntil) < justFollowed)
}

func (a *answer) checkHealth(ctx context.Context, behind bool) error {
	c := a.client
	if a.found = nil; behind {
		// If the recorder is behind, the workload's own status is enough, provided that it shows nothing wrong.
		if live, err := c.readWorkload(ctx, a.record); err == nil && live.Status.Available >= live.Status.Wanted && a.record.Status.Unhealthy == nil {
			return nil
		}
		if _, err := c.current(ctx); err != nil {
			return c.explain(ctx, err, a.record.Namespace)
		}
	}
	// Pods are watched under the workload's latest rollout, which may be a scale of the same template.
	s := search{newest: a.record}
	if behind || time.Since(a.latestAt) > justLookedUp || time.Since(a.followedUntil) > justFollowed {
		var err error
		if s, err = c.search(ctx, a.record.Namespace, sameWorkload(a.record), func(_, _ *v1.RolloutRecord) bool { return true }); err != nil || s.newest == nil {
			return err
		}
	}
	if s.newest.Name == a.record.Name && timeline.Sequence(s.newest) > timeline.Sequence(a.record) {
		a.record = s.newest
	}
	problem := s.newest.Status.Unhealthy
	if problem == nil || s.newest.Spec.TemplateDigest != a.record.Spec.TemplateDigest || s.newest.Status.WorkloadDeletedAt != nil {
		return nil
	}
	if a.found = []v1.Problem{*problem}; !problem.Waiting {
		a.override = &override{ExitFailed, "Failing", "it had rolled out at " + wording.Time(completedAt(a.record)) + ", and its pods are failing now"}
		a.remarks = slices.DeleteFunc(a.remarks, isSettledRemark)
	}
	return nil
}
