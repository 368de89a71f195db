package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/query"
)

func newUndoCommand(a *app) *cobra.Command {
	w, force := &waitFlags{reporter: reporter{app: a}}, false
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
			if err := cmp.Or(err, w.validate(cmd)); err != nil {
				return w.finish(cmd.Context(), outcome{err: err})
			}
			return w.await(cmd.Context(), func(c *cluster, options query.WaitOptions) (query.Results, error) {
				return c.Undo(cmd.Context(), options, targets[0].ID, force)
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "undo even a workload that Helm, Argo CD or Flux manages")
	w.addFlags(cmd)
	return cmd
}
