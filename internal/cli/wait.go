package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	forVerdict = "verdict"
	forDrained = "drained"
	// lastLookTimeout bounds the read that tells a rollout that is still open from a connection that has died.
	lastLookTimeout = 2 * time.Second
)

type waitOptions struct {
	question
	timeout  time.Duration
	until    string
	waitHeld bool
}

func newWaitCommand(a *app) *cobra.Command {
	o := &waitOptions{question: question{app: a}}
	cmd := &cobra.Command{
		Use:   "wait " + questionUsage,
		Short: "Wait until rollouts end, and say how",
		Long:  "Wait until rollouts end or are held, showing progress and problems meanwhile.\n\n" + exitCodeHelp,
		Example: `  kubectl apply -f web.yaml -o json | rollstamp wait -f -
  kubectl set image deploy/web app=shop/web:2.1 -o json | rollstamp wait -f - --timeout 10m
  rollstamp wait deploy/web --image shop/web:2.1
  rollstamp wait 01kd9x3v7q8m2n4p6r8t0w2y4z --ok superseded`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.until != forVerdict && o.until != forDrained {
				return fmt.Errorf("--for takes %s or %s, not %q", forVerdict, forDrained, o.until)
			}
			if o.timeout < 0 {
				return errors.New("--timeout cannot be negative; leave it out to wait without a limit")
			}
			if err := o.read(cmd, args); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}
	o.addFlags(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&o.timeout, "timeout", 0, "stop waiting after this long, such as 10m (default: no limit)")
	flags.StringVar(&o.until, "for", forVerdict, "verdict, or drained to wait also until the old pods are gone")
	flags.BoolVar(&o.waitHeld, "wait-held", false, "go on waiting while a rollout is Held")
	completeFlag(cmd, "for", forVerdict, forDrained)
	return cmd
}

func (o *waitOptions) run(ctx context.Context) error {
	c, err := o.connect()
	if err != nil {
		return err
	}
	c.patient = true
	// The lookup gets a moment at least, so that a short time-out still yields a state.
	lookup, waiting := ctx, ctx
	if o.timeout > 0 {
		var cancelLookup, cancelWaiting context.CancelFunc
		lookup, cancelLookup = context.WithTimeout(ctx, max(o.timeout, lastLookTimeout))
		defer cancelLookup()
		waiting, cancelWaiting = context.WithTimeout(ctx, o.timeout)
		defer cancelWaiting()
	}
	answers, err := o.resolve(lookup, c)
	if err != nil {
		return err
	}

	group, waiting := errgroup.WithContext(waiting)
	for i := range answers {
		group.Go(func() error {
			if err := o.follow(waiting, c, &answers[i]); err != nil || o.settled(answers[i]) {
				return err
			}
			return o.lookLast(ctx, c, &answers[i])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return o.report(answers)
}

func (o *waitOptions) settled(a answer) bool {
	status := a.record.Status
	if status.State == v1.StateHeld {
		return !o.waitHeld
	}
	draining := o.until == forDrained && a.completed() && status.DrainedAt == nil && status.WorkloadDeletedAt == nil
	return status.State.Final() && !draining
}

// follow keeps an answer current until it is settled or the context ends.
func (o *waitOptions) follow(ctx context.Context, c *cluster, a *answer) error {
	if o.settled(*a) {
		return nil
	}
	show := c.notices.follow(a.record)
	namespace, id := a.record.Namespace, a.record.Name
	for refusedSince := (time.Time{}); ; {
		err := c.watch(ctx, a.record, func(record *v1.RolloutRecord) bool {
			a.record = record
			show(record)
			return o.settled(*a)
		})
		if o.settled(*a) || !pause(ctx, retryInterval) {
			return nil
		}
		record, getErr := c.get(ctx, namespace, id)
		if getErr == nil {
			a.record = record
			show(record)
		}
		if o.settled(*a) || ctx.Err() != nil {
			return nil
		}
		// An API server that is starting refuses for a moment what it will soon allow.
		switch refusal := firstRefusal(getErr, err); {
		case refusal == nil:
			refusedSince = time.Time{}
		case refusedSince.IsZero():
			refusedSince = time.Now()
		case time.Since(refusedSince) > firstContactPatience:
			return c.explain(ctx, refusal, namespace)
		}
	}
}

func firstRefusal(errs ...error) error {
	for _, err := range errs {
		if err != nil && !transient(err) {
			return err
		}
	}
	return nil
}

// lookLast reads the record once more at the time-out. If that fails there is no answer, not an open rollout.
func (o *waitOptions) lookLast(ctx context.Context, c *cluster, a *answer) error {
	look, cancel := context.WithTimeout(ctx, lastLookTimeout)
	defer cancel()
	record, err := c.client.Get(look, a.record.Namespace, a.record.Name)
	if err != nil {
		return c.explain(ctx, err, a.record.Namespace)
	}
	a.record = record
	a.undrained = a.completed() && !o.settled(*a)
	return nil
}

// watch passes on each later version of a record, until that returns true or the watch ends.
func (c *cluster) watch(ctx context.Context, from *v1.RolloutRecord, done func(*v1.RolloutRecord) bool) error {
	watcher, err := c.client.Watch(ctx, from.Namespace, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", from.Name).String(),
		ResourceVersion: from.ResourceVersion,
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if record, ok := event.Object.(*v1.RolloutRecord); !ok || done(record) {
			break
		}
	}
	return nil
}
