// Package notify tells others how rollouts end.
//
// Each sink follows the journal with a cursor of its own, so it gets its
// messages in order and at least once, and one that is dead holds up nothing else.
package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/store"
)

const (
	firstRetry, lastRetry = time.Second, 5 * time.Minute
	maxRetryAfter         = time.Hour
	readRetry             = 3 * time.Second
	// saveInterval is how often a sink's cursor is saved. Messages sent since the last save are sent again after a crash.
	saveInterval = time.Second
	// idleSave is how far a cursor may advance with nothing to send before it is saved anyway.
	idleSave = 5000
	// claimGrace is how long after a rollout's start its message may be delayed.
	// That gives a CI job time to attach its link to a rollout that ended at once, and an unstamped write time to get its actor.
	claimGrace = 3 * time.Second
)

// Sink is somewhere that messages go.
type Sink interface {
	wants(m *message) bool
	// send fails with a refusal if trying again would not help.
	send(ctx context.Context, m *message) error
}

// message is a rollout's start or its end.
type message struct {
	record *v1.RolloutRecord
	event  v1.Event
	tries  int
}

func (m *message) isEnd() bool { return m.event.State.Final() }

func (m *message) isOfAppsKind() bool { return m.record.Spec.Workload.Group == "" }

// id returns the message's ID, which stays the same when the message is sent again.
func (m *message) id() string {
	if m.isEnd() {
		return m.record.Name + "-end"
	}
	return m.record.Name + "-start"
}

type refusal struct{ error }

// busy is a retryable error, with the delay that the sink asked for in Retry-After.
type busy struct {
	error
	after time.Duration
}

// Notifier serves all sinks.
type Notifier struct {
	store   *store.History
	sinks   map[string]Sink
	cursors map[string]uint64
	log     logr.Logger
	results *prometheus.CounterVec
	failing *prometheus.GaugeVec
}

// New returns a notifier. Call it before anything is recorded, since a new sink starts at the journal's current end.
func New(history *store.History, sinks map[string]Sink, metrics prometheus.Registerer, log logr.Logger) (*Notifier, error) {
	cursors, err := history.KeepCursors(slices.Collect(maps.Keys(sinks)))
	if cursors == nil {
		return nil, fmt.Errorf("reading where the sinks have got to: %w", err)
	} else if err != nil {
		log.Error(err, "Cannot save where a new sink starts; it will be saved with its first message")
	}
	return &Notifier{
		store: history, sinks: sinks, cursors: cursors, log: log,
		results: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{Name: "rollstamp_notifications_total", Help: "Messages that a sink took, or refused for good."}, []string{"sink", "result"}),
		failing: promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{Name: "rollstamp_sink_failing", Help: "1 while a sink's next message is being retried."}, []string{"sink"}),
	}, nil
}

// Run delivers until the context ends.
func (n *Notifier) Run(ctx context.Context) {
	var all sync.WaitGroup
	for name, position := range n.cursors {
		c := &sender{Notifier: n, name: name, sink: n.sinks[name], log: n.log.WithValues("sink", name), at: position, saved: position}
		n.failing.WithLabelValues(name)
		n.results.WithLabelValues(name, "refused")
		all.Go(func() { c.run(ctx) })
	}
	all.Wait()
}

// sender serves one sink.
type sender struct {
	*Notifier
	name string
	sink Sink
	log  logr.Logger
	// at is the sender's journal position, and saved the position last stored. unsaved is true if a message was sent since.
	at, saved uint64
	unsaved   bool
	savedAt   time.Time
}

func (c *sender) run(ctx context.Context) {
	defer c.save()
	for ctx.Err() == nil {
		changed, from := c.store.Changed(), c.at
		if err := c.advance(ctx); err != nil && ctx.Err() == nil {
			c.log.Error(err, "Cannot read what is to be sent; trying again")
			clock.Pause(ctx, readRetry)
		} else if c.at == from {
			var due <-chan time.Time
			if c.unsaved || c.at-c.saved > idleSave {
				due = time.After(max(time.Until(c.savedAt.Add(saveInterval)), 0))
			}
			select {
			case <-changed:
			case <-due:
				c.save()
			case <-ctx.Done():
			}
		}
	}
}

func (c *sender) save() {
	if c.savedAt = time.Now(); c.at != c.saved && c.store.MoveCursor(c.name, c.at) == nil { // a full disk is reported elsewhere
		c.saved, c.unsaved = c.at, false
	}
}

func (c *sender) advance(ctx context.Context) error {
	entries, reached, err := c.store.Follow(c.at)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Spec == nil && !entry.Event.State.Final() {
			continue
		}
		m, err := c.read(entry)
		if m != nil && c.mayLearnMore(m) && time.Since(m.record.Spec.StartedAt.Time) < claimGrace {
			clock.Pause(ctx, min(claimGrace, time.Until(m.record.Spec.StartedAt.Add(claimGrace))))
			m, err = c.read(entry)
		}
		if m != nil {
			err = c.deliver(ctx, m)
		}
		if err != nil {
			return err
		}
		if c.at, c.unsaved = entry.Position, c.unsaved || m != nil; c.unsaved && time.Since(c.savedAt) > saveInterval {
			c.save()
		}
	}
	c.at = reached
	return nil
}

func (c *sender) mayLearnMore(m *message) bool {
	managed, _ := gitops.ManagerOf(m.record.Spec.Owners)
	return m.record.Spec.Actor == nil || (managed != nil && m.record.Status.Source == nil) || (m.isEnd() && m.record.Status.Claims == nil && c.name != EventsName)
}

// read returns nil if there is nothing to send.
func (c *sender) read(entry store.Placed) (*message, error) {
	record, err := c.store.Get(entry.Record)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil // it has just been pruned
	} else if err != nil {
		return nil, err
	}
	m := &message{record: record, event: entry.Event}
	// An install adopts every workload at once, and nobody pushed those.
	quiet := record.Spec.Cause == v1.CauseAdopted && (!m.isEnd() || m.event.State == v1.StateSucceeded)
	if quiet || record.Spec.Cause.IsGitOps() || !c.sink.wants(m) {
		return nil, nil
	}
	return m, nil
}

// deliver fails only when the context ends.
func (c *sender) deliver(ctx context.Context, m *message) error {
	defer c.failing.WithLabelValues(c.name).Set(0)
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		m.tries++
		err := c.sink.send(ctx, m)
		switch {
		case err == nil:
			c.results.WithLabelValues(c.name, "delivered").Inc()
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, new(refusal)):
			c.results.WithLabelValues(c.name, "refused").Inc()
			c.log.Error(err, "Giving up on a message that the sink refused", "id", m.id())
			return nil
		}
		wait := delay
		if told := (busy{}); errors.As(err, &told) {
			wait = min(max(told.after, delay), maxRetryAfter)
		}
		c.failing.WithLabelValues(c.name).Set(1)
		c.log.Error(err, "Cannot send a message; trying again", "id", m.id(), "in", fmt.Sprint(wait))
		c.save()
		clock.Pause(ctx, wait)
	}
}
