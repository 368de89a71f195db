package proxy

import (
	"runtime"
	"sync"
)

// manyRequests is more than kubectl sends for a few objects.
const manyRequests = 32

// threadLimit keeps the process on one thread once a command has sent many requests.
// Each request passes through several goroutines, and waking other threads for them is a fifth of the proxy's work.
// A short command gains more from the lookups that run beside it.
type threadLimit struct {
	mu       sync.Mutex
	requests int
	// former is GOMAXPROCS from before the limit, or zero.
	former int
}

func (l *threadLimit) countRequest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.requests++; l.requests == manyRequests {
		l.former = runtime.GOMAXPROCS(1)
	}
}

func (l *threadLimit) lift() {
	l.mu.Lock()
	defer l.mu.Unlock()
	runtime.GOMAXPROCS(l.former) // zero changes nothing
	l.requests, l.former = manyRequests, 0
}
