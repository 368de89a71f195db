package recorder

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

const (
	pulseInterval = time.Second
	// stuckAfter is far longer than the loop takes over the largest list.
	stuckAfter = 2 * time.Minute
)

// Health is how the recorder stands.
type Health struct {
	// Lag is how long ago it last had all its watches open and all their events on disk, less the time between two checks.
	Lag time.Duration
	// WriteError is why the store takes no write, for as long as that is so.
	WriteError error
	// Stuck is true if the loop neither works nor retries. Only then can a restart help.
	Stuck bool
}

type vitals struct {
	// unwatched counts the feeds that have no watch open.
	unwatched atomic.Int32

	mu                  sync.Mutex
	currentAt, turnedAt time.Time
	writeError          error
}

// Health returns how the recorder stands now.
func (r *Recorder) Health() Health {
	v := &r.vitals
	v.mu.Lock()
	defer v.mu.Unlock()
	return Health{Lag: max(0, time.Since(v.currentAt)-pulseInterval), WriteError: v.writeError, Stuck: time.Since(v.turnedAt) > stuckAfter}
}

func (v *vitals) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.turnedAt = time.Now()
	change()
}

// takePulse sends the time through the inbox, behind every event that has come so far.
func (r *Recorder) takePulse(ctx context.Context) {
	for ctx.Err() == nil {
		sent, watching := time.Now(), r.CaughtUp() && r.vitals.unwatched.Load() == 0
		r.post(ctx, func(context.Context) {
			if watching {
				r.pulse = sent
			}
			r.metrics.countOpen(r.trackers)
		})
		pause(ctx, pulseInterval)
	}
}

// retryLater pauses the loop, which still counts as alive.
func (r *Recorder) retryLater(ctx context.Context) {
	r.vitals.update(func() {})
	pause(ctx, retryInterval)
}

// openWatch counts as open until it is stopped.
type openWatch struct {
	watch.Interface
	closed func()
}

func (v *vitals) opened(w watch.Interface) watch.Interface {
	v.unwatched.Add(-1)
	return openWatch{Interface: w, closed: sync.OnceFunc(func() { v.unwatched.Add(1) })}
}

func (w openWatch) Stop() {
	w.closed()
	w.Interface.Stop()
}
