// Package recorder watches the cluster, has each rollout judged, and stores every transition.
//
// One goroutine owns all state. Watches, timers and live reads post work to it,
// and it commits whenever it runs out of work. Workload events are taken one by
// one, in order: a reconcile queue would merge them, and lose a short-lived push.
package recorder

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/store"
	"github.com/rollstamp/rollstamp/internal/workload"
)

const (
	inboxSize = 1024
	// maxWorkPerCommit keeps a busy cluster from putting a commit off.
	maxWorkPerCommit = 256
	retryInterval    = time.Second
)

// Recorder follows every workload of a cluster.
type Recorder struct {
	typed    kubernetes.Interface
	dynamic  dynamic.Interface
	log      logr.Logger
	inbox    chan func(context.Context)
	caughtUp atomic.Bool

	// All below belongs to the loop.
	journal  *journal
	cluster  *cluster
	trackers map[types.UID]*tracker
	dirty    map[types.UID]bool
	// versions is how far each kind's watch has been taken in.
	versions map[workload.Kind]string
	barriers []barrier
}

// New returns a recorder that goes on from where the store left off. It credits stamps that one of the keys verifies.
func New(config *rest.Config, history store.Store, keys func() []ed25519.PublicKey, log logr.Logger) (*Recorder, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 200, 400
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		typed: typed, dynamic: dynamicClient, log: log,
		inbox:    make(chan func(context.Context), inboxSize),
		journal:  newJournal(history, keys),
		cluster:  newCluster(),
		dirty:    map[types.UID]bool{},
		versions: map[workload.Kind]string{},
	}
	if r.trackers, err = r.journal.load(); err != nil {
		return nil, fmt.Errorf("reading the recorder's state: %w", err)
	}
	return r, nil
}

// CaughtUp reports whether every workload has been recorded as it stood when the recorder started.
func (r *Recorder) CaughtUp() bool { return r.caughtUp.Load() }

// Run records until the context ends.
func (r *Recorder) Run(ctx context.Context) {
	go r.watchCluster(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case work := <-r.inbox:
			work(ctx)
		}
		for range min(len(r.inbox), maxWorkPerCommit) {
			(<-r.inbox)(ctx)
		}
		for uid := range r.dirty {
			r.judge(ctx, r.trackers[uid])
		}
		clear(r.dirty)
		if r.commit(ctx) {
			r.caughtUp.Store(len(r.versions) == len(workload.Kinds))
			r.releaseBarriers()
		}
	}
}

// post hands work to the loop.
func (r *Recorder) post(ctx context.Context, work func(context.Context)) {
	select {
	case r.inbox <- work:
	case <-ctx.Done():
	}
}

// commit takes in nothing new until the batch is on disk.
func (r *Recorder) commit(ctx context.Context) bool {
	for ctx.Err() == nil {
		refused, err := r.journal.commit()
		for _, err := range refused {
			r.log.Error(err, "The store refused an entry")
		}
		if err == nil {
			return true
		}
		r.log.Error(err, "Recording is stalled; trying again")
		pause(ctx, retryInterval)
	}
	return false
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
