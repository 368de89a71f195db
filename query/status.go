package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// Status returns the current result of each target's rollout, without waiting for it to end. It implements `rollstamp status`.
func (c *Client) Status(ctx context.Context, targets ...Target) (Results, error) {
	c, err := c.judgingTargets(ctx, targets)
	if err != nil {
		return nil, err
	}
	asked, err := c.resolve(ctx, targets)
	if err != nil {
		return nil, err
	}
	// Replies that are all CronJobs have nothing else that could decide.
	if slices.ContainsFunc(asked, func(a *answer) bool { return !a.isOf(verdict.CronJob) }) {
		new(waiter).markUnawaited(asked, true)
	}
	return statusOf(ctx, asked)
}

// statusOf is how some rollouts stand now.
func statusOf(ctx context.Context, asked answers) (Results, error) {
	var all answers
	for _, a := range asked {
		for a != nil {
			next, err := new(waiter).successor(ctx, ctx, a, nil)
			if err = cmp.Or(err, cannotBeJudged(a.record)); err != nil {
				return nil, err
			}
			all.add(a)
			a = next
		}
	}
	if err := all.lookAtHealth(ctx, outagePatience+requestTimeout); err != nil {
		return nil, err
	}
	if err := new(waiter).lookAtUnawaited(ctx, all); err != nil {
		return nil, err
	}
	return all.results(), nil
}
