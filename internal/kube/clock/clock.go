// Package clock tells the cluster's time, which is the time in pods' statuses and in stamps.
//
// It reads this machine's wall clock once and then counts monotonically, so a jump of that clock
// changes nothing. Where the API server's Date header plainly disagrees, it goes by that instead.
package clock

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// tolerance is how far two clocks may differ and still count as agreeing.
const tolerance = 5 * time.Second

// maxRoundTrip is the slowest reply that tells the time well enough.
const maxRoundTrip = 2 * time.Second

// Clock is safe for concurrent use.
type Clock struct {
	started time.Time
	offset  atomic.Int64
	// once is true if only the first reply from the API server may set the clock.
	once   bool
	synced atomic.Bool
	jump   atomic.Pointer[jump]
}

type jump struct {
	at time.Time
	by time.Duration
}

// JumpWithin returns the size of the clock's latest jump, or zero if that was longer ago than last.
// Setting the clock from the first reply does not count as a jump.
func (c *Clock) JumpWithin(last time.Duration) time.Duration {
	if j := c.jump.Load(); j != nil && time.Since(j.at) <= last {
		return j.by
	}
	return 0
}

// New returns a clock that follows the API server's, also through a jump.
func New() *Clock { return &Clock{started: time.Now()} }

// Steady returns a clock that is set once, and then never jumps.
func Steady() *Clock { return &Clock{started: time.Now(), once: true} }

// Now returns the cluster's time. It has no monotonic reading, so that it compares in the same way as times that were stored.
func (c *Clock) Now() time.Time {
	now, _ := c.Read()
	return now
}

// Read returns the time, and its offset from this machine's clock.
// A change in the offset means that the time has jumped by that much.
func (c *Clock) Read() (now time.Time, offset time.Duration) {
	offset = time.Duration(c.offset.Load())
	return c.local().Add(offset), offset
}

func (c *Clock) local() time.Time { return c.started.Round(0).Add(time.Since(c.started)) }

// Follow wraps a transport to the API server, so that the Date header of each reply corrects the clock.
func (c *Clock) Follow(next http.RoundTripper) http.RoundTripper { return follower{c, next} }

type follower struct {
	clock *Clock
	next  http.RoundTripper
}

func (f follower) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := f.next.RoundTrip(request)
	if err == nil && time.Since(sent) < maxRoundTrip {
		if date, unreadable := http.ParseTime(response.Header.Get("Date")); unreadable == nil {
			f.clock.syncTo(date)
		}
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport's connections.
func (f follower) WrappedRoundTripper() http.RoundTripper { return f.next }

func (c *Clock) syncTo(date time.Time) {
	set := c.synced.Swap(true)
	if set && c.once {
		return
	}
	// The header has whole seconds.
	offset := date.Add(time.Second / 2).Sub(c.local())
	if (offset - time.Duration(c.offset.Load())).Abs() <= tolerance {
		return
	}
	if offset.Abs() <= maxRoundTrip {
		offset = 0
	}
	if was := time.Duration(c.offset.Swap(int64(offset))); set && was != offset {
		c.jump.Store(&jump{at: time.Now(), by: offset - was})
	}
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// Pause waits, and reports whether the time passed before the context ended.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
