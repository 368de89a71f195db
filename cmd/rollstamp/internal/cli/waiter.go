package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	forVerdict = "verdict"
	forDrained = "drained"
	// lastLookTimeout bounds the read that tells a rollout that is still open from a connection that has died.
	lastLookTimeout = 5 * time.Second
)

// waiter is how long, and for what, a command waits.
type waiter struct {
	timeout, failFast, settle time.Duration
	until                     string
	failsFast                 bool
	waitHeld, follow          bool
}

func (w *waiter) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.DurationVar(&w.timeout, "timeout", 0, "stop waiting after this long, such as 10m (default: no limit)")
	flags.DurationVar(&w.failFast, "fail-fast", 0, "give up with exit 10 once a problem has lasted this long")
	flags.Lookup("fail-fast").NoOptDefVal = "30s"
	flags.DurationVar(&w.settle, "settle", 0, "pass only if the new pods stay up for this long")
	flags.StringVar(&w.until, "for", forVerdict, "verdict, or drained to wait also until the old pods are gone")
	flags.BoolVar(&w.follow, "follow", false, "if a rollout is superseded, go on with its successor")
	flags.BoolVar(&w.waitHeld, "wait-held", false, "go on waiting while a rollout is Held")
	completeFlag(cmd, "for", forVerdict, forDrained)
}

func (w *waiter) validate(cmd *cobra.Command) error {
	w.failsFast = cmd.Flags().Changed("fail-fast")
	if w.until != forVerdict && w.until != forDrained {
		return fmt.Errorf("--for takes %s or %s, not %q", forVerdict, forDrained, w.until)
	}
	if w.timeout < 0 || w.failFast < 0 || w.settle < 0 {
		return errors.New("--timeout, --fail-fast and --settle cannot be negative")
	}
	return nil
}

