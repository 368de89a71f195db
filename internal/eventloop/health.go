package eventloop

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	watermarkInterval = time.Second
	steadyWatermarks  = 5
	// stuckAfter is far longer than the loop takes over the largest list.
	stuckAfter = 2 * time.Minute
)

// Health is a snapshot of the recorder's health.
type Health struct {
	// Lag is the time since all watches were last open with all their events on disk, minus watermarkInterval.
	Lag time.Duration
	// WriteError is why writes to the store are failing, or nil.
	WriteError error
	// ReadError is a read from the cluster that keeps failing, if one does.
	ReadError string
	// KindErrors are the same for custom resources, which hold up only their own rollouts.
	KindErrors []string
	// AwaitingController is how many open rollouts wait for the control plane.
	AwaitingController int32
	// Stuck is true if the loop neither works nor retries. Only then can a restart help.
	Stuck bool
}

type healthState struct {
	// unwatched counts the sources that have no watch open.
	unwatched          atomic.Int32
	awaitingController atomic.Int32

	mu                  sync.Mutex
	currentAt, turnedAt time.Time
	writeError          error
	// steadyAt is the cluster's time at the last watermark that ended a run of steadyWatermarks with all watches open.
	// A single watermark is not enough, since a watch that cannot resume also opens for a moment.
	steadyAt time.Time
	// versions is, for each kind, the resource version up to which the watch's events are on disk.
	versions map[workload.Kind]string
}

// Health returns how the recorder stands now.
func (r *Recorder) Health() Health {
	v := &r.healthState
	v.mu.Lock()
	defer v.mu.Unlock()
	return Health{
		Lag: max(0, time.Since(v.currentAt)-watermarkInterval), WriteError: v.writeError, Stuck: time.Since(v.turnedAt) > stuckAfter,
		ReadError: r.failedReads.oldest(func(reader any) bool { return !isCustomReader(reader) }), KindErrors: r.kindErrorTexts(),
		AwaitingController: v.awaitingController.Load(),
	}
}

func (v *healthState) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.turnedAt = time.Now()
	change()
}

func (v *healthState) watching() bool { return v.unwatched.Load() == 0 }

func (v *healthState) lastSteady() time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.steadyAt
}

func (v *healthState) version(kind workload.Kind) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.versions[kind]
}

// takeWatermark periodically posts the current time to the inbox.
// When the loop reaches that item, it has handled every event that arrived earlier.
func (r *Recorder) takeWatermark(ctx context.Context) {
	run := 0
	for ticks := time.Tick(watermarkInterval); tick(ctx, ticks); {
		sent, watching := time.Now(), r.CaughtUp() && r.healthState.watching()
		r.post(ctx, func(context.Context) {
			if run++; !watching || time.Since(r.watermark) > 3*watermarkInterval {
				run = 0
			}
			if watching {
				r.watermark = sent
			} else if r.CaughtUp() && sent.Sub(r.watermark) > 2*watermarkInterval {
				r.cutOff = sent
			}
			if run >= steadyWatermarks {
				r.healthState.update(func() { r.healthState.steadyAt = r.clock.Now() })
				r.journal.StampTimes = engine.Span{}
			}
			r.countOpen()
			r.applications.Tick()
			r.noteWatchError()
			r.noteAwaitingController()
		})
	}
}

// noteAwaitingController counts the rollouts that wait for the control plane,
// and logs when that count leaves or returns to zero.
func (r *Recorder) noteAwaitingController() {
	var n int32
	for _, t := range r.trackers {
		if t.Open() && slices.ContainsFunc(t.Rollout.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemController }) {
			n++
		}
	}
	switch before := r.healthState.awaitingController.Swap(n); {
	case before == 0 && n > 0:
		r.log.Info("Rollouts are waiting for the controller manager or the scheduler, and so are their deadlines", "rollouts", n)
	case before > 0 && n == 0:
		r.log.Info("No rollout is waiting for the controller manager or the scheduler any more")
	}
}

// retryLater sleeps for retryInterval. It first marks the loop as alive, so that retrying does not count as being stuck.
func (r *Recorder) retryLater(ctx context.Context) {
	r.healthState.update(func() {})
	tick(ctx, time.After(retryInterval))
}

// watched is whether one source is current: its watch is open, and has delivered any initial list.
type watched struct {
	healthState *healthState
	is          atomic.Bool
}

// newWatch returns the state of one more source. Unless that is required, the recorder is current without it.
func (v *healthState) newWatch(required bool) *watched {
	if !required {
		v = &healthState{}
	}
	v.unwatched.Add(1)
	return &watched{healthState: v}
}

func (w *watched) set(is bool) {
	switch was := w.is.Swap(is); {
	case is && !was:
		w.healthState.unwatched.Add(-1)
	case was && !is:
		w.healthState.unwatched.Add(1)
	}
}
