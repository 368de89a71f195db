package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/query"
)

func newWaitCommand(a *app) *cobra.Command {
	q, w := &question{app: a}, &waitFlags{reporter: reporter{app: a}}
	var expect []string
	cmd := &cobra.Command{
		Use:   "wait " + questionUsage,
		Short: "Wait until rollouts end, and say how",
		Long:  "Wait until rollouts end or are held, showing progress and problems meanwhile.\n\n" + exitCodeHelp,
		Example: `  kubectl apply -f web.yaml -o json | rollstamp wait -f -
  kubectl set image deploy/web app=shop/web:2.1 -o json | rollstamp wait -f - --fail-fast
  git push && rollstamp wait --commit "$(git rev-parse HEAD)" -n shop
  rollstamp wait deploy/web --image shop/web:2.1 --timeout 10m
  rollstamp wait 01kd9x3v7q8m2n4p6r8t0w2y4z --settle 30s --follow`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := w.validate(cmd); err != nil {
				return w.finish(cmd.Context(), outcome{err: err})
			} else if len(w.claims) > 0 && len(q.files) == 0 {
				return errors.New("--claim goes with -f, since only a reply shows that the write was yours")
			} else if w.Expect, err = parseExpected(expect); err != nil {
				return w.finish(cmd.Context(), outcome{err: err})
			} else if err := q.read(cmd, args); err != nil {
				return w.finish(cmd.Context(), outcome{err: err})
			}
			return w.await(cmd.Context(), func(c *cluster, options query.WaitOptions) (query.Results, error) {
				if q.commit.SHA != "" {
					return c.WaitCommit(cmd.Context(), options, q.commit)
				}
				return c.Wait(cmd.Context(), options, q.targets...)
			})
		},
	}
	cmd.Flags().BoolVar(&w.Jobs, "jobs", false, "also wait for the Jobs that -f holds beside other workloads")
	cmd.Flags().StringSliceVar(&expect, "expect", nil, "a workload that -f must hold, such as cronjob/backup; a Job or a CronJob is then waited for")
	q.addFlags(cmd)
	w.addFlags(cmd)
	return cmd
}
