package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// finalReadTimeout bounds the last read after a time-out, which distinguishes a rollout that is still open from a dead connection.
const finalReadTimeout = 5 * time.Second

// WaitOptions say how long to wait, and for what. The zero value waits for a verdict or a hold, with no time limit.
type WaitOptions struct {
	// Timeout, unless zero, ends the wait with ExitProgressing for what is still open. A context that ends gives an error instead.
	Timeout time.Duration
	// FailFast gives up with ExitFailed once a problem has lasted for FailFastAfter.
	FailFast      bool
	FailFastAfter time.Duration
	// Settle passes a rollout only if its pods stay up for this long.
	Settle time.Duration
	// Drained also waits until the old pods are gone.
	Drained bool
	// WaitHeld goes on waiting while a rollout is Held.
	WaitHeld bool
	// Follow, if a rollout is superseded, waits for the rollout that superseded it instead.
	Follow bool
	// Jobs waits for each Job among replies or writes. Without it, such a Job is waited for only if there is nothing else to judge,
	// and otherwise counts only if it has ended by the time that the rest has.
	Jobs bool
	// Expect names the Jobs and CronJobs among replies or writes that are waited for in any case. No other CronJob there decides the result.
	Expect []Target
	// Claims are attached to each rollout that the caller's own write started.
	Claims v1.Claims

	// The callbacks are optional, and can be called from several goroutines at once.

	// OnFound gets each rollout once, before the waiting begins.
	OnFound func(Result)
	// OnUpdate gets each version of a rollout that is being waited for.
	OnUpdate func(Result)
	// OnEvent gets the progress events of a [Scale], which are not stored in any record.
	OnEvent func(*v1.RolloutRecord, v1.Event)
}

// Wait waits until the targets' rollouts have ended or are Held. It implements `rollstamp wait`.
func (c *Client) Wait(ctx context.Context, options WaitOptions, targets ...Target) (Results, error) {
	return (*waiter)(&options).wait(ctx, func(ctx context.Context) (answers, error) {
		c, err := c.patiently().judgingTargets(ctx, targets)
		if err != nil {
			return nil, err
		}
		options.Expect = slices.Clone(options.Expect)
		for i, t := range options.Expect {
			if options.Expect[i], err = c.ResolveKind(ctx, t); err != nil {
				return nil, err
			}
		}
		all, err := c.resolve(ctx, targets)
		if err != nil {
			return nil, err
		}
		for _, a := range all {
			a.claim(ctx, options.Claims)
		}
		return all, (*waiter)(&options).chooseAwaited(all)
	})
}

type waiter WaitOptions

func tell(callback func(Result), a *answer) {
	if callback != nil {
		callback(a.result())
	}
}

// wait looks rollouts up and waits for them, both within the time-out.
func (w *waiter) wait(ctx context.Context, lookUp func(context.Context) (answers, error)) (Results, error) {
	// The lookup gets at least finalReadTimeout, so that a short time-out still yields a state.
	lookup, waiting := ctx, ctx
	if w.Timeout > 0 {
		var cancelLookup, cancelWaiting context.CancelFunc
		lookup, cancelLookup = context.WithTimeout(ctx, max(w.Timeout, finalReadTimeout))
		defer cancelLookup()
		waiting, cancelWaiting = context.WithTimeout(ctx, w.Timeout)
		defer cancelWaiting()
	}
	asked, err := lookUp(lookup)
	if err != nil {
		return nil, err
	}

	for _, a := range asked {
		tell(w.OnFound, a)
	}
	chains := make([]answers, len(asked))
	group, together := errgroup.WithContext(waiting)
	for i, a := range asked {
		group.Go(func() (err error) {
			for a != nil && err == nil {
				chains[i] = append(chains[i], a)
				err = w.await(ctx, together, a)
				if a.followedUntil = time.Now(); err == nil {
					err = w.awaitScale(ctx, together, a)
				}
				if err == nil {
					a, err = w.successor(ctx, together, a, chains[i][0].record.Spec.Images)
				}
			}
			return err
		})
	}
	// A cancelled context gives an error and no results, since an open rollout would look like a time-out.
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	var all answers
	for _, a := range slices.Concat(chains...) {
		all.add(a)
	}
	if err := all.awaitHealth(ctx, waiting); err != nil {
		return nil, err
	}
	if err := w.lookAtUnawaited(ctx, all); err != nil {
		return nil, err
	}
	return all.results(), nil
}

// await keeps an answer current until it is decided, or until waiting ends.
func (w *waiter) await(ctx, waiting context.Context, a *answer) error {
	done, due := w.assess(a)
	if done {
		return nil
	}
	c := a.client
	if !c.source.changes() {
		return fmt.Errorf("%s does not change, so there is nothing to wait for; ask for the status", c)
	}
	waiting, stop := context.WithCancel(waiting)
	defer stop()
	tell(w.OnUpdate, a)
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
			w.update(a, v.record)
		case <-alarm:
			// A quiet watch may mean an outage, so expire reads the record again before it decides.
			if decided, err := w.expire(waiting, a); waiting.Err() == nil && (decided || err != nil) {
				return err
			}
		case <-waiting.Done():
			return w.readAtTimeout(ctx, a)
		}
		done, due = w.assess(a)
	}
	return nil
}

