package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/query"
)

type waitOptions struct {
	question question
	flags    waitFlags
	reporter reporter
}

func newWaitCommand(a *app) *cobra.Command {
	o := &waitOptions{question: question{app: a}, reporter: reporter{app: a, gates: true}}
	cmd := &cobra.Command{
		Use:   "wait " + questionUsage,
		Short: "Wait until rollouts end, and say how",
		Long:  "Wait until rollouts end or are held, showing progress and problems meanwhile.\n\n" + exitCodeHelp,
		Example: `  kubectl apply -f web.yaml -o json | rollstamp wait -f -
  kubectl set image deploy/web app=shop/web:2.1 -o json | rollstamp wait -f - --fail-fast
  rollstamp wait deploy/web --image shop/web:2.1 --timeout 10m
  rollstamp wait 01kd9x3v7q8m2n4p6r8t0w2y4z --settle 30s --follow`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(o.flags.validate(cmd), o.reporter.validate()); err != nil {
				return o.reporter.finish(cmd.Context(), outcome{err: err})
			}
			if len(o.flags.claims) > 0 && len(o.question.files) == 0 {
				return errors.New("--claim goes with -f, since only a reply shows that the write was yours")
			}
			o.reporter.settles = o.flags.Settle > 0
			var result outcome
			if result.err = o.question.read(cmd, args); result.err == nil {
				result.results, result.err = o.wait(cmd.Context(), a)
			}
			return o.reporter.finish(cmd.Context(), result)
		},
	}
	o.question.addFlags(cmd)
	o.flags.addFlags(cmd)
	o.reporter.addFlags(cmd)
	return cmd
}

func (o *waitOptions) wait(ctx context.Context, a *app) (query.Results, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer a.display.animate()()
	return c.Wait(ctx, o.flags.options(ctx, a), o.question.targets...)
}
