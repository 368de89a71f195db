package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// Get returns the record that a target names, as it is stored. It is the lookup behind `rollstamp describe`.
func (c *Client) Get(ctx context.Context, t Target) (*v1.RolloutRecord, error) {
	targets, err := c.resolveReplies(ctx, []Target{t})
	if err == nil {
		t, err = c.ResolveKind(ctx, targets[0])
	}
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
	targets, err := c.resolveReplies(ctx, targets)
	if err != nil {
		return nil, err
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
	var replies []*workload.Workload
	for _, t := range targets {
		if t.reply != nil {
			replies = append(replies, t.reply)
		}
	}
	if err := cmp.Or(c.followWrites(ctx, replies...), checks.Wait()); err != nil {
		return nil, err
	}

	var all answers
	for i, t := range targets {
		t, err := c.ResolveKind(ctx, t)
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
		if t.ID == "" && t.Generation == 0 {
			if err := all.addWorkloadRef(ctx, a); err != nil {
				return nil, err
			}
		}
	}
	c.announceStandalone()
	return all, nil
}

// addWorkloadRef adds the latest rollout of the Deployment that an Argo Rollout takes its template from, since the pushes go there.
func (all *answers) addWorkloadRef(ctx context.Context, a *answer) error {
	c := a.client
	if _, stored := c.source.kubeconfig(); !a.named || !a.isOf(verdict.ArgoRollout) || len(a.record.Spec.Images) > 0 || stored != nil {
		return nil //nolint:nilerr // only a cluster has the Rollout
	}
	live, err := c.readWorkload(ctx, a.record)
	if apierrors.IsNotFound(err) || (err == nil && live.Spec.WorkloadRef == "") {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s has its template in another object, and cannot be read: %w", wording.WorkloadName(a.record), protocol.Cause(err))
	}
	record, err := c.byWorkload(ctx, Target{Kind: verdict.Deployment.String(), Name: live.Spec.WorkloadRef})
	// A rollout from before the Rollout was only about the Deployment's own pods.
	if err == nil && slices.ContainsFunc(record.Spec.Owners, func(o v1.Owner) bool { return o.Kind == workload.OwnerArgoRollout }) {
		a.aside = a.record.Status.State.Final() && a.record.Spec.StartedAt.Before(&record.Spec.StartedAt)
		all.add(&answer{record: record, client: c, named: true})
	}
	return err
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
	if record.Spec.Cause.IsGitOps() {
		// A sync succeeds once it is applied, whatever becomes of the pods.
		return nil, fmt.Errorf("%s is a sync or an application, and no rollout; for a verdict, pass --commit %s", t.ID, cmp.Or(record.Status.Source.Commit, "SHA"))
	}
	record, err := c.confirm(ctx, t, record)
	if err != nil {
		return nil, err
	}
	a := &answer{record: record, client: c, byID: t.ID != "", named: true}
	if !a.byID && t.Generation == 0 && a.completed() && record.Status.WorkloadDeletedAt != nil && !a.isOf(verdict.Job) {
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
