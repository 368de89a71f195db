package server

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/recorder"
)

// recorderHealth gives the probes, the metrics and doctor the same facts.
type recorderHealth struct {
	recorder *recorder.Recorder
	ring     *keys.Ring
	db       string
	// discovered is true once the API has answered. Waiting for that lets `helm install --wait` mean that Rollstamp can be used.
	discovered atomic.Bool
}

func (h *recorderHealth) status() *v1.RecorderStatus {
	health := h.recorder.Health()
	status := &v1.RecorderStatus{
		ServerStatus: serverStatus(h.ring), CaughtUp: h.recorder.CaughtUp(), LagSeconds: int64(health.Lag / time.Second), Storage: h.storage(),
	}
	if health.WriteError != nil {
		status.WriteError = health.WriteError.Error()
	}
	return status
}

func (h *recorderHealth) storage() v1.StorageStatus {
	var volume syscall.Statfs_t
	file, err := os.Stat(h.db)
	if err := errors.Join(err, syscall.Statfs(h.db, &volume)); err != nil {
		klog.ErrorS(err, "Cannot measure the volume")
		return v1.StorageStatus{}
	}
	block := uint64(volume.Bsize)
	return v1.StorageStatus{HistoryBytes: file.Size(), FreeBytes: int64(volume.Bavail * block), VolumeBytes: int64(volume.Blocks * block)}
}

func (h *recorderHealth) live() error {
	if h.recorder.Health().Stuck {
		return errors.New("the recorder is stuck")
	}
	return nil
}

// ready cuts off no question, since the recorder's Service publishes it either way.
func (h *recorderHealth) ready() error {
	switch health := h.recorder.Health(); {
	case health.WriteError != nil:
		return health.WriteError
	case !h.recorder.CaughtUp():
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
	registry.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollstamp_recorder_lag_seconds", Help: "Time since all watches were open and all their events on disk."},
			func() float64 { return h.recorder.Health().Lag.Seconds() }),
		gauge("rollstamp_store_write_failing", "1 while the history cannot be written.", func() int64 {
			if h.recorder.Health().WriteError != nil {
				return 1
			}
			return 0
		}),
		gauge("rollstamp_store_size_bytes", "The size of the history file.", func() int64 { return h.storage().HistoryBytes }),
		gauge("rollstamp_volume_free_bytes", "The room left on the history's volume.", func() int64 { return h.storage().FreeBytes }),
		gauge("rollstamp_volume_size_bytes", "The size of the history's volume.", func() int64 { return h.storage().VolumeBytes }),
	)
}
