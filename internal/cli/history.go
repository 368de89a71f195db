package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

var allStates = []v1.State{
	v1.StateProgressing, v1.StateHeld, v1.StateSucceeded, v1.StateFailed, v1.StateSuperseded, v1.StateDeleted, v1.StateUnknown,
}

type historyOptions struct {
	*app
	printer       printer
	allNamespaces bool
	state         string
	since         time.Duration
	claims        []string
	limit         int
}

func newHistoryCommand(a *app) *cobra.Command {
	o := &historyOptions{app: a}
	cmd := &cobra.Command{
		Use:   "history [TYPE/NAME]",
		Short: "List rollouts, newest first",
		Example: `  rollstamp history deploy/web
  rollstamp history -A --state failed --since 24h`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(cmd *cobra.Command, args []string) error {
			selector, err := o.selector(args)
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), selector)
		},
	}
	o.printer.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "list across all namespaces")
	flags.StringVar(&o.state, "state", "", "only rollouts in this state")
	flags.DurationVar(&o.since, "since", 0, "only rollouts that started within this long, such as 90m")
	flags.StringArrayVar(&o.claims, "claim", nil, "only rollouts with this claim, such as commit=SHA")
	flags.IntVar(&o.limit, "limit", 0, "list no more than this many (default: all)")
	completeFlag(cmd, "state", allStates...)
	return cmd
}

func (o *historyOptions) selector(args []string) (fields.Set, error) {
	if err := o.printer.validate(); err != nil {
		return nil, err
	}
	targets, err := parseTargets(args)
	selector := fields.Set{}
	switch {
	case err != nil:
		return nil, err
	case o.since < 0 || o.limit < 0:
		return nil, errors.New("--since and --limit cannot be negative")
	case len(targets) > 1 || (len(targets) == 1 && targets[0].id != ""):
		return nil, errors.New("history takes one workload such as deploy/web, or none; for one rollout, run: rollstamp describe ID")
	case len(targets) == 1:
		selector = targets[0].fields()
	}
	if o.state != "" {
		state, known := parseState(o.state, allStates)
		if !known {
			return nil, fmt.Errorf("there is no state %q; --state takes one of %v", o.state, allStates)
		}
		selector[v1.FieldState] = string(state)
	}
	claims, err := parseClaims(o.claims)
	for key, value := range claims {
		selector[v1.FieldClaimPrefix+key] = value
	}
	return selector, err
}

func (o *historyOptions) run(ctx context.Context, selector fields.Set) error {
	c, err := o.connect()
	if err != nil {
		return err
	}
	namespace, where := c.namespace, fmt.Sprintf(" in namespace %q", c.namespace)
	if o.allNamespaces {
		namespace, where = "", ""
	}
	options := metav1.ListOptions{FieldSelector: selector.AsSelector().String(), Limit: listPage}
	if o.limit > 0 {
		options.Limit = int64(min(o.limit, listPage))
	}

	if status, err := c.client.Status(ctx); err == nil && status.Recorder != nil && status.Recorder.WriteError != "" {
		o.display.say("warning: the recorder has stopped recording, so the latest rollouts may be missing: %s", status.Recorder.WriteError)
		options.ResourceVersion = "0"
	}

	var records []v1.RolloutRecord
	tooOld := func(r v1.RolloutRecord) bool { return o.since > 0 && o.now().Sub(r.Spec.StartedAt.Time) > o.since }
	for page, err := range c.pages(ctx, namespace, options) {
		if err != nil {
			return err
		}
		listed := len(page.Items)
		kept := slices.DeleteFunc(page.Items, tooOld)
		records = append(records, kept...)
		if o.limit > 0 && len(records) >= o.limit {
			records = records[:o.limit]
			break
		}
		// Rollouts from an outage are recorded late, so one old record does not end the list. A page of them does.
		if listed == listPage && len(kept) == 0 {
			break
		}
	}
	if len(records) == 0 && o.printer.structured == nil {
		fmt.Fprintf(o.ErrOut, "No rollouts found%s.\n", where)
		return nil
	}
	return o.printer.print(o.Out, records, o.allNamespaces, o.now())
}
