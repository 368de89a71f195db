package backend

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

func (s service) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	filter, err := parseFilter(namespace, options)
	if err != nil {
		return nil, err
	}
	if !filter.RunningAt.IsZero() || filter.Current || filter.IDPrefix != "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s, %s and %s can only be listed", v1.FieldRunningAt, v1.FieldCurrent, v1.FieldID))
	}
	fromNow := options.ResourceVersion == "" || options.ResourceVersion == "0"
	initial := ptr.Deref(options.SendInitialEvents, fromNow)

	page := &v1.RolloutRecordList{ListMeta: metav1.ListMeta{ResourceVersion: options.ResourceVersion}}
	if initial || fromNow {
		if page, err = s.store.List(filter, 0, ""); err != nil {
			return nil, err
		}
	}
	since, err := strconv.ParseUint(page.ResourceVersion, 10, 64)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is not a resource version", page.ResourceVersion))
	}
	ctx, cancel := context.WithCancel(ctx)
	changes, err := s.store.Watch(ctx, filter, since)
	if err != nil {
		cancel()
		if errors.Is(err, store.ErrExpired) {
			return nil, apierrors.NewResourceExpired(err.Error())
		}
		return nil, err
	}

	w := &stream{events: make(chan watch.Event), done: ctx.Done(), stop: cancel}
	go func() {
		defer close(w.events)
		defer cancel()
		if initial && !s.sendExisting(w, filter, page, options.AllowWatchBookmarks && options.SendInitialEvents != nil) {
			return
		}
		for event := range changes {
			w.send(event)
		}
	}()
	return w, nil
}

// sendExisting sends every page from the given one, and reports whether it got to the end.
func (s service) sendExisting(w *stream, filter store.Filter, page *v1.RolloutRecordList, markEnd bool) bool {
	for {
		for i := range page.Items {
			if !w.send(watch.Event{Type: watch.Added, Object: &page.Items[i]}) {
				return false
			}
		}
		if page.Continue == "" {
			break
		}
		var err error
		if page, err = s.store.List(filter, 0, page.Continue); err != nil {
			w.send(watch.Event{Type: watch.Error, Object: statusOf(err)})
			return false
		}
	}
	return !markEnd || w.send(watch.Event{Type: watch.Bookmark, Object: &v1.RolloutRecord{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: page.ResourceVersion,
		Annotations:     map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}})
}

type stream struct {
	events chan watch.Event
	done   <-chan struct{}
	stop   context.CancelFunc
}

func (w *stream) ResultChan() <-chan watch.Event { return w.events }
func (w *stream) Stop()                          { w.stop() }

func (w *stream) send(event watch.Event) bool {
	select {
	case w.events <- event:
		return true
	case <-w.done:
		return false
	}
}
