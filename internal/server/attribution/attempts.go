package attribution

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	// nearby is how far apart in time an attempt and its committed change may reach the recorder.
	nearby = 5 * time.Second
	// rivalWait gives another replica time to report an attempt at the same change.
	rivalWait = time.Second
	// memory is how long an attempt is remembered. It may commit late, since another webhook can delay it for 30 seconds.
	memory = 40 * time.Second
)

// AttemptCache holds, in the recorder, the attempts that webhook replicas report, and matches them to committed changes.
// Its zero value is ready to use.
type AttemptCache struct {
	mu    sync.Mutex
	cases map[Change]*lookup
}

// lookup is what is known of one change.
type lookup struct {
	actors []v1.Actor
	// connected counts the recent attempts whose replica still has its request open.
	// A replica that has gone may have missed a later attempt, which may be the one that committed.
	connected int
	// attempted is closed when the first attempt arrives, and decided when [AttemptCache.Who] returns.
	attempted, decided chan struct{}
	expiry             *time.Timer
}

// ServeHTTP receives an attempt.
// It keeps the request open for as long as the attempt can be credited, to know that the replica is alive.
func (l *AttemptCache) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var attempt Attempt
	if err := json.NewDecoder(r.Body).Decode(&attempt); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	l.hold(r.Context(), attempt)
}

func (l *AttemptCache) hold(ctx context.Context, attempt Attempt) {
	l.mu.Lock()
	in := l.open(attempt.Change)
	if len(in.actors) == 0 {
		close(in.attempted)
	}
	// Two different actors make the change ambiguous, so a third need not be kept.
	if len(in.actors) < 2 && !slices.ContainsFunc(in.actors, func(known v1.Actor) bool {
		return known.Username == attempt.Actor.Username && known.CredentialID == attempt.Actor.CredentialID
	}) {
		in.actors = append(in.actors, attempt.Actor)
	}
	in.connected++
	l.mu.Unlock()

	wait(ctx, in.decided, nearby+rivalWait)
	l.mu.Lock()
	defer l.mu.Unlock()
	in.connected--
}

// Who returns the one actor who attempted a change that has just been committed, or nil. It takes a second or more.
func (l *AttemptCache) Who(ctx context.Context, change Change) *v1.Actor {
	l.mu.Lock()
	in := l.open(change)
	l.mu.Unlock()
	wait(ctx, in.attempted, nearby)
	wait(ctx, nil, rivalWait)

	l.mu.Lock()
	defer l.mu.Unlock()
	in.expiry.Stop()
	delete(l.cases, change)
	close(in.decided)
	if len(in.actors) != 1 || in.connected == 0 {
		return nil
	}
	return &in.actors[0]
}

// open returns the lookup for a change, and creates it if needed. The caller must hold l.mu.
func (l *AttemptCache) open(change Change) *lookup {
	if in := l.cases[change]; in != nil {
		in.expiry.Reset(memory)
		return in
	}
	in := &lookup{attempted: make(chan struct{}), decided: make(chan struct{})}
	in.expiry = time.AfterFunc(memory, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.cases[change] == in {
			delete(l.cases, change)
		}
	})
	if l.cases == nil {
		l.cases = map[Change]*lookup{}
	}
	l.cases[change] = in
	return in
}

func wait(ctx context.Context, done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
