package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/query"
)

// undoAttempts allows for an autoscaler, whose writes also break the precondition.
const undoAttempts = 5

type undoOptions struct {
	waiter   waiter
	claimer  claimer
	reporter reporter
	force    bool
}

func newUndoCommand(a *app) *cobra.Command {
	o := &undoOptions{reporter: reporter{app: a, gates: true}}
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Take back one rollout, unless someone has pushed since",
		Long: "Undo a rollout: restore the last earlier template that ran well, and wait for that.\n" +
			"If the rollout is no longer the current one, nothing is changed and the exit code is 11.\n\n" + exitCodeHelp,
		Example:           "  rollstamp undo 01kd9x3v7q8m2n4p6r8t0w2y4z",
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := parseTargets(args)
			if err == nil && (len(targets) != 1 || targets[0].id == "") {
				err = errors.New("undo takes one rollout ID, so that it cannot take back someone else's; find it with: rollstamp history")
			}
			if err := cmp.Or(err, o.waiter.validate(cmd), o.claimer.validate(), o.reporter.validate()); err != nil {
				return o.reporter.finish(cmd.Context(), outcome{err: err})
			}
			o.reporter.settles = o.waiter.settle > 0
			var result outcome
			result.answers, result.err = o.waiter.wait(cmd.Context(), a.display, func(ctx context.Context) (answers, error) {
				return o.begin(ctx, targets[0].id)
			})
			return o.reporter.finish(cmd.Context(), result)
		},
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "undo even a workload that Helm, Argo CD or Flux manages")
	o.waiter.addFlags(cmd)
	o.claimer.addFlags(cmd)
	o.reporter.addFlags(cmd)
	return cmd
}

func (o *undoOptions) begin(ctx context.Context, id string) (answers, error) {
	c, err := o.reporter.connect(ctx)
	if err != nil {
		return nil, err
	}
	c.patient = true
	record, err := c.byID(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.Spec.Workload.Name == "" {
		return nil, fmt.Errorf("rollout %s cannot be undone: %s", id, record.Status.Message)
	}
	if record.Name != id {
		return nil, fmt.Errorf("%s only joined rollout %s by %s, which is not yours to undo; to take back that write, write the former value again",
			id, record.Name, query.ActorName(record.Spec.Actor))
	}
	undo, err := c.undo(ctx, record, o.force)
	if late := (*tooLate)(nil); errors.As(err, &late) {
		return answers{{record: record, cluster: c, ruling: &ruling{late.code, "Not undone", late.reason}}}, nil
	} else if err != nil {
		return nil, err
	}
	o.claimer.attach(ctx, undo)
	return answers{undo}, nil
}

// tooLate means that a rollout is no longer the current one.
type tooLate struct {
	code   exitCode
	reason string
}

func (e *tooLate) Error() string { return e.reason }

func (c *cluster) workloads() restore.Client { return restore.Client{Config: c.config} }

// undo restores the template before a rollout, and returns the rollout that this starts. It passes over the templates that the rollout only restarted.
func (c *cluster) undo(ctx context.Context, r *v1.RolloutRecord, force bool, restarted ...string) (*answer, error) {
	if r.Spec.Cause == v1.CauseScale {
		return nil, fmt.Errorf("rollout %s changed no template; to take it back, write the former replicas, partition or ordinals again", r.Name)
	}
	for range undoAttempts {
		// The history is read after the workload, so it covers the generation that the patch will demand.
		live, err := c.workloads().Get(ctx, r)
		if apierrors.IsNotFound(err) {
			return nil, &tooLate{exitDeleted, "the workload has been deleted, so nothing was changed"}
		} else if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", query.WorkloadName(r), query.Cause(err))
		}
		good, err := c.lastGood(ctx, r, restarted)
		if err != nil {
			return nil, err
		}
		if manager := live.Manager(); manager != nil && !force {
			return nil, fmt.Errorf("%s manages %s, and would not know of the change; %s, or pass --force", manager.Name, query.WorkloadName(r), manager.Advice)
		}
		reply, err := c.workloads().Restore(ctx, live, good.Spec.TemplateDigest)
		switch {
		case errors.Is(err, restore.ErrChanged):
			continue
		case errors.Is(err, restore.ErrPruned):
			return nil, fmt.Errorf("the revision of rollout %s (%s) has been pruned by revisionHistoryLimit; deploy it again from its source", good.Name, imageList(good))
		case err != nil:
			return nil, fmt.Errorf("cannot restore %s: %w", query.WorkloadName(r), query.Cause(err))
		}
		c.display.say("%s: restored the template of rollout %s, with %s", query.WorkloadName(r), good.Name, imageList(good))
		remarks := []string{"this undoes " + r.Name}
		if good.Status.DegradedAt != nil {
			remarks = append(remarks, "beware that a pod of this template went wrong at "+formatTime(good.Status.DegradedAt))
		}
		record, err := c.byReply(ctx, reply, seenCommitted)
		return &answer{record: record, cluster: c, own: true, remarks: remarks}, err
	}
	return nil, fmt.Errorf("%s is being written too often to be undone safely; try again", query.WorkloadName(r))
}

// lastGood returns the latest rollout before r whose template was another and ran well, provided that r is the newest.
func (c *cluster) lastGood(ctx context.Context, r *v1.RolloutRecord, restarted []string) (*v1.RolloutRecord, error) {
	// Records come newest first, so what a template did last counts.
	ruledOut := append([]string{r.Spec.TemplateDigest}, restarted...)
	s, err := c.search(ctx, r.Namespace, sameWorkload(r), func(newest, earlier *v1.RolloutRecord) bool {
		if query.RanBadly(earlier) {
			ruledOut = append(ruledOut, earlier.Spec.TemplateDigest)
		}
		return newest.Name != r.Name || (query.RanPods(earlier) && !slices.Contains(ruledOut, earlier.Spec.TemplateDigest))
	})
	switch {
	case err != nil:
		return nil, err
	case s.newest != nil && s.newest.Name != r.Name:
		return nil, &tooLate{exitSuperseded, fmt.Sprintf("%s has since pushed %s, in rollout %s, so nothing was changed",
			query.ActorName(s.newest.Spec.Actor), imageList(s.newest), s.newest.Name)}
	case s.found == nil:
		return nil, fmt.Errorf("no earlier template of %s is recorded as having run well, so there is nothing to go back to; push a fix", query.WorkloadName(r))
	}
	return s.found, nil
}
