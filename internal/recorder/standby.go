package recorder

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/store"
)

// Standby is what a process knows of a shared store, and of the cluster, while it does not record.
type Standby struct {
	Cluster kubernetes.Interface
	Store   store.Store
	// Lease is as in [Config].
	Lease types.NamespacedName

	whole  atomic.Bool
	cutOff atomic.Pointer[time.Time]
	next   atomic.Pointer[Recorder]
}

// Run keeps it current until the context ends.
func (s *Standby) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
		defer cancel()
		last, err := getMark(ctx, s.Cluster, s.Lease)
		if err != nil {
			s.cutOff.Store(new(time.Now()))
			return
		}
		head, err := s.Store.Head()
		s.whole.Store(err == nil && last.reachedBy(head))
	}, leaseInterval)
}

// Answers reports whether the store may be read. After a loss it may not, until a recorder has made that known.
func (s *Standby) Answers() bool { return s.whole.Load() }

// Prepare has a recorder follow all but workloads until the context ends, so that it has only those to list when its turn comes.
// It does not touch the store before takeOver, which stands in for [New].
func (s *Standby) Prepare(ctx context.Context, c Config) (takeOver func() (*Recorder, error), err error) {
	r, err := newRecorder(c)
	if err != nil {
		return nil, err
	}
	r.watchSurroundings(ctx)
	s.next.Store(r)
	waiting, stop := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for {
			select {
			case work := <-r.inbox:
				work(waiting)
			case <-waiting.Done():
				return
			}
		}
	})
	return func() (*Recorder, error) {
		stop()
		loop.Wait()
		r.cutOff = ptr.Deref(s.cutOff.Load(), time.Time{})
		return r, r.resume()
	}, nil
}

// Prepared reports whether the recorder of [Standby.Prepare] has caught up with what it follows.
func (s *Standby) Prepared() bool {
	r := s.next.Load()
	return r != nil && r.vitals.watching()
}
