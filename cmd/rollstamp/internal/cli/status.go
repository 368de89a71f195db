package cli

import "github.com/spf13/cobra"

func newStatusCommand(a *app) *cobra.Command {
	q, r := &question{app: a}, &reporter{app: a}
	cmd := &cobra.Command{
		Use:   "status " + questionUsage,
		Short: "Say how rollouts stand, without waiting",
		Long:  "Say how rollouts stand now. The lookups and exit codes are those of wait.\n\n" + exitCodeHelp,
		Example: `  rollstamp status 01kd9x3v7q8m2n4p6r8t0w2y4z
  rollstamp status deploy/web
  rollstamp status --commit 4e1a9c2 -n shop
  rollstamp status deploy/web --generation 7 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.validate(); err != nil {
				return err
			}
			if err := q.read(cmd, args); err != nil {
				return err
			}
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			if q.commit.SHA != "" {
				all, err := c.StatusOfCommit(cmd.Context(), q.commit)
				return r.finish(cmd.Context(), outcome{results: all, err: err})
			}
			all, err := c.Status(cmd.Context(), q.targets...)
			return r.finish(cmd.Context(), outcome{results: all, err: err})
		},
	}
	q.addFlags(cmd)
	r.addFlags(cmd)
	a.addDBFlag(cmd)
	return cmd
}
