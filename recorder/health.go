package recorder

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// recorderHealth gives the probes, the metrics and doctor the same facts.
type recorderHealth struct {
	runner       *runner
	keyring      *keys.Keyring
	historyStore historyStore
	// discovered is true once the API has answered. Waiting for that lets `helm install --wait` mean that Rollstamp can be used.
	discovered atomic.Bool
}

// health returns the health of the current leader term or, between terms, why this process cannot lead.
func (h *recorderHealth) health() (health eventloop.Health, leading, caughtUp bool) {
	if s := h.runner.leaderTerm.Load(); s != nil {
		return s.Health(), true, s.CaughtUp()
	}
	return eventloop.Health{WriteError: ptr.Deref(h.runner.cannotLead.Load(), nil)}, false, false
}

func (h *recorderHealth) status() *v1.RecorderStatus {
	health, leading, caughtUp := h.health()
	status := &v1.RecorderStatus{ServerStatus: server.Status(h.keyring), CaughtUp: caughtUp, LagSeconds: int64(health.Lag / time.Second), Storage: h.historyStore.storage()}
	status.ReadError, status.KindErrors, status.AwaitingController = health.ReadError, health.KindErrors, health.AwaitingController
	status.GitOpsAccounts = h.runner.config.Trust.Accounts
	if health.WriteError != nil {
		status.WriteError = health.WriteError.Error()
	} else if !leading && h.runner.standby != nil {
		status.WriteError = errNoLeader.Error()
	}
	return status
}

func (h *recorderHealth) live() error {
	if health, _, _ := h.health(); health.Stuck {
		return errors.New("the recorder is stuck")
	}
	return nil
}

// ready is the readiness probe. Failing it blocks no requests, since the recorder's Service publishes unready addresses too.
func (h *recorderHealth) ready() error {
	switch health, _, caughtUp := h.health(); {
	case health.WriteError != nil:
		return health.WriteError
	case !caughtUp && !h.runner.standsBy():
		return errors.New("the recorder is catching up with the cluster")
	case health.Lag > doctor.MaxLag:
		return fmt.Errorf("the recorder is %s behind the cluster", health.Lag.Round(time.Second))
	case !h.discovered.Load():
		return errors.New("the API is not served yet")
	}
	return nil
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

func (h *recorderHealth) export(registry prometheus.Registerer) {
	flag := func(name, help string, is func(health eventloop.Health, leading bool) bool) prometheus.Collector {
		return server.Gauge(name, help, func() int64 {
			if health, leading, _ := h.health(); is(health, leading) {
				return 1
			}
			return 0
		})
	}
	registry.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollstamp_recorder_lag_seconds", Help: "Time since all watches were open and all their events on disk."},
			func() float64 {
				health, _, _ := h.health()
				return health.Lag.Seconds()
			}),
		flag("rollstamp_recorder_leading", "1 on the recorder that writes the history.", func(_ eventloop.Health, leading bool) bool { return leading }),
		flag("rollstamp_store_write_failing", "1 while the history cannot be written.", func(health eventloop.Health, _ bool) bool { return health.WriteError != nil }),
		flag("rollstamp_recorder_read_failing", "1 while a read from the cluster keeps failing.", func(health eventloop.Health, _ bool) bool {
			return health.ReadError != "" || len(health.KindErrors) > 0
		}),
		server.Gauge("rollstamp_rollouts_awaiting_controller", "Open rollouts that wait for Kubernetes' controllers or scheduler.", func() int64 {
			health, _, _ := h.health()
			return int64(health.AwaitingController)
		}),
		server.Gauge("rollstamp_store_size_bytes", "The size of the history.", func() int64 { return h.historyStore.storage().HistoryBytes }),
	)
	if h.historyStore.storage().Database == "" {
		registry.MustRegister(
			server.Gauge("rollstamp_volume_free_bytes", "The room left on the history's volume.", func() int64 { return h.historyStore.storage().FreeBytes }),
			server.Gauge("rollstamp_volume_size_bytes", "The size of the history's volume.", func() int64 { return h.historyStore.storage().VolumeBytes }),
		)
	}
}
