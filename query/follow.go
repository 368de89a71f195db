package query

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// update is a later version of a record, or the reason why there will be none.
type update struct {
	record *v1.RolloutRecord
	err    error
}

// follow sends each later version of a record, through outages, until the context ends.
func (c *Client) follow(ctx context.Context, from *v1.RolloutRecord) <-chan update {
	out := make(chan update)
	send := func(n update) {
		select {
		case out <- n:
		case <-ctx.Done():
		}
	}
	go func() {
		var refusedSince time.Time
		for watchable := true; ; {
			// After an outage the record may be gone, and a watch would not say so.
			var watchErr error
			if watchable {
				watchErr = c.watch(ctx, from, func(r *v1.RolloutRecord) { send(update{record: r}) })
			}
			if !clock.Pause(ctx, retryInterval) {
				return
			}
			record, getErr := c.get(ctx, from.Namespace, from.Name)
			if watchable = getErr == nil; watchable {
				from = record
				send(update{record: record})
			}
			if lost := c.lostSince(ctx, from, getErr); lost != nil {
				send(update{record: lost})
				return
			}
			// An API server that is starting briefly refuses requests that it will soon allow, so only a lasting refusal is an error.
			switch refusal := firstRefusal(getErr, watchErr); {
			case refusal == nil:
				refusedSince = time.Time{}
			case refusedSince.IsZero():
				refusedSince = time.Now()
			case time.Since(refusedSince) > startPatience:
				send(update{err: c.explain(ctx, refusal, from.Namespace)})
				return
			}
		}
	}()
	return out
}

func firstRefusal(errs ...error) error {
	for _, err := range errs {
		if err != nil && !protocol.Transient(err) {
			return err
		}
	}
	return nil
}

func (c *Client) watch(ctx context.Context, from *v1.RolloutRecord, each func(*v1.RolloutRecord)) error {
	watcher, err := c.source.Watch(ctx, from.Namespace, metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", from.Name).String(),
		ResourceVersion: from.ResourceVersion,
	})
	if err != nil {
		return err
	}
	return drain(watcher, func(_ watch.EventType, r *v1.RolloutRecord) error {
		each(r)
		return nil
	})
}
