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
	// nearby is how far apart an attempt and its change may reach the recorder.
	nearby = 5 * time.Second
	// rivalWait gives another replica time to report an attempt at the same change.
	rivalWait = time.Second
	// memory is how long an attempt may yet commit: another webhook can hold it for 30 seconds.
	memory = 40 * time.Second
)

// AttemptCache is the recorder's side. Its zero value is ready to use.
type AttemptCache struct {
	mu    sync.Mutex
	cases map[Change]*lookup
}

// lookup is what is known of one change.
type lookup struct {
	actors []v1.Actor
	// vouching counts the attempts that are recent, and whose replica is still there.
	// One that has gone would have missed a later attempt, which may be the one that committed.
	vouching int
	// attempted is closed by the first attempt, and decided by the answer.
	attempted, decided chan struct{}
	expiry             *time.Timer
}

// ServeHTTP takes an attempt, and holds the request for as long as that can be credited.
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
	// A second actor is all it takes to credit nobody.
	if len(in.actors) < 2 && !slices.ContainsFunc(in.actors, func(known v1.Actor) bool {
		return known.Username == attempt.Actor.Username && known.CredentialID == attempt.Actor.CredentialID
	}) {
		in.actors = append(in.actors, attempt.Actor)
	}
	in.vouching++
	l.mu.Unlock()

	wait(ctx, in.decided, nearby+rivalWait)
	l.mu.Lock()
	defer l.mu.Unlock()
	in.vouching--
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
	if len(in.actors) != 1 || in.vouching == 0 {
		return nil
	}
	return &in.actors[0]
}

// open needs the lock.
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