// update applies a version of the record unless it is older than the current one, since a read can overtake the watch.
// A placeholder for lost history is always applied.
func (w *waiter) update(a *answer, r *v1.RolloutRecord) {
	if timeline.Sequence(r) >= timeline.Sequence(a.record) || r.Status.Reason == v1.ReasonHistoryLost {
		a.receive(r)
		tell(w.OnUpdate, a)
	}
}

// assess reports whether an answer is decided. If it is not, due is when a timer would decide it, or zero if there is no timer.
func (w *waiter) assess(a *answer) (done bool, due time.Time) {
	status := a.record.Status
	switch {
	case a.aside || a.unawaited || a.override != nil || (status.State == v1.StateHeld && !w.WaitHeld):
		return true, due
	case !status.State.Final():
		if problem := oldestBlockingProblem(status.Problems); problem != nil && w.FailFast {
			due = a.localTime(problem.Since.Time).Add(w.FailFastAfter)
		}
		return false, due
	case !a.completed():
		return status.State != v1.StateFailed || a.recoverBy.IsZero() || status.WorkloadDeletedAt != nil, a.recoverBy
	case a.isBatch():
		return true, due // its pods are meant to end, so none has to stay up or drain
	case w.Settle > 0 && degradedBy(a.record, w.settledAt(a)):
		return false, a.localTime(status.DegradedAt.Time)
	case w.Drained && status.DrainedAt == nil && status.WorkloadDeletedAt == nil:
		return false, due
	}
	return w.Settle == 0 || status.Reason == v1.ReasonNoPods, a.localTime(completedAt(a.record)).Add(w.Settle)
}

// expire decides an answer whose timer has fired, unless a fresh read shows that the record has changed.
func (w *waiter) expire(ctx context.Context, a *answer) (decided bool, err error) {
	if a.completed() {
		return true, w.judgeSettling(ctx, a)
	}
	if _, err := a.requireCurrent(ctx, time.Now().Add(-maxLag)); err != nil {
		return false, err
	}
	record, err := a.client.get(ctx, a.record.Namespace, a.record.Name)
	if err != nil {
		return false, a.client.explain(ctx, err, a.record.Namespace)
	}
	w.update(a, record)
	if done, due := w.assess(a); done || due.IsZero() || due.After(a.client.clock.Now()) || a.completed() {
		return false, nil
	}
	if a.record.Status.State == v1.StateFailed {
		a.remarks = append(a.remarks, "it did not recover within one more deadline")
	} else {
		a.override = w.givingUp()
	}
	return true, nil
}

func (w *waiter) givingUp() *override {
	return &override{ExitFailed, "Gave up", fmt.Sprintf("a problem lasted for the %s of --fail-fast, while the rollout itself was still open", w.FailFastAfter)}
}

// oldestBlockingProblem returns the oldest problem that blocks the rollout. It returns nil while the controller or the recorder has a problem.
func oldestBlockingProblem(problems []v1.Problem) *v1.Problem {
	var oldest *v1.Problem
	for i, p := range problems {
		if p.Type == v1.ProblemController || p.Type == v1.ProblemRecorder || p.Type == v1.ProblemExpression {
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
			return fmt.Errorf("no answer for %s, since %s; see: rollstamp doctor", wording.WorkloadName(r), p.Message)
		}
	}
	return nil
}

// readAtTimeout reads the record once more at the time-out. If the read fails, it returns an error rather than report the rollout as open.
func (w *waiter) readAtTimeout(ctx context.Context, a *answer) error {
	look, cancel := context.WithTimeout(ctx, finalReadTimeout)
	defer cancel()
	record, err := a.client.source.Get(look, a.record.Namespace, a.record.Name)
	if err != nil {
		return a.client.explain(ctx, err, a.record.Namespace)
	}
	w.update(a, record)
	switch done, due := w.assess(a); {
	case done:
	case !a.completed():
		// If the recorder is behind, a rollout that it shows as open may have ended long ago.
		if _, err := a.requireCurrent(look, time.Now().Add(-maxLag)); err != nil {
			return cmp.Or(cannotBeJudged(a.record), err)
		}
		return cannotBeJudged(a.record)
	case due.IsZero():
		a.override = &override{ExitProgressing, "Not drained", "the time-out passed while old pods were terminating"}
	case due.After(a.client.clock.Now()):
		a.override = &override{ExitProgressing, "Not settled", "the time-out passed before the " + w.Settle.String() + " of --settle"}
	default:
		return w.judgeSettling(look, a)
	}
	return nil
}
