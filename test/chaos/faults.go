package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

// target keeps apart the faults that could not strike together.
type target int

const (
	recorder target = iota
	webhook
	apiServer
	watches
	clocks
	readers
	database
	// history is struck alone, since noticing its loss takes the Lease to be current.
	history
)

type fault struct {
	name   string
	target target
	// inject returns once it has undone the fault.
	inject func(ctx context.Context, r *round, dice *rand.Rand) error
}

// faults strike whichever store there is.
var faults = []fault{
	{"recorder killed", recorder, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return whileDown(func() error { return sleep(ctx, between(dice, 0, 3*time.Second)) }, r.leader.Process)
	}},
	{"recorder down past the deadline, under quick pushes", recorder, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return whileDown(func() error {
			r.burst(ctx, dice)
			return sleep(ctx, deadline+time.Second)
		}, r.recorders()...)
	}},
	{"recorder frozen", recorder, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return errors.Join(r.leader.Signal(syscall.SIGSTOP), sleep(ctx, between(dice, time.Second, 2*deadline)), r.leader.Signal(syscall.SIGCONT))
	}},
	{"one webhook replica killed", webhook, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return whileDown(func() error { return sleep(ctx, between(dice, 0, 3*time.Second)) }, r.Replicas[dice.IntN(2)].Process)
	}},
	{"all webhook replicas killed", webhook, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return whileDown(func() error { return sleep(ctx, between(dice, time.Second, 5*time.Second)) }, r.Replicas[0].Process, r.Replicas[1].Process)
	}},
	{"API server killed", apiServer, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return cmp.Or(whileDown(func() error { return sleep(ctx, between(dice, 0, 2*time.Second)) }, r.cluster.APIServer), r.cluster.AwaitAPIServer(ctx))
	}},
	{"watches cannot resume", watches, func(ctx context.Context, r *round, dice *rand.Rand) error {
		l := r.recorderLink
		l.compacted.Store(true)
		defer l.compacted.Store(false)
		l.severed.Store(true)
		l.cutWatches()
		r.burst(ctx, dice)
		l.severed.Store(false)
		return sleep(ctx, 4*time.Second)
	}},
	{"pod, namespace and CronJob watches lag", watches, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return holdBack(ctx, &r.recorderLink.podLag, dice)
	}},
	{"workload watches lag", watches, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return holdBack(ctx, &r.recorderLink.workloadLag, dice)
	}},
	{"clock jumps an hour ahead", clocks, func(ctx context.Context, r *round, dice *rand.Rand) error { return r.jump(ctx, dice, time.Hour) }},
	{"clock jumps an hour back", clocks, func(ctx context.Context, r *round, dice *rand.Rand) error { return r.jump(ctx, dice, -time.Hour) }},
	{"readers stall", readers, func(ctx context.Context, r *round, _ *rand.Rand) error { return r.stall(ctx) }},
}

// deal returns the faults in the order of a seed.
func deal(kinds []fault, seed uint64, n int) (dealt []fault) {
	for dice := rand.New(rand.NewPCG(seed, 0)); len(dealt) < n; {
		for _, i := range dice.Perm(len(kinds)) {
			dealt = append(dealt, kinds[i])
		}
	}
	return dealt[:n]
}

// awaitProgress returns once a copy of the history from before the call is sure to be behind the Lease.
func (r *round) awaitProgress(ctx context.Context) error {
	// The Lease trails the history, so that takes its third change.
	var positions []int
	return until(ctx, "the history to move on", func() (bool, error) {
		position, err := r.LeasePosition(ctx)
		positions = slices.Compact(append(positions, position))
		return len(positions) > 3, err
	})
}

func (w *world) recorders() (all []*controlplane.Process) {
	for _, server := range w.Recorders {
		all = append(all, server.Process)
	}
	return all
}

func whileDown(meanwhile func() error, processes ...*controlplane.Process) error {
	for _, p := range processes {
		p.Kill()
	}
	errs := []error{meanwhile()}
	for _, p := range processes {
		errs = append(errs, p.Start())
	}
	return errors.Join(errs...)
}

// holdBack lasts until the last event that it held has been delivered, since the recorder is behind until then.
func holdBack(ctx context.Context, l *lag, dice *rand.Rand) error {
	l.by.Store(int64(between(dice, time.Second, deadline+2*time.Second)))
	err := sleep(ctx, deadline+2*time.Second)
	l.by.Store(0)
	return cmp.Or(err, until(ctx, "the events that were held back", func() (bool, error) { return l.held.Load() == 0, nil }))
}

// jump moves the recorder's clock, and half of the time the webhook's too. They hear of it when their watches reopen.
func (w *world) jump(ctx context.Context, dice *rand.Rand, by time.Duration) error {
	set := func(l *link, skew time.Duration) {
		l.skew.Store(int64(skew))
		l.cutWatches()
	}
	for _, l := range []*link{w.recorderLink, w.webhookLink}[:1+dice.IntN(2)] {
		set(l, by)
		defer set(l, 0)
	}
	return sleep(ctx, 5*time.Second)
}

// stall opens watches on every record, and reads none of them until the round ends.
func (r *round) stall(ctx context.Context) error {
	client, err := rest.HTTPClientFor(r.cluster.Config)
	if err != nil {
		return err
	}
	for range 10 {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.cluster.Config.Host+"/apis/rollstamp.dev/v1/rolloutrecords?watch=true", nil)
		if err != nil {
			return err
		}
		// Another fault may keep it from opening.
		if response, err := client.Do(request); err == nil {
			context.AfterFunc(ctx, func() { _ = response.Body.Close() })
		}
	}
	return sleep(ctx, 3*time.Second)
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(dice.Int64N(int64(most-least)))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func until(ctx context.Context, what string, done func() (bool, error)) error {
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(context.Context) (bool, error) { return done() }); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
