package query

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Get returns the record that a target names, as it is stored. It is the lookup behind `rollstamp describe`.
func (c *Client) Get(ctx context.Context, t Target) (*v1.RolloutRecord, error) {
	t, err := t.normalized()
	if err != nil {
		return nil, err
	}
	return c.find(ctx, t, c.checkReply(ctx, t.reply))
}

// resolve finds every rollout that was asked about, each once.
func (c *Client) resolve(ctx context.Context, targets []Target) (answers, error) {
	if len(targets) == 0 {
		return nil, errors.New("no rollout or workload was named")
	}
	// Replies are checked first and in parallel, since the check proves nothing once someone writes to the workload again.
	known := make([]replyProof, len(targets))
	var checks errgroup.Group
	checks.SetLimit(concurrentLookups)
	for i, t := range targets {
		checks.Go(func() error {
			known[i] = c.checkReply(ctx, t.reply)
			return nil
		})
	}
	_ = checks.Wait() // none fails

	var all answers
	for i, t := range targets {
		t, err := t.normalized()
		if err != nil {
			return nil, err
		}
		record, err := c.find(ctx, t, known[i])
		if err != nil {
			return nil, err
		}
		answerFor := c.answerForName
		if t.reply != nil {
			answerFor = c.answerForReply
		}
		a, err := answerFor(ctx, t, record)
		if err != nil {
			return nil, err
		}
		all.add(a)
	}
	return all, nil
}

func (c *Client) find(ctx context.Context, t Target, known replyProof) (*v1.RolloutRecord, error) {
	if t.ID != "" {
		return c.byID(ctx, t.ID)
	}
	switch err := c.source.requireOneCluster(t); {
	case err != nil:
		return nil, err
	case t.reply != nil:
		return c.byReply(ctx, t.reply, known)
	case t.Image != "":
		return c.byImage(ctx, t)
	}
	return c.byWorkload(ctx, t)
}

func (c *Client) answerForName(ctx context.Context, t Target, record *v1.RolloutRecord) (*answer, error) {
	record, err := c.confirm(ctx, t, record)
	if err != nil {
		return nil, err
	}
	a := &answer{record: record, client: c, byID: t.ID != ""}
	if !a.byID && t.Generation == 0 && a.completed() && record.Status.WorkloadDeletedAt != nil {
		return nil, fmt.Errorf("%s has been deleted; for how its last rollout went, run: rollstamp status %s", t, record.Name)
	}
	if a.byID && t.ID != record.Name {
		c.say("%s started no rollout of its own; it joined %s", t.ID, record.Name)
	}
	return a, nil
}

func (c *Client) answerForReply(_ context.Context, t Target, record *v1.RolloutRecord) (*answer, error) {
	unchanged := t.reply.Observed()
	// A reply that shows no change may be from just before a rollback that is not recorded yet.
	if record.Name != "" && (!record.Status.State.Final() || unchanged) {
		if err := c.source.requireCurrent(record); err != nil {
			return nil, err
		}
	}
	if record.Name != "" && unchanged {
		c.say("%s: the input shows no new change, so this is about the rollout that it already had", t)
	}
	return &answer{record: record, client: c, own: !unchanged && startedBy(record, t.reply)}, nil
}
