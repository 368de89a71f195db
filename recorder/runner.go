package recorder

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/recorder/internal/metrics"
	"github.com/rollstamp/rollstamp/recorder/internal/notify"
)

// historyStore is where the history is: a file, or a database.
type historyStore interface {
	// run records while this process is the leader, and stands by otherwise, until the context ends.
	run(ctx context.Context) error
	storage() v1.StorageStatus
	io.Closer
}

// runner runs this process's leader terms. With a file there is one term, as long as the process.
// With a database, several processes take turns.
type runner struct {
	config     eventloop.Config
	rotator    keys.Rotator
	sinks      map[string]notify.Sink
	leaderTerm atomic.Pointer[leaderTerm]

	// standby is nil for a file. leader is the address of the leader, if that is known and is another process.
	standby *eventloop.Standby
	leader  atomic.Pointer[string]
	// cannotLead is the error that keeps this process from leading, if any.
	cannotLead atomic.Pointer[error]
}

// leaderTerm is the state that is created anew each time this process becomes the leader.
type leaderTerm struct {
	*eventloop.Recorder
	begin    func() (*eventloop.Recorder, error)
	ctx      context.Context
	attempts *attribution.AttemptCache
	metrics  *prometheus.Registry
}

var errNoLeader = errors.New("no recorder leads at the moment")

func (d *runner) signingKey() ed25519.PrivateKey { return d.rotator.Keyring.Signing().Key }

// rotateKeys starts the Rotator and waits for the keys. It returns false if the context ends first.
func (d *runner) rotateKeys(ctx context.Context) bool {
	go d.rotator.Run(ctx)
	return server.AwaitKeys(ctx, d.rotator.Keyring, d.rotator.RecorderTLS) == nil
}

// prepare sets up the next leader term. A standby's watches last until the context ends.
func (d *runner) prepare(ctx context.Context) (s *leaderTerm, err error) {
	s, config := &leaderTerm{attempts: &attribution.AttemptCache{}, metrics: prometheus.NewRegistry()}, d.config
	config.Attempts, config.Metrics = s.attempts, metrics.New(s.metrics)
	if d.standby == nil {
		s.begin = func() (*eventloop.Recorder, error) { return eventloop.New(config) }
	} else {
		s.begin, err = d.standby.Prepare(ctx, config)
	}
	return s, err
}

// record runs one leader term, until the context ends.
func (d *runner) record(ctx context.Context, s *leaderTerm) (err error) {
	s.ctx = ctx
	if s.Recorder, err = s.begin(); err != nil {
		return err
	}
	notifier, err := notify.New(d.config.Store, d.sinks, s.metrics, d.config.Log)
	if err != nil {
		return err
	}
	d.leaderTerm.Store(s)
	defer d.leaderTerm.Store(nil)
	var notifying sync.WaitGroup
	defer notifying.Wait()
	notifying.Go(func() { notifier.Run(ctx) })
	s.Run(ctx)
	return nil
}

// otherLeader returns the leader's address, or "" unless another process is the leader.
func (d *runner) otherLeader() string {
	if d.leaderTerm.Load() != nil {
		return ""
	}
	return ptr.Deref(d.leader.Load(), "")
}

// standsBy reports whether another process is the leader, and this one could take over at once.
// A rolling upgrade waits for that.
func (d *runner) standsBy() bool {
	return d.otherLeader() != "" && d.standby.Answers() && d.standby.Prepared()
}

// Answers implements [backend.Recorder].
func (d *runner) Answers() bool {
	s := d.leaderTerm.Load()
	if d.standby == nil {
		return s != nil && s.Answers()
	}
	return (s != nil && s.CaughtUp()) || d.standby.Answers()
}

// Sync implements [backend.Recorder].
func (d *runner) Sync(ctx context.Context, namespace string, w v1.WorkloadReference) error {
	return d.duringTerm(ctx, func(ctx context.Context, s *leaderTerm) error { return s.Sync(ctx, namespace, w) })
}

// SyncEarly implements [backend.Recorder].
func (d *runner) SyncEarly(ctx context.Context, namespace string, w v1.WorkloadReference) bool {
	s := d.leaderTerm.Load()
	return s != nil && s.SyncEarly(ctx, namespace, w)
}

// SyncAll implements [backend.Recorder].
func (d *runner) SyncAll(ctx context.Context) error {
	return d.duringTerm(ctx, func(ctx context.Context, s *leaderTerm) error { return s.SyncAll(ctx) })
}

// duringTerm calls do with a context that is cancelled when the current leader term ends.
func (d *runner) duringTerm(ctx context.Context, do func(context.Context, *leaderTerm) error) error {
	s := d.leaderTerm.Load()
	if s == nil {
		return errNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	return do(ctx, s)
}

// Gather implements [prometheus.Gatherer].
func (d *runner) Gather() ([]*dto.MetricFamily, error) {
	if s := d.leaderTerm.Load(); s != nil {
		return s.metrics.Gather()
	}
	return nil, nil
}

// handler serves the requests that the store can answer, and redirects the rest to the leader.
func (d *runner) handler(status func() *v1.RecorderStatus) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", backend.NewHandler(d.config.Store, d, status))
	mux.HandleFunc("POST "+attribution.Path, func(w http.ResponseWriter, r *http.Request) {
		if s := d.leaderTerm.Load(); s != nil {
			s.attempts.ServeHTTP(w, r)
		} else {
			http.Error(w, errNoLeader.Error(), http.StatusServiceUnavailable)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.standby != nil && !d.Answers() {
			w.Header().Set("Connection", "close") // the webhook's next connection may reach a recorder that can answer
		}
		if leader := d.otherLeader(); leader != "" && backend.NeedsWriter(d.config.Store, r) {
			http.Redirect(w, r, "https://"+leader+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}
