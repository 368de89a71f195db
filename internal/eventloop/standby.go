package eventloop

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/store"
)

// settleTime is how long a watch that has opened again gets to deliver what it missed, or to say that it cannot.
const settleTime = 2 * time.Second

// Standby is what a process knows of a shared store, and of the cluster, while it does not record.
type Standby struct {
	Cluster *typed.Client
	Store   *store.History
	// Lease is as in [Config].
	Lease types.NamespacedName

	whole    atomic.Bool
	cutOff   atomic.Pointer[time.Time]
	steadyAt atomic.Pointer[time.Time]
}

// Run compares the store with the Lease every leaseInterval, until the context ends.
func (s *Standby) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
		defer cancel()
		last, err := getLeaseState(ctx, s.Cluster, s.Lease)
		if err != nil {
			s.cutOff.Store(new(time.Now()))
			return
		}
		head, err := s.Store.Head()
		s.whole.Store(err == nil && last.reachedBy(head))
	}, leaseInterval)
}

// Answers reports whether the store may be read. After history was lost it may not, until a leader has recorded the loss.
func (s *Standby) Answers() bool { return s.whole.Load() }

// Prepare starts a recorder's secondary watches, which run until the context ends.
// On becoming the leader, it then has only workloads to list. Call takeOver in place of [New].
// It lists everything again unless the standby is [Standby.Prepared].
func (s *Standby) Prepare(ctx context.Context, c Config) (takeOver func() (*Recorder, error), err error) {
	r, err := newClusterRecorder(c)
	if err != nil {
		return nil, err
	}
	watching, discard := context.WithCancel(ctx)
	waiting, wake := context.WithCancel(watching)
	r.startSecondaryWatches(watching)
	var idling sync.WaitGroup
	idling.Go(func() { s.idle(waiting, r) })
	return func() (_ *Recorder, err error) {
		warm := s.Prepared() && r.healthState.watching()
		wake()
		if idling.Wait(); !warm {
			discard()
			if r, err = newClusterRecorder(c); err != nil {
				return nil, err
			}
		}
		r.cutOff = ptr.Deref(s.cutOff.Load(), time.Time{})
		return r, r.resume()
	}, nil
}

// idle is the loop of a recorder that has no trackers yet.
func (s *Standby) idle(ctx context.Context, r *Recorder) {
	defer s.steadyAt.Store(nil)
	var brokenAt, lookedAt time.Time
	for ticks := time.Tick(settleTime / 10); ; {
		select {
		case work := <-r.inbox:
			work(ctx)
		case <-ticks:
			now := time.Now()
			if !r.healthState.watching() || now.Sub(lookedAt) > settleTime {
				brokenAt = now
				s.steadyAt.Store(nil)
			} else if now.Sub(brokenAt) > settleTime {
				s.steadyAt.Store(&now)
			}
			lookedAt = now
		case <-ctx.Done():
			return
		}
	}
}

// Prepared reports whether its watches have all been open for a while, in a process that has not been frozen.
func (s *Standby) Prepared() bool {
	at := s.steadyAt.Load()
	return at != nil && time.Since(*at) <= settleTime
}
