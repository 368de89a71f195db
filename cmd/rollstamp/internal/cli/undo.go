package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/query"
)

type undoOptions struct {
	flags    waitFlags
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
			targets, err := query.ParseTargets(args...)
			if err == nil && (len(targets) != 1 || targets[0].ID == "") {
				err = errors.New("undo takes one rollout ID, so that it cannot take back someone else's; find it with: rollstamp history")
			}
			if err := cmp.Or(err, o.flags.validate(cmd), o.reporter.validate()); err != nil {
				return o.reporter.finish(cmd.Context(), outcome{err: err})
			}
			o.reporter.settles = o.flags.Settle > 0
			var result outcome
			result.results, result.err = o.undo(cmd.Context(), a, targets[0].ID)
			return o.reporter.finish(cmd.Context(), result)
		},
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "undo even a workload that Helm, Argo CD or Flux manages")
	o.flags.addFlags(cmd)
	o.reporter.addFlags(cmd)
	return cmd
}
func (o *undoOptions) undo(ctx context.Context, a *app, id string) (query.Results, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer a.display.animate()()
	return c.Undo(ctx, o.flags.options(ctx, a), id, o.force)
}
