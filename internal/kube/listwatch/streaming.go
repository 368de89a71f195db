package listwatch

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// maxSilence is how long client-go takes to give up on a dead HTTP/2 connection.
const maxSilence = 45 * time.Second

// OverHTTP1 returns a copy of a configuration that does not use HTTP/2.
func OverHTTP1(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	return config
}

// StreamingListsFrom returns a source that takes streaming lists from lists, and all else from others.
// A large list costs both ends much less over HTTP/1.1. The watch that follows is left to HTTP/2, whose pings find a dead connection.
func StreamingListsFrom[L runtime.Object](lists, others Source[L]) Source[L] {
	return streamingLists[L]{Source: others, lists: lists}
}

type streamingLists[L runtime.Object] struct {
	Source[L]
	lists Source[L]
}

// Watch ends a streaming list after its last object. A reflector then starts a plain watch from the list's version.
func (s streamingLists[L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents == nil {
		return s.Source.Watch(ctx, options)
	}
	ctx, cancel := context.WithCancel(ctx)
	silence := time.AfterFunc(maxSilence, cancel)
	list, err := s.lists.Watch(ctx, options)
	if err != nil {
		silence.Stop()
		cancel()
		return nil, err
	}
	w := streamingList{events: make(chan watch.Event), stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() {
		close(w.stopped)
		cancel()
	})
	go func() {
		defer close(w.events)
		end := w.forward(list, silence)
		silence.Stop()
		list.Stop()
		cancel()
		// A reflector lists again if the watch after its list ends at once with no event. So it gets the bookmark a second time.
		if end != nil && w.send(*end) {
			w.send(*end)
		}
	}()
	return w, nil
}

type streamingList struct {
	events  chan watch.Event
	stopped chan struct{}
	stop    func()
}

func (w streamingList) ResultChan() <-chan watch.Event { return w.events }
func (w streamingList) Stop()                          { w.stop() }

// forward sends a list's events, and returns the bookmark that ends it, if that came.
func (w streamingList) forward(list watch.Interface, silence *time.Timer) *watch.Event {
	for event := range list.ResultChan() {
		if silence.Reset(maxSilence); endsList(event) {
			return &event
		} else if !w.send(event) {
			break
		}
	}
	return nil
}

func (w streamingList) send(event watch.Event) bool {
	select {
	case w.events <- event:
		return true
	case <-w.stopped:
		return false
	}
}

func endsList(event watch.Event) bool {
	if event.Type != watch.Bookmark {
		return false
	}
	object, err := meta.Accessor(event.Object)
	return err == nil && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}