// wait looks rollouts up and waits for them, both within the time-out.
func (w *waiter) wait(ctx context.Context, display *display, lookUp func(context.Context) (answers, error)) (answers, error) {
	// The lookup gets a moment at least, so that a short time-out still yields a state.
	lookup, waiting := ctx, ctx
	if w.timeout > 0 {
		var cancelLookup, cancelWaiting context.CancelFunc
		lookup, cancelLookup = context.WithTimeout(ctx, max(w.timeout, lastLookTimeout))
		defer cancelLookup()
		waiting, cancelWaiting = context.WithTimeout(ctx, w.timeout)
		defer cancelWaiting()
	}
	defer display.animate()()
	asked, err := lookUp(lookup)
	if err != nil {
		return nil, err
	}

	for _, a := range asked {
		display.include(a.record)
	}
	chains := make([]answers, len(asked))
	group, together := errgroup.WithContext(waiting)
	for i, a := range asked {
		group.Go(func() (err error) {
			for a != nil && err == nil {
				chains[i] = append(chains[i], a)
				if err = w.await(ctx, together, a); err == nil {
					err = w.awaitScale(ctx, together, a)
				}
				if err == nil {
					a, err = w.successor(ctx, together, a, chains[i][0].record.Spec.Images)
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var all answers
	for _, a := range slices.Concat(chains...) {
		all.add(a)
	}
	if err := all.awaitHealth(ctx, waiting); err != nil {
		return nil, err
	}
	return all, nil
}

// await keeps an answer current until it is decided, or until waiting ends.
func (w *waiter) await(ctx, waiting context.Context, a *answer) error {
	done, due := w.assess(a)
	if done {
		return nil
	}
	c := a.cluster
	waiting, stop := context.WithCancel(waiting)
	defer stop()
	c.display.update(a.record)
	versions := c.follow(waiting, a.record)
	for !done {
		var alarm <-chan time.Time
		if !due.IsZero() {
			alarm = time.After(due.Sub(c.clock.Now()))
		}
		select {
		case v := <-versions:
			if v.err != nil {
				return v.err
			}
			a.update(v.record)
			c.keepLogs(ctx, a)
		case <-alarm:
			// Silence may be an outage, so nothing is decided without a fresh answer.
			if decided, err := w.expire(waiting, a); waiting.Err() == nil && (decided || err != nil) {
				return err
			}
		case <-waiting.Done():
			return w.lookLast(ctx, a)
		}
		done, due = w.assess(a)
	}
	return nil
}

// update never goes back, since a read can overtake the watch. Only a history that was lost makes a record shorter.
func (a *answer) update(r *v1.RolloutRecord) {
	if sequenceOf(r) >= sequenceOf(a.record) || r.Status.Reason == v1.ReasonHistoryLost {
		a.hear(r)
		a.cluster.display.update(r)
	}
}

// assess reports whether an answer is decided and, if not, when time alone would decide it.
func (w *waiter) assess(a *answer) (done bool, due time.Time) {
	status := a.record.Status
	switch {
	case a.aside || a.ruling != nil || (status.State == v1.StateHeld && !w.waitHeld):
		return true, due
	case !status.State.Final():
		if problem := groundsToGiveUp(status.Problems); problem != nil && w.failsFast {
			due = a.heardAt(problem.Since.Time).Add(w.failFast)
		}
		return false, due
	case !a.completed():
		return status.State != v1.StateFailed || a.recoverBy.IsZero() || status.WorkloadDeletedAt != nil, a.recoverBy
	case w.settle > 0 && degradedBy(a.record, w.settledAt(a)):
		return false, a.heardAt(status.DegradedAt.Time)
	case w.until == forDrained && status.DrainedAt == nil && status.WorkloadDeletedAt == nil:
		return false, due
	}
	return w.settle == 0 || status.Reason == v1.ReasonNoPods, a.heardAt(completedAt(a.record)).Add(w.settle)
}

// expire decides an answer whose time has come, unless the record has moved on.
func (w *waiter) expire(ctx context.Context, a *answer) (decided bool, err error) {
	if a.completed() {
		return true, w.judgeSettling(ctx, a)
	}
	if _, err := a.cluster.current(ctx); err != nil {
		return false, a.cluster.explain(ctx, err, a.record.Namespace)
	}
	record, err := a.cluster.get(ctx, a.record.Namespace, a.record.Name)
	if err != nil {
		return false, a.cluster.explain(ctx, err, a.record.Namespace)
	}
	a.update(record)
	if done, due := w.assess(a); done || due.IsZero() || due.After(a.cluster.clock.Now()) || a.completed() {
		return false, nil
	}
	if a.record.Status.State == v1.StateFailed {
		a.remarks = append(a.remarks, "it did not recover within one more deadline")
	} else {
		a.ruling = w.givingUp()
	}
	return true, nil
}

func (w *waiter) givingUp() *ruling {
	return &ruling{exitFailed, "Gave up", fmt.Sprintf("a problem lasted for the %s of --fail-fast, while the rollout itself was still open", w.failFast)}
}

// groundsToGiveUp returns the oldest problem that blocks. There is none while the control plane or Rollstamp is what holds things up.
func groundsToGiveUp(problems []v1.Problem) *v1.Problem {
	var oldest *v1.Problem
	for i, p := range problems {
		if p.Type == v1.ProblemController || p.Type == v1.ProblemRecorder {
			return nil
		} else if verdict.Blocks(p) && (oldest == nil || p.Since.Before(&oldest.Since)) {
			oldest = &problems[i]
		}
	}
	return oldest
}

// cannotBeJudged fails for an open rollout whose pods the recorder cannot read: it may have ended long ago.
func cannotBeJudged(r *v1.RolloutRecord) error {
	for _, p := range r.Status.Problems {
		if p.Type == v1.ProblemRecorder && r.Status.State == v1.StateProgressing {
			return fmt.Errorf("no answer for %s, since %s; see: rollstamp doctor", query.WorkloadName(r), p.Message)
		}
	}
	return nil
}

// lookLast reads the record once more at the time-out. If that fails there is no answer, not an open rollout.
func (w *waiter) lookLast(ctx context.Context, a *answer) error {
	look, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	record, err := a.cluster.client.Get(look, a.record.Namespace, a.record.Name)
	if err != nil {
		return a.cluster.explain(ctx, err, a.record.Namespace)
	}
	a.update(record)
	switch done, due := w.assess(a); {
	case done:
	case !a.completed():
		// What a recorder that is behind calls open may have ended long ago.
		if _, err := a.cluster.current(look); err != nil {
			return cmp.Or(cannotBeJudged(a.record), a.cluster.explain(ctx, err, a.record.Namespace))
		}
		return cannotBeJudged(a.record)
	case due.IsZero():
		a.ruling = &ruling{exitProgressing, "Not drained", "the time-out passed while old pods were terminating"}
	case due.After(a.cluster.clock.Now()):
		a.ruling = &ruling{exitProgressing, "Not settled", "the time-out passed before the " + w.settle.String() + " of --settle"}
	default:
		return w.judgeSettling(look, a)
	}
	return nil
}
