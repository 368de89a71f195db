// Package eventloop watches the cluster, has each rollout judged, and stores every transition.
//
// A [Recorder] does that for a whole cluster, and a [Standalone] for the few workloads that a client waits on.
//
// One goroutine owns all state. Watches, timers and live reads post work to it,
// and it commits whenever it runs out of work. Workload events are taken one by
// one, in order: a reconcile queue would merge them, and lose a short-lived push.
package eventloop

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/store"
)

const (
	inboxSize = 1024
	// maxWorkPerCommit keeps a busy cluster from putting a commit off.
	maxWorkPerCommit = 256
	retryInterval    = time.Second
	concurrentLists  = 8
)

// Recorder follows every workload of a cluster.
type Recorder struct {
	config       *rest.Config
	typed        *typed.Client
	dynamic      dynamic.Interface
	wholeCluster wholeClusterClients
	metadata     metadata.Interface
	log          logr.Logger
	clock        *clock.Clock
	lease        types.NamespacedName
	leaseWriter  leaseWriter
	inbox        chan func(context.Context)
	caughtUp     atomic.Bool
	issued       atomic.Int64
	attempts     *attribution.AttemptCache
	healthState  healthState
	failedReads  failedReads
	namespaces   namespaces
	// namespaceUIDs maps a workload's UID to its namespace's UID. namespacesAwaited maps a
	// namespace's name to when the wait for the namespace watch began.
	namespaceUIDs, namespacesAwaited sync.Map
	metrics                          Metrics
	retention                        Retention
	judged                           kinds.Judged
	// standalone is true if the recorder belongs to a [Standalone], and so lists no kind in full.
	standalone bool
	// secondaryWatches is nil until the watches of everything but workloads have started.
	secondaryWatches *firstLists
	// skippedVersion is true once any version of a workload could not be parsed.
	skippedVersion atomic.Bool
	// mayJudgeEarly is true once [Recorder.SyncEarly] has what it needs, and judgedEarly once it has judged a workload.
	mayJudgeEarly, judgedEarly atomic.Bool
	readingEarly               *semaphore.Weighted
	// syncingAll guards syncedAllAt, which is when the last whole [Recorder.SyncAll] began.
	syncingAll  *semaphore.Weighted
	syncedAllAt time.Time
	// listing bounds the lists that are made for syncs, since one commit can end hundreds at once.
	listing *semaphore.Weighted

	// Only the loop's goroutine may use the fields below.
	journal  *journal
	cluster  *engine.Cache
	trackers map[types.UID]*tracker
	// named has the trackers by [engine.TargetKey], and referrers the Argo Rollouts by the key of their workloadRef.
	named     map[types.UID]*tracker
	referrers *engine.Index[*tracker]
	dirty     map[types.UID]bool
	// applications follows Argo CD and Flux. applicationVersions is for their watches what versions is for those of workloads.
	applications        *gitops.Engine
	applicationVersions map[*gitops.Kind]string
	// notRollouts has the IDs of the syncs and applications among the pending entries.
	notRollouts map[string]bool
	// versions is, for each kind, the resource version up to which the loop has handled the watch.
	versions    map[workload.Kind]string
	syncWaiters []syncWaiter
	// jobsVersions is the same as versions, for the watches that deliver the Jobs of CronJobs. Its key is their namespace, or empty for all.
	jobsVersions map[string]string
	// fresh is true if this run began the history.
	fresh bool
	// cutOff is when the API server was last out of reach. No rollout can progress without it, so each deadline starts again then.
	cutOff time.Time
	// watchError is why a watch keeps failing, if one does.
	watchError string
	// kindErrors is the same for each custom resource.
	kindErrors map[schema.GroupVersionResource]string
	// These are true once Flagger's Canaries and the Argo Rollouts have been read.
	canariesListed, rolloutsListed bool
	// prunedForRoomAt is when the loop last pruned to make room for a commit.
	prunedForRoomAt time.Time
	// watermark is the latest time up to which the loop has handled every event.
	watermark time.Time
}

// Config is what a recorder is made from.
type Config struct {
	Cluster   *rest.Config
	Store     *store.History
	Retention Retention
	// Judged is what to record. Its zero value means [kinds.Default].
	Judged kinds.Judged
	// Trust says which GitOps applications and controllers count.
	Trust gitops.Trust
	// Lease names the Lease in which the recorder keeps the history's head.
	Lease types.NamespacedName
	// Keys returns the public keys that verify stamps.
	Keys func() []ed25519.PublicKey
	// Attempts finds the actor of a change that has no stamp, such as a delete or a scale.
	Attempts *attribution.AttemptCache
	// Metrics may be nil.
	Metrics Metrics
	Log     logr.Logger
}

// New returns a recorder that goes on from where the store left off.
func New(c Config) (*Recorder, error) {
	r, err := newClusterRecorder(c)
	if err != nil {
		return nil, err
	}
	return r, r.resume()
}

// newClusterRecorder returns a recorder that can also watch the whole cluster, which a standalone one never does.
func newClusterRecorder(c Config) (*Recorder, error) {
	r, err := newRecorder(c)
	if err == nil {
		r.wholeCluster, err = newWholeClusterClients(r.config)
	}
	return r, err
}

