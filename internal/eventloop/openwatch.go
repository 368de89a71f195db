package eventloop

import (
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// brokenStream is the cause in the error event that client-go makes up when it cannot read on, as after a proxy has reset the stream.
const brokenStream = "ClientWatchDecoding"

// openWatch notes when a watch ends, and ends one whose stream has broken as if the API server had closed it.
// The reflector then resumes from the last event. After an error it would list again, and the versions in between would be lost.
type openWatch struct {
	events chan watch.Event
	stop   func()
}

func newOpenWatch(from watch.Interface, watched *watched) openWatch {
	stopped := make(chan struct{})
	w := openWatch{events: make(chan watch.Event), stop: sync.OnceFunc(func() {
		watched.set(false)
		close(stopped)
		from.Stop()
	})}
	go func() {
		defer close(w.events)
		for event := range from.ResultChan() {
			if event.Type == watch.Error && apierrors.HasStatusCause(apierrors.FromObject(event.Object), brokenStream) {
				return
			}
			select {
			case w.events <- event:
			case <-stopped:
				return
			}
		}
	}()
	return w
}

func (w openWatch) ResultChan() <-chan watch.Event { return w.events }
func (w openWatch) Stop()                          { w.stop() }
