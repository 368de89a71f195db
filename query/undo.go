package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// undoAttempts bounds the retries of the patch, whose precondition also fails when an autoscaler writes to the workload.
const undoAttempts = 5

// Undo restores the last pod template that ran well before the rollout id, and waits for the rollout that this starts.
// It implements `rollstamp undo`. If someone has pushed since, nothing is changed and the result has ExitSuperseded.
// A workload that Helm, Argo CD or Flux manages is refused unless force is true, and so is one whose canaries Argo Rollouts or Flagger runs.
// Only a Deployment, a StatefulSet or a DaemonSet can be undone. For any other kind, the error says how to go back.
func (c *Client) Undo(ctx context.Context, options WaitOptions, id string, force bool) (Results, error) {
	t, err := Target{ID: id}.normalized()
	if err != nil || t.ID == "" {
		return nil, fmt.Errorf("%q is no rollout ID", id)
	}
	return (*waiter)(&options).wait(ctx, func(ctx context.Context) (answers, error) {
		return c.patiently().beginUndo(ctx, t.ID, force, options.Claims)
	})
}

func (c *Client) beginUndo(ctx context.Context, id string, force bool, claims v1.Claims) (answers, error) {
	record, err := c.byID(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.Spec.Workload.Name == "" {
		return nil, fmt.Errorf("rollout %s cannot be undone: %s", id, record.Status.Message)
	}
	if record.Name != id {
		return nil, fmt.Errorf("%s only joined rollout %s by %s, which is not yours to undo; to take back that write, write the former value again",
			id, record.Name, wording.ActorName(record.Spec.Actor))
	}
	undo, err := c.undo(ctx, record, force)
	if late := (*tooLate)(nil); errors.As(err, &late) {
		return answers{{record: record, client: c, override: &override{late.code, "Not undone", late.reason}}}, nil
	} else if err != nil {
		return nil, err
	}
	undo.claim(ctx, claims)
	return answers{undo}, nil
}

// tooLate means that a rollout is no longer the current one.
type tooLate struct {
	code   ExitCode
	reason string
}

func (e *tooLate) Error() string { return e.reason }

var errUndoUnknown = errors.New("the former template was restored, and how that ended is not known")

// undo restores the last good template before r, and returns the rollout that this starts.
// The templates in restarted are skipped, since r only restarted them.
func (c *Client) undo(ctx context.Context, r *v1.RolloutRecord, force bool, restarted ...string) (*answer, error) {
	if r.Spec.Cause == v1.CauseScale {
		return nil, fmt.Errorf("rollout %s changed no template; to take it back, write the former replicas, partition or ordinals again", r.Name)
	}
	if err := refuseUndo(r, force); err != nil {
		return nil, err
	}
	config, err := c.source.kubeconfig()
	if err != nil {
		return nil, err
	}
	for range undoAttempts {
		// The history is read after the workload, so it includes the generation in the patch's precondition.
		live, err := c.readWorkload(ctx, r)
		if apierrors.IsNotFound(err) {
			return nil, &tooLate{ExitDeleted, "the workload has been deleted, so nothing was changed"}
		} else if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", wording.WorkloadName(r), protocol.Cause(err))
		}
		good, err := c.lastGood(ctx, r, restarted)
		if err != nil {
			return nil, err
		}
		if manager := live.Manager(); manager != nil && !force {
			return nil, fmt.Errorf("%s manages %s, and would not know of the change; %s, or pass --force", manager.Name, wording.WorkloadName(r), manager.Advice)
		}
		reply, err := restore.Client{Config: config}.Restore(ctx, live, good.Spec.TemplateDigest)
		switch {
		case errors.Is(err, restore.ErrChanged):
			continue
		case errors.Is(err, restore.ErrPruned):
			return nil, fmt.Errorf("the revision of rollout %s (%s) has been pruned by revisionHistoryLimit; deploy it again from its source", good.Name, wording.Images(good))
		case err != nil:
			return nil, fmt.Errorf("cannot restore %s: %w", wording.WorkloadName(r), protocol.Cause(err))
		}
		c.say("%s: restored the template of rollout %s, with %s", wording.WorkloadName(r), good.Name, wording.Images(good))
		remarks := []string{"this undoes " + r.Name}
		if good.Status.DegradedAt != nil {
			remarks = append(remarks, "beware that a pod of this template went wrong at "+wording.MicroTime(good.Status.DegradedAt))
		}
		record, err := c.byReply(ctx, reply, seenCommitted)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errUndoUnknown, err)
		}
		return &answer{record: record, client: c, own: true, remarks: remarks}, nil
	}
	return nil, fmt.Errorf("%s is being written too often to be undone safely; try again", wording.WorkloadName(r))
}

// lastGood returns the latest rollout before r that had a different template and ran well.
// It fails with tooLate unless r is the newest rollout.
func (c *Client) lastGood(ctx context.Context, r *v1.RolloutRecord, restarted []string) (*v1.RolloutRecord, error) {
	// Records come newest first, so a template that ran badly in its latest rollout is ruled out even if it ran well earlier.
	ruledOut := append([]string{r.Spec.TemplateDigest}, restarted...)
	s, err := c.search(ctx, r.Namespace, sameWorkload(r), func(newest, earlier *v1.RolloutRecord) bool {
		if timeline.RanBadly(earlier) {
			ruledOut = append(ruledOut, earlier.Spec.TemplateDigest)
		}
		return newest.Name != r.Name || (timeline.RanPods(earlier) && !slices.Contains(ruledOut, earlier.Spec.TemplateDigest))
	})
	switch {
	case err != nil:
		return nil, err
	case s.newest != nil && s.newest.Name != r.Name:
		return nil, &tooLate{ExitSuperseded, fmt.Sprintf("%s has since pushed %s, in rollout %s, so nothing was changed",
			wording.ActorName(s.newest.Spec.Actor), wording.Images(s.newest), s.newest.Name)}
	case s.found == nil:
		return nil, fmt.Errorf("no earlier template of %s is recorded as having run well, so there is nothing to go back to; push a fix", wording.WorkloadName(r))
	}
	return s.found, nil
}
