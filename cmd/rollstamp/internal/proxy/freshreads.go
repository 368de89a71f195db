package proxy

import (
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxReadAge is about as long as the API server takes over a write.
// Someone else's push can slip in between a read and a write, so that time should not grow by much.
const maxReadAge = 5 * time.Millisecond

// freshReads has what the command has just read of workloads. kubectl and Helm read one right before they write it, and the proxy then need not.
type freshReads struct {
	mu    sync.Mutex
	reads map[object]freshRead
	// writing counts the writes to workloads that are under way, and written is when the last one ended.
	writing int
	written time.Time
}

type freshRead struct {
	meta *metav1.ObjectMeta
	at   time.Time
}

// add takes the reply to a read that was sent at some time. A write since then may have overtaken it.
func (f *freshReads) add(key object, meta *metav1.ObjectMeta, sent time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writing > 0 || f.written.After(sent) {
		return
	} else if f.reads == nil {
		f.reads = map[object]freshRead{}
	}
	f.reads[key] = freshRead{meta, time.Now()}
}

// beginWrite returns the workload's metadata if that is fresh. Call end once the write has ended.
func (f *freshReads) beginWrite(key object) (fresh *metav1.ObjectMeta, end func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if read := f.reads[key]; time.Since(read.at) <= maxReadAge {
		fresh = read.meta
	}
	clear(f.reads)
	f.writing++
	return fresh, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.writing, f.written = f.writing-1, time.Now()
	}
}
