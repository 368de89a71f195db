package eventloop

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	// readPatience is how long a read has to keep failing before it is reported.
	// An API server that is starting refuses requests for a moment.
	readPatience = 3 * time.Second
	// readLogInterval keeps a fault that every rollout meets from filling the log.
	readLogInterval = 30 * time.Second
)

// failedReads are the reads from the cluster that are being tried again.
type failedReads struct {
	mu sync.Mutex
	// byReader is keyed by a pointer that identifies the reader, such as a source's
	// reflectorStore or a tracker that wants a live read.
	byReader map[any]failedRead
	loggedAt map[string]time.Time
}

type failedRead struct {
	err         error
	first, last time.Time
}

func (f failedRead) persistent() bool { return f.last.Sub(f.first) >= readPatience }

// readFailed notes a failure, and reports whether that reader has been failing for a while.
func (r *Recorder) readFailed(ctx context.Context, reader any, err error) (persistent bool) {
	if ctx.Err() != nil {
		return false
	}
	f, now := &r.failedReads, time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byReader == nil {
		f.byReader, f.loggedAt = map[any]failedRead{}, map[string]time.Time{}
	}
	read, known := f.byReader[reader]
	if read.err, read.last = err, now; !known {
		read.first = now
	}
	f.byReader[reader] = read
	if now.Sub(f.loggedAt[err.Error()]) >= readLogInterval {
		f.loggedAt[err.Error()] = now
		r.log.Error(errors.Unwrap(err), "The recorder "+err.Error()+"; verdicts that need this wait, and it is tried again")
	}
	return read.persistent()
}

func (r *Recorder) readSucceeded(reader any) {
	r.failedReads.mu.Lock()
	defer r.failedReads.mu.Unlock()
	delete(r.failedReads.byReader, reader)
}

// oldest returns the failure that has lasted longest among some readers, or nothing.
func (f *failedReads) oldest(among func(reader any) bool) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var oldest failedRead
	for reader, read := range f.byReader {
		if read.persistent() && among(reader) && (oldest.err == nil || read.first.Before(oldest.first)) {
			oldest = read
		}
	}
	if oldest.err == nil {
		return ""
	}
	return oldest.err.Error()
}

// noteWatchError has every open rollout judged again when a watch starts or stops failing, so that its record shows the error.
func (r *Recorder) noteWatchError() {
	failing := r.failedReads.oldest(func(reader any) bool {
		_, isTracker := reader.(*tracker)
		return !isTracker && !isCustomReader(reader)
	})
	ofKinds := r.failedReads.ofCustomResources()
	if failing == r.watchError && maps.Equal(ofKinds, r.kindErrors) {
		return
	}
	r.watchError, r.kindErrors = failing, ofKinds
	for uid, t := range r.trackers {
		if t.Open() {
			r.dirty[uid] = true
		}
	}
}
