package fleet

import (
	"cmp"
	"context"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// versionSeparator joins the clusters' resource versions into a list's.
const versionSeparator = "."

// Watch implements [protocol.Source]. It resumes from a list's resource version.
// It ends when any cluster's watch ends, or when a recorder's heartbeat stops or resumes, since that changes the list's coverage.
// A single record's resource version covers only one cluster, so with several clusters such a watch starts from the current records.
func (f *Fleet) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	versions := strings.Split(options.ResourceVersion, versionSeparator)
	if len(versions) != len(f.members) {
		versions = make([]string, len(f.members))
	}
	ctx, stop := context.WithCancel(ctx)
	all := merged{events: make(chan watch.Event), stop: stop}
	var passing sync.WaitGroup
	for i, m := range f.members {
		m.follow()
		options.ResourceVersion = versions[i]
		silent, errSilent := m.silent()
		own, err := m.Watch(ctx, namespace, options)
		if err := cmp.Or(errSilent, err); err != nil {
			stop()
			return nil, err
		}
		passing.Go(func() { all.passOn(ctx, m.name, own) })
		go wait.UntilWithContext(ctx, func(context.Context) {
			if now, err := m.silent(); err == nil && now != silent {
				stop()
			}
		}, maxSilence/4)
	}
	go func() {
		passing.Wait()
		close(all.events)
	}()
	return all, nil
}

type merged struct {
	events chan watch.Event
	stop   context.CancelFunc
}

func (w merged) ResultChan() <-chan watch.Event { return w.events }
func (w merged) Stop()                          { w.stop() }

func (w merged) passOn(ctx context.Context, cluster string, own watch.Interface) {
	defer w.stop()
	for event := range own.ResultChan() {
		if shared, ok := event.Object.(*v1.RolloutRecord); ok {
			record := *shared
			record.Spec.Cluster, event.Object = cluster, &record
		}
		select {
		case w.events <- event:
		case <-ctx.Done():
		}
	}
}
