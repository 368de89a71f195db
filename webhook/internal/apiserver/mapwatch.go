package apiserver

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// mapWatch applies convert to each record in a watch. A nil result drops the event, and an error ends the watch.
// [watch.Filter] is not used, since it blocks forever on an event that nobody receives.
func mapWatch(ctx context.Context, watcher watch.Interface, convert func(*v1.RolloutRecord) (*v1.RolloutRecord, error)) watch.Interface {
	events := make(chan watch.Event)
	mapped := watch.NewProxyWatcher(events)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer watcher.Stop()
		select {
		case <-mapped.StopChan():
		case <-ctx.Done():
		}
	}()
	go func() {
		defer close(events)
		defer cancel()
		for event := range watcher.ResultChan() {
			if record, ok := event.Object.(*v1.RolloutRecord); ok && event.Type != watch.Bookmark {
				converted, err := convert(record)
				if err != nil {
					return
				} else if event.Object = converted; converted == nil {
					continue
				}
			}
			select {
			case events <- event:
			case <-mapped.StopChan():
				return
			}
		}
	}()
	return mapped
}
