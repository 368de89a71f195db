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
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/recorder/internal/eventloop"
	"github.com/rollstamp/rollstamp/recorder/internal/notify"
)

// historyStore is where the history is: a file, or a database.
type historyStore interface {
	// run has the duty record whenever this process may, until the context ends.
	run(ctx context.Context) error
	storage() v1.StorageStatus
	io.Closer
}

// runner is this process's part in recording. With a file it has one long shift. With a database, several processes take turns.
type runner struct {
	config     eventloop.Config
	rotator    keys.Rotator
	sinks      map[string]notify.Sink
	leaderTerm atomic.Pointer[leaderTerm]

	// standby is nil for a file. leader is the address of another process that has the shift, if that is known.
	standby *eventloop.Standby
	leader  atomic.Pointer[string]
	// cannotLead is why this process cannot take a shift, for as long as that is so.
	cannotLead atomic.Pointer[error]
}

// leaderTerm is all that begins anew when a process starts to record.
type leaderTerm struct {
	*eventloop.Recorder
	begin    func() (*eventloop.Recorder, error)
	lasts    context.Context
	attempts *attribution.AttemptCache
	metrics  *prometheus.Registry
}

var errNoLeader = errors.New("no recorder leads at the moment")

func (d *runner) signingKey() ed25519.PrivateKey { return d.rotator.Keyring.Signing().Key }

// rotateKeys has this process make and renew the Secrets, and reports whether they were there before the context ended.
func (d *runner) rotateKeys(ctx context.Context) bool {
	go d.rotator.Run(ctx)
	return server.AwaitKeys(ctx, d.rotator.Keyring, d.rotator.RecorderTLS) == nil
}

// prepare readies the next shift. A standby's watches last until the context ends.
func (d *runner) prepare(ctx context.Context) (s *leaderTerm, err error) {
	s, config := &leaderTerm{attempts: &attribution.AttemptCache{}, metrics: prometheus.NewRegistry()}, d.config
	config.Attempts, config.Metrics = s.attempts, s.metrics
	if d.standby == nil {
		s.begin = func() (*eventloop.Recorder, error) { return eventloop.New(config) }
	} else {
		s.begin, err = d.standby.Prepare(ctx, config)
	}
	return s, err
}

// record works one shift, until the context ends.
func (d *runner) record(ctx context.Context, s *leaderTerm) (err error) {
	s.lasts = ctx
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

// otherLeader is empty unless another process has the shift.
func (d *runner) otherLeader() string {
	if d.leaderTerm.Load() != nil {
		return ""
	}
	return ptr.Deref(d.leader.Load(), "")
}

// standsBy reports whether another process has the shift, and this one could take it at once. An upgrade waits for that.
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
func (d *runner) Sync(ctx context.Context, kind workload.Kind, namespace, name string) error {
	return d.duringTerm(ctx, func(ctx context.Context, s *leaderTerm) error { return s.Sync(ctx, kind, namespace, name) })
}

// SyncAll implements [backend.Recorder].
func (d *runner) SyncAll(ctx context.Context) error {
	return d.duringTerm(ctx, func(ctx context.Context, s *leaderTerm) error { return s.SyncAll(ctx) })
}

// duringTerm does something that ends with the present shift.
func (d *runner) duringTerm(ctx context.Context, do func(context.Context, *leaderTerm) error) error {
	s := d.leaderTerm.Load()
	if s == nil {
		return errNoLeader
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lasts, cancel)()
	return do(ctx, s)
}

// Gather implements [prometheus.Gatherer].
func (d *runner) Gather() ([]*dto.MetricFamily, error) {
	if s := d.leaderTerm.Load(); s != nil {
		return s.metrics.Gather()
	}
	return nil, nil
}

// handler answers what the store can, and sends the webhook on to the leader for the rest.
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
			w.Header().Set("Connection", "close") // the webhook's next one may reach a recorder that does
		}
		if leader := d.otherLeader(); leader != "" && backend.NeedsWriter(d.config.Store, r) {
			http.Redirect(w, r, "https://"+leader+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}