func newRecorder(c Config) (*Recorder, error) {
	config := rest.CopyConfig(c.Cluster)
	config.QPS, config.Burst = 200, 400
	now := clock.New()
	config.Wrap(now.Follow)
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	typedClient, err := typed.New(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if c.Judged.Kinds == nil {
		c.Judged = kinds.Default
	}
	r := &Recorder{
		judged: c.Judged, named: map[types.UID]*tracker{}, referrers: engine.NewIndex[*tracker](),
		config: config, typed: typedClient, dynamic: dynamicClient, metadata: metadataClient, log: c.Log, clock: now, lease: c.Lease,
		metrics: cmp.Or[Metrics](c.Metrics, noMetrics{}), attempts: c.Attempts, retention: c.Retention, syncingAll: semaphore.NewWeighted(1), readingEarly: semaphore.NewWeighted(1),
		inbox:    make(chan func(context.Context), inboxSize),
		journal:  newJournal(c.Store, c.Keys),
		cluster:  engine.NewCache(),
		dirty:    map[types.UID]bool{},
		versions: map[workload.Kind]string{}, jobsVersions: map[string]string{},

		applicationVersions: map[*gitops.Kind]string{}, notRollouts: map[string]bool{}, listing: semaphore.NewWeighted(concurrentLists),
	}
	r.applications = gitops.New(applicationsCluster{r}, c.Trust)
	r.journal.applications = r.applications
	return r, nil
}

func (r *Recorder) resume() (err error) {
	r.watermark = time.Now()
	r.healthState.update(func() { r.healthState.currentAt = r.watermark })
	if r.trackers, err = r.journal.load(r.judged.Kinds); err != nil {
		return fmt.Errorf("reading the recorder's state: %w", err)
	}
	for _, t := range r.trackers {
		r.named[t.key()] = t
	}
	return nil
}

// CaughtUp reports whether every workload has been recorded as it stood when the recorder started.
func (r *Recorder) CaughtUp() bool { return r.caughtUp.Load() }

// Answers reports whether the store may be read.
// That includes a recorder that cannot write: it will not catch up, and what it has stored is still true.
func (r *Recorder) Answers() bool { return r.CaughtUp() || r.Health().WriteError != nil }

// Run records until the context ends.
func (r *Recorder) Run(ctx context.Context) {
	r.journal.stall = func(err error) bool { return r.stall(ctx, err) }
	r.checkContinuity(ctx)
	r.abandonUnjudged()
	go r.watchCluster(ctx, !r.fresh && !r.journal.HistoryLost)
	go r.keepLease(ctx)
	go r.takeWatermark(ctx)
	go r.prune(ctx)
	go r.indexCommits(ctx)
	if r.loop(ctx); r.gaveAnswers() {
		_ = r.renewLease(context.WithoutCancel(ctx)) // it has been logged
	}
}

func (r *Recorder) loop(ctx context.Context) {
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
		r.finishTurn(ctx)
	}
}

func (r *Recorder) finishTurn(ctx context.Context) {
	for uid := range r.dirty {
		r.judge(ctx, r.trackers[uid])
	}
	clear(r.dirty)
	r.finishSyncs(ctx)
	// After history was lost, commit only once every kind is listed.
	// Otherwise a crash could hide the loss from the kinds that were yet to be listed.
	listed, lost := r.standalone || len(r.versions) == len(r.judged.Kinds), r.journal.HistoryLost
	if (listed || !lost) && r.commit(ctx) {
		// Until the Lease has the new epoch, a restart would be taken for another loss.
		for lost && ctx.Err() == nil && r.renewLease(ctx) != nil {
			r.retryLater(ctx)
		}
		r.caughtUp.Store(listed)
		r.releaseSyncWaiters()
	}
}

// post hands work to the loop.
func (r *Recorder) post(ctx context.Context, work func(context.Context)) {
	select {
	case r.inbox <- work:
	case <-ctx.Done():
	}
}

// commit stores the pending batch, and retries until that works or the context ends. The loop handles no events meanwhile.
func (r *Recorder) commit(ctx context.Context) bool {
	for ctx.Err() == nil {
		entries := r.journal.Entries()
		r.noteIssued(entries)
		refused, err := r.journal.commit()
		for _, err := range refused {
			r.log.Error(err, "The store refused an entry")
		}
		if err == nil {
			r.healthState.update(func() {
				r.healthState.writeError, r.healthState.currentAt, r.healthState.versions = nil, r.watermark, maps.Clone(r.versions)
			})
			r.announce(entries)
			return true
		}
		if r.stall(ctx, err) {
			r.pruneForRoom(ctx)
		}
	}
	return false
}

// stall reports a store error in Health until the next successful commit, and pauses.
// It returns false if the recorder is stopping.
func (r *Recorder) stall(ctx context.Context, err error) bool {
	r.healthState.update(func() { r.healthState.writeError = err })
	r.log.Error(err, "Recording is stalled; trying again")
	r.retryLater(ctx)
	return ctx.Err() == nil
}

// tick reports whether the time came before the context ended.
func tick(ctx context.Context, ticks <-chan time.Time) bool {
	select {
	case <-ticks:
		return true
	case <-ctx.Done():
		return false
	}
}
