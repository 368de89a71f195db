package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/ci"
	"github.com/rollstamp/rollstamp/query"
)

const (
	forVerdict = "verdict"
	forDrained = "drained"
)

// waitFlags are what run, wait and undo share: how long to wait, for what, and how to report it.
type waitFlags struct {
	reporter
	query.WaitOptions
	until  string
	claims []string
}

func (w *waitFlags) addFlags(cmd *cobra.Command) {
	w.reporter.addFlags(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&w.Timeout, "timeout", 0, "stop waiting after this long, such as 10m (default: no limit)")
	flags.DurationVar(&w.FailFastAfter, "fail-fast", 0, "give up with exit 10 once a problem has lasted this long")
	flags.Lookup("fail-fast").NoOptDefVal = "30s"
	flags.DurationVar(&w.Settle, "settle", 0, "pass only if the new pods stay up for this long")
	flags.StringVar(&w.until, "for", forVerdict, "verdict, or drained to wait also until the old pods are gone")
	flags.BoolVar(&w.Follow, "follow", false, "if a rollout is superseded, go on with its successor")
	flags.BoolVar(&w.WaitHeld, "wait-held", false, "go on waiting while a rollout is Held")
	flags.StringArrayVar(&w.claims, "claim", nil, "attach KEY=VALUE to the rollouts that your writes start, beside the CI job's URL, run ID and commit")
	completeFlag(cmd, "for", forVerdict, forDrained)
}

func (w *waitFlags) validate(cmd *cobra.Command) error {
	w.gates, w.settles = true, w.Settle > 0
	if err := w.reporter.validate(); err != nil {
		return err
	}
	w.FailFast, w.Drained = cmd.Flags().Changed("fail-fast"), w.until == forDrained
	if w.until != forVerdict && w.until != forDrained {
		return fmt.Errorf("--for takes %s or %s, not %q", forVerdict, forDrained, w.until)
	}
	if w.Timeout < 0 || w.FailFastAfter < 0 || w.Settle < 0 {
		return errors.New("--timeout, --fail-fast and --settle cannot be negative")
	}
	typed, err := parseClaims(w.claims)
	if err != nil {
		return err
	}
	w.Claims = ci.Claims(os.Getenv)
	maps.Copy(w.Claims, typed)
	return w.Claims.Validate()
}

// options returns the wait options, with callbacks that show progress and keep the logs of failing pods.
func (w *waitFlags) options(ctx context.Context) query.WaitOptions {
	options := w.WaitOptions
	options.OnFound, options.OnEvent = func(r query.Result) { w.display.include(r.Record) }, w.display.tell
	options.OnUpdate = func(r query.Result) {
		w.display.update(r.Record)
		w.logs.keep(ctx, r)
	}
	return options
}

// await connects, calls ask to wait for rollouts, and reports how they ended.
func (w *waitFlags) await(ctx context.Context, ask func(*cluster, query.WaitOptions) (query.Results, error)) error {
	var results query.Results
	c, err := w.connect(ctx)
	if err == nil {
		stop := w.display.animate()
		results, err = ask(c, w.options(ctx))
		stop()
	}
	return w.finish(ctx, outcome{results: results, err: err})
}

func parseExpected(names []string) (expected []query.Target, err error) {
	for _, name := range names {
		t, err := query.ParseTargets(name)
		if err != nil || t[0].ID != "" {
			return nil, fmt.Errorf("--expect takes a workload such as deploy/web, not %q", name)
		}
		expected = append(expected, t...)
	}
	return expected, nil
}
