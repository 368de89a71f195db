package recorder

import (
	"context"
	"time"

	"github.com/rollstamp/rollstamp/internal/store"
)

const (
	// MinAge leaves time for a deletion to be attributed, which is a rollout's last entry.
	MinAge = 10 * time.Second
	// recentAge is how long a pipeline has to ask, however full the history is.
	recentAge = time.Minute
)

// Retention is how much history to keep. Its zero value keeps all.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// prune runs beside the loop, which only says what it still needs.
func (r *Recorder) prune(ctx context.Context) {
	limit, interval := r.retention, time.Hour
	if limit.Bytes > 0 {
		interval = 10 * time.Second
	}
	if limit.Age > 0 {
		interval = min(interval, limit.Age/10)
	}
	var agedAt time.Time
	// The first look comes soon, or a recorder that restarts often would never prune.
	for wait := time.Second; limit != (Retention{}) && tick(ctx, time.After(wait)); {
		if !r.CaughtUp() || r.Health().Lag > pulseInterval {
			continue
		}
		wait = interval
		keep, err := r.spare(ctx)
		keep.Bytes, keep.Recent = limit.Bytes, r.trustedNow().Add(-recentAge)
		if limit.Age > 0 && time.Since(agedAt) >= min(time.Hour, limit.Age/10) {
			keep.Since, agedAt = r.trustedNow().Add(-limit.Age), time.Now()
		}
		pruned := 0
		if err == nil {
			pruned, err = r.journal.store.Prune(ctx, keep)
		}
		if err != nil && ctx.Err() == nil {
			r.log.Error(err, "Cannot prune the history")
		} else if pruned > 0 {
			r.log.Info("Pruned the history", "rollouts", pruned)
		}
	}
}

// trustedNow is the earlier of two clocks, since one that has jumped ahead would prune what cannot be brought back.
func (r *Recorder) trustedNow() time.Time { return earlier(r.clock.Now(), time.Now()) }

// spare returns the rollouts that may get another entry.
func (r *Recorder) spare(ctx context.Context) (store.Retention, error) {
	keep, done := store.Retention{Spared: map[string]bool{}}, make(chan error, 1)
	r.post(ctx, func(context.Context) {
		for _, t := range r.trackers {
			for _, id := range t.followed() {
				keep.Spared[id] = true
			}
			for _, o := range t.Origins {
				keep.Spared[o.ID] = true
			}
		}
		for _, entry := range r.journal.entries {
			keep.Spared[entry.Record] = true
		}
		head, err := r.journal.store.Head()
		keep.AsOf = head.Position
		done <- err
	})
	select {
	case err := <-done:
		return keep, err
	case <-ctx.Done():
		return store.Retention{}, ctx.Err()
	}
}
