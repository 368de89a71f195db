package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
)

type runOptions struct {
	*app
	waiter   waiter
	claimer  claimer
	reporter reporter

	expect                   []string
	expected                 []target
	allowNone, requireChange bool
	undoOnFailure, force     bool

	mu       sync.Mutex
	clusters map[*rest.Config]*cluster
}

func newRunCommand(a *app) *cobra.Command {
	o := &runOptions{app: a, reporter: reporter{app: a, gates: true}, clusters: map[*rest.Config]*cluster{}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a deploy command, and wait for exactly the rollouts that it made",
		Long: "Run any command that uses your kubeconfig, learn from the API server's replies which\n" +
			"workloads it wrote, and wait for those rollouts. Seeing none is never a pass.\n\n" + exitCodeHelp,
		Example: `  rollstamp run --settle 30s --follow -- helm upgrade --install web ./chart
  rollstamp run --fail-fast --undo-on-failure -- kubectl apply -f manifests/
  rollstamp run --expect deploy/web -- ./deploy.sh`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if err := cmp.Or(checkCommand(command), o.readExpected(), o.waiter.validate(cmd), o.claimer.validate(), o.reporter.validate()); err != nil {
				return o.reporter.finish(cmd.Context(), outcome{err: err})
			}
			o.reporter.settles = o.waiter.settle > 0
			return o.reporter.finish(cmd.Context(), o.run(cmd.Context(), command))
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringSliceVar(&o.expect, "expect", nil, "a workload, such as deploy/web, that the command must apply or at least read")
	flags.BoolVar(&o.allowNone, "allow-none", false, "exit 0 if the command applied no workload")
	flags.BoolVar(&o.requireChange, "require-change", false, "exit 1 if the command changed no workload")
	flags.BoolVar(&o.undoOnFailure, "undo-on-failure", false, "undo each failed rollout that the command itself started")
	flags.BoolVar(&o.force, "force", false, "with --undo-on-failure, also undo a workload that Helm, Argo CD or Flux manages")
	o.waiter.addFlags(cmd)
	o.claimer.addFlags(cmd)
	o.reporter.addFlags(cmd)
	return cmd
}

func (o *runOptions) readExpected() error {
	for _, name := range o.expect {
		t, err := parseTarget(name)
		if err != nil || t.id != "" {
			return fmt.Errorf("--expect takes a workload such as deploy/web, not %q", name)
		}
		o.expected = append(o.expected, t)
	}
	if o.force && !o.undoOnFailure {
		return errors.New("--force goes with --undo-on-failure")
	}
	return nil
}

func (o *runOptions) run(ctx context.Context, command []string) outcome {
	account, failure, err := o.execute(ctx, command)
	if err != nil {
		return outcome{err: err}
	}
	result := outcome{failure: failure}
	for _, hook := range account.FailedHooks {
		result.notes = append(result.notes, fmt.Sprintf("The Helm hook %s failed; see why with: kubectl logs %s", hook, hook))
	}
	if ctx.Err() != nil {
		// Whoever sent the signal will not wait for rollouts.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookTimeout)
		defer cancel()
		result.answers, _ = o.lookUp(ctx, account, true)
		result.err = errInterrupted
		return result
	}

	result.answers, result.err = o.waiter.wait(ctx, o.display, func(ctx context.Context) (answers, error) {
		return o.lookUp(ctx, account, failure != "")
	})
	if result.err == nil && failure == "" {
		o.conclude(account, &result)
	}
	if o.undoOnFailure {
		o.undoFailures(ctx, &result)
	}
	return result
}

// execute runs the command behind the proxy. Meanwhile it shows how its rollouts fare, since a command such as helm --wait may take minutes.
func (o *runOptions) execute(ctx context.Context, command []string) (account *proxy.Account, failure string, err error) {
	kubeconfigs, err := o.commandKubeconfigs()
	if err != nil {
		return nil, "", err
	}
	// A reader of our output that goes away must not take the proxy with it. Ignoring the signal would pass to the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The proxy outlives a signal, so that the command can clean up.
	ctx = context.WithoutCancel(ctx)
	showing, stop := context.WithCancel(ctx)
	var shows sync.WaitGroup
	defer shows.Wait()
	defer stop()
	p, err := proxy.Start(ctx, proxy.Options{
		Kubeconfigs: kubeconfigs, Command: command,
		OnChange: func(s proxy.Sighting) { shows.Go(func() { o.show(showing, s) }) },
	})
	if err != nil {
		return nil, "", fmt.Errorf("cannot start the proxy: %w", err)
	}
	streams := o.IOStreams
	if !o.reporter.printer.isTable() {
		streams.Out = streams.ErrOut
	}
	failure, err = runChild(ctx, command, p.Env(), streams)
	return p.Close(), failure, err
}

// show gives up quietly. Whatever stops it will be met again, and said, once the command has ended.
func (o *runOptions) show(ctx context.Context, s proxy.Sighting) {
	a, err := o.answerFor(ctx, s)
	if err != nil || a.record.Name == "" {
		return
	}
	o.display.update(a.record)
	// A tool that rolls back by itself takes the failed pods, and their logs, with it.
	for versions, ticks := a.cluster.follow(ctx, a.record), time.Tick(logInterval); ; a.cluster.keepLogs(ctx, a) {
		select {
		case v := <-versions:
			if v.err != nil {
				return
			}
			a.update(v.record)
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (o *runOptions) undoFailures(ctx context.Context, result *outcome) {
	// Once undone, the failed pods and their logs are gone.
	o.reporter.explain(ctx, *result)
	var undos answers
	for _, a := range result.answers {
		if a.code(o.reporter.accepted) != exitFailed || a.takenBack {
			continue
		}
		if a.scale != nil && a.completed() && a.scale.rollout.Completed.IsZero() {
			a.remarks = append(a.remarks, "it was not undone, since only its scale failed")
			continue
		}
		if !a.own {
			a.remarks = append(a.remarks, "it was not undone, since this command did not start it")
			continue
		}
		undo, err := a.cluster.undo(ctx, a.record, o.force, a.restarted...)
		if err != nil {
			a.remarks = append(a.remarks, "it was not undone: "+err.Error())
			continue
		}
		// One that --fail-fast gave up on was still open, and the undo has superseded it.
		if record, err := a.cluster.client.Get(ctx, a.record.Namespace, a.record.Name); err == nil {
			a.record = record
		}
		a.remarks = append(a.remarks, "rollout "+undo.record.Name+" undoes it")
		o.claimer.attach(ctx, undo)
		undos = append(undos, undo)
	}
	plain := waiter{timeout: o.waiter.timeout, failFast: o.waiter.failFast, failsFast: o.waiter.failsFast}
	if _, err := plain.wait(ctx, o.display, func(context.Context) (answers, error) { return undos, nil }); err != nil {
		result.notes = append(result.notes, "How the undo ended is not known: "+err.Error()+".")
	}
	for _, undo := range undos {
		undo.aside = undo.completed() && undo.ruling == nil
		result.answers.add(undo)
	}
}
