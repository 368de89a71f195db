package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/query"
)

// interruptedTimeout bounds the lookup of an interrupted command's rollouts.
const interruptedTimeout = 5 * time.Second

type runOptions struct {
	waitFlags

	expect                   []string
	allowNone, requireChange bool
	undoOnFailure, force     bool

	mu      sync.Mutex
	clients map[*rest.Config]*query.Client
	// asking guards installations.
	asking        sync.Mutex
	installations map[*rest.Config]installation
	hooks         hooks
	configs       configs.Tracker
	// lastChange is when the command last changed a workload.
	lastChange atomic.Pointer[time.Time]
	// lookedAhead counts the calls of lookAhead.
	lookedAhead atomic.Int32
}

func newRunCommand(a *app) *cobra.Command {
	o := &runOptions{waitFlags: waitFlags{reporter: reporter{app: a}}, clients: map[*rest.Config]*query.Client{}, installations: map[*rest.Config]installation{}}
	o.configs.Kinds = o.kindsThatUseConfigs
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a deploy command, and wait for exactly the rollouts that it made",
		Long: "Run any command that uses your kubeconfig, learn from the API server's replies which\n" +
			"workloads it wrote, and wait for those rollouts. Seeing none is never a pass.\n\n" + exitCodeHelp,
		Example: `  rollstamp run --settle 30s --follow -- helm upgrade --install web ./chart
  rollstamp run --fail-fast --undo-on-failure -- kubectl apply -f manifests/
  rollstamp run --expect deploy/web -- ./deploy.sh`,
		RunE: func(cmd *cobra.Command, command []string) error {
			if err := cmp.Or(checkCommand(command), o.validate(cmd), o.standalone.read(cmd, "")); err != nil {
				return o.finish(cmd.Context(), outcome{err: err})
			} else if err := cmp.Or(o.readExpected(cmd.Context()), o.requireServer(cmd.Context())); err != nil {
				return o.finish(cmd.Context(), outcome{err: err})
			}
			return o.finish(cmd.Context(), o.run(cmd.Context(), command))
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringSliceVar(&o.expect, "expect", nil, "a workload, such as deploy/web, that the command must apply or at least read; a Job or a CronJob is then waited for")
	flags.BoolVar(&o.Jobs, "jobs", false, "also wait for the Jobs that the command makes beside other workloads")
	flags.BoolVar(&o.allowNone, "allow-none", false, "exit 0 if the command applied no workload")
	flags.BoolVar(&o.requireChange, "require-change", false, "exit 1 if the command changed no workload")
	flags.BoolVar(&o.undoOnFailure, "undo-on-failure", false, "undo each failed rollout that the command itself started")
	flags.BoolVar(&o.force, "force", false, "with --undo-on-failure, also undo a workload that Helm, Argo CD or Flux manages")
	o.addFlags(cmd)
	o.standalone.addFlags(cmd)
	return cmd
}

func (o *runOptions) readExpected(ctx context.Context) (err error) {
	if o.Expect, err = parseExpected(o.expect); err != nil {
		return err
	}
	for i, t := range o.Expect {
		if _, custom := verdict.KnownKinds.Find(t.Group, t.Kind); custom == nil {
			continue
		}
		c, err := o.connect(ctx)
		if err == nil {
			o.Expect[i], err = c.ResolveKind(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("--expect: %w", err)
		}
	}
	if o.force && !o.undoOnFailure {
		return errors.New("--force goes with --undo-on-failure")
	}
	return nil
}

func (o *runOptions) run(ctx context.Context, command []string) outcome {
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	summary, failure, err := o.execute(ctx, command)
	if err != nil {
		return outcome{err: err}
	}
	result := outcome{failure: failure}
	if ctx.Err() != nil {
		// Whoever sent the signal will not wait for rollouts.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), interruptedTimeout)
		defer cancel()
		deploy, _, _ := o.deployOf(ctx, summary, true)
		result.results, _ = deploy.Find(ctx, o.Claims)
		result.notes, result.err = o.explainHooks(ctx, summary.FailedHooks), errInterrupted
		return result
	}

	options := o.options(ctx)
	var impacts []*configs.Impact
	if failure == "" {
		impacts = o.configs.Impacts()
		options.Timeout = o.awaitReloaders(ctx, summary, impacts)
	}
	deploy, unjudged, err := o.deployOf(ctx, summary, failure != "")
	if result.err = err; err == nil {
		stop := o.display.animate()
		result.results, result.err = deploy.Wait(ctx, options)
		stop()
	}
	if result.notes = unjudged; result.err == nil && failure == "" {
		o.conclude(summary, &result, len(unjudged) > 0)
		result.notes = append(result.notes, configNotes(impacts, result.results)...)
	}
	if len(summary.FailedHooks) > 0 {
		o.explain(ctx, result)
		result.notes = append(o.explainHooks(ctx, summary.FailedHooks), result.notes...)
	}
	if o.undoOnFailure {
		// Once undone, the failed pods and their logs are gone.
		o.explain(ctx, result)
		defer o.display.animate()()
		if result.results, err = result.results.UndoFailures(ctx, o.options(ctx), o.force); err != nil {
			result.notes = append(result.notes, "How the undo ended is not known: "+err.Error()+".")
		}
	}
	return result
}

// execute runs the command behind the proxy. Meanwhile it shows how its rollouts fare, since a command such as helm --wait may take minutes.
func (o *runOptions) execute(ctx context.Context, command []string) (summary *proxy.Summary, failure string, err error) {
	kubeconfigs, err := o.commandKubeconfigs()
	if err != nil {
		return nil, "", err
	}
	// A closed output pipe must not kill this process and its proxy.
	// SIGPIPE is caught and not ignored, since the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The proxy outlives a signal, so that the command can clean up.
	lasting := context.WithoutCancel(ctx)
	showing, stop := context.WithCancel(lasting)
	var shows sync.WaitGroup
	defer shows.Wait()
	defer stop()
	p, err := proxy.Start(lasting, proxy.Options{
		Kubeconfigs: kubeconfigs, Command: command,
		// The mode is chosen while the command is still reading, so that its first write need not wait for that.
		OnCluster:    func(config *rest.Config) { go o.judgesAlone(showing, proxy.Reply{Config: config}) },
		BeforeUpdate: func(s proxy.Reply) { o.watchBeforeUpdate(showing, s) },
		OnChange: func(s proxy.Reply) {
			o.lastChange.Store(new(time.Now()))
			o.lookAhead(ctx, s)
			shows.Go(func() { o.show(showing, s) })
		},
		OnUnchanged: func(s proxy.Reply) { o.lookAhead(ctx, s) },
		OnConfig:    func(change configs.Change) { o.configs.Add(ctx, change) },
		OnTask: func(s proxy.Reply) {
			if h := o.hooks.add(s); s.IsHook {
				shows.Go(func() { o.watchHook(showing, h) })
			}
		},
		BeforeDeletion: func(s proxy.Reply) { o.beforeDeletion(showing, s) },
	})
	if err != nil {
		return nil, "", fmt.Errorf("cannot start the proxy: %w", err)
	}
	streams := o.IOStreams
	if !o.printer.isTable() {
		streams.Out = streams.ErrOut
	}
	failure, err = runChild(lasting, command, p.Env(), streams)
	return p.Close(), failure, err
}
