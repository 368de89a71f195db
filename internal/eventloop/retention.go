package eventloop

import (
	"context"
	"time"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/store"
)

// recentAge is how long a rollout is kept even if the history is over its size limit, so that a pipeline can still ask for it.
const recentAge = time.Minute

// Retention is how much history to keep. Its zero value keeps all.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

// sizeInterval is how often the history's size is looked at.
const sizeInterval = 10 * time.Second

// prune applies the retention limits periodically. It runs outside the loop, and asks the loop only which rollouts to keep.
func (r *Recorder) prune(ctx context.Context) {
	limit, interval := r.retention, time.Hour
	if limit.Bytes > 0 {
		interval = sizeInterval
	}
	if limit.Age > 0 {
		interval = min(interval, limit.Age/10)
	}
	var agedAt time.Time
	// The first look comes soon, or a recorder that restarts often would never prune.
	for wait := time.Second; limit != (Retention{}) && tick(ctx, time.After(wait)); {
		if !r.CaughtUp() || r.Health().Lag > watermarkInterval {
			continue
		}
		wait = interval
		keep, asked := store.Retention{}, make(chan time.Time)
		r.post(ctx, func(context.Context) {
			keep = r.kept()
			close(asked)
		})
		if !tick(ctx, asked) {
			return
		}
		if time.Since(agedAt) >= min(time.Hour, limit.Age/10) {
			agedAt = time.Now()
		} else {
			keep.Since = time.Time{}
		}
		r.pruneAllBut(ctx, keep)
	}
}

// pruneForRoom runs on the loop after a commit has failed. If the volume is full, only pruning lets the commit succeed.
func (r *Recorder) pruneForRoom(ctx context.Context) {
	if r.retention != (Retention{}) && time.Since(r.prunedForRoomAt) > sizeInterval {
		r.pruneAllBut(ctx, r.kept())
		r.prunedForRoomAt = time.Now()
	}
}

func (r *Recorder) pruneAllBut(ctx context.Context, keep store.Retention) {
	pruned, err := r.journal.store.Prune(ctx, keep)
	if err != nil && ctx.Err() == nil {
		r.log.Error(err, "Cannot prune the history")
	} else if pruned > 0 {
		r.log.Info("Pruned the history", "rollouts", pruned)
	}
}

// trustedNow returns the earlier of the cluster's time and this machine's.
// A clock that has jumped ahead would prune too much, which cannot be undone.
func (r *Recorder) trustedNow() time.Time { return clock.Earlier(r.clock.Now(), time.Now()) }

// kept is the retention as of now, which spares the rollouts that may get another entry. It runs on the loop.
func (r *Recorder) kept() store.Retention {
	keep := store.Retention{Spared: map[string]bool{}, Bytes: r.retention.Bytes, Recent: r.trustedNow().Add(-recentAge)}
	if r.retention.Age > 0 {
		keep.Since = r.trustedNow().Add(-r.retention.Age)
	}
	for _, t := range r.trackers {
		for _, id := range t.Followed() {
			keep.Spared[id] = true
		}
		for _, o := range t.Origins {
			keep.Spared[o.ID] = true
		}
	}
	for _, id := range r.applications.Spared() {
		keep.Spared[id] = true
	}
	for _, entry := range r.journal.Entries() {
		keep.Spared[entry.Record] = true
	}
	// Without the head nothing is pruned, and pruning reports what is wrong with the store.
	if head, err := r.journal.store.Head(); err == nil {
		keep.AsOf = head.Position
	}
	return keep
}
