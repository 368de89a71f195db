package recorder

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/store"
)

// Standby is what a process knows of a shared store while it does not record.
type Standby struct {
	Cluster kubernetes.Interface
	Store   store.Store
	// Lease is as in [Config].
	Lease types.NamespacedName

	whole  atomic.Bool
	cutOff atomic.Pointer[time.Time]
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

// CutOff is for [Config].
func (s *Standby) CutOff() time.Time { return ptr.Deref(s.cutOff.Load(), time.Time{}) }
