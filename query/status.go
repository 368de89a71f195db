package query

import (
	"cmp"
	"context"
)

// Status returns the current result of each target's rollout, without waiting for it to end. It implements `rollstamp status`.
func (c *Client) Status(ctx context.Context, targets ...Target) (Results, error) {
	asked, err := c.resolve(ctx, targets)
	if err != nil {
		return nil, err
	}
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
	return all.results(), nil
}
