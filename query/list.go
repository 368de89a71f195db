package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
)

// Pages yields the pages of a list of records, newest first. The limit in options applies only to the first page.
// It retries through a short outage. An empty namespace means all namespaces.
func (c *Client) Pages(ctx context.Context, namespace string, options metav1.ListOptions) iter.Seq2[*v1.RolloutRecordList, error] {
	return func(yield func(*v1.RolloutRecordList, error) bool) {
		for {
			page, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecordList, error) {
				return c.source.List(ctx, namespace, options)
			})
			if err != nil {
				yield(nil, c.explain(ctx, err, namespace))
				return
			}
			if !yield(page, nil) || page.Continue == "" {
				return
			}
			options.Continue, options.ResourceVersion, options.Limit = page.Continue, "", listPage
		}
	}
}

// Page returns one page of a list: the first, or the one that options.Continue names. Unlike [Client.Pages], it does not retry.
func (c *Client) Page(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	page, err := c.source.List(ctx, namespace, options)
	if err != nil {
		return nil, c.explain(ctx, err, namespace)
	}
	return page, nil
}

// Watch opens one watch of records, which ends at the next outage. [Client.Follow] reconnects instead.
func (c *Client) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := c.source.Watch(ctx, namespace, options)
	if err != nil {
		return nil, c.explain(ctx, err, namespace)
	}
	return watcher, nil
}

// Follow calls each for every change after options.ResourceVersion, through outages, until ctx ends or each fails.
// Where a watch cannot resume, it lists again, and passes on every record as watch.Modified.
func (c *Client) Follow(ctx context.Context, namespace string, options metav1.ListOptions, each func(watch.EventType, *v1.RolloutRecord) error) error {
	c = c.patiently()
	version := options.ResourceVersion
	for options.ResourceVersion = ""; ; {
		// The watch uses the outer context, since ask cancels its own as soon as the request returns.
		watcher, err := ask(ctx, c, func(context.Context) (watch.Interface, error) {
			return c.source.Watch(ctx, namespace, metav1.ListOptions{FieldSelector: options.FieldSelector, LabelSelector: options.LabelSelector, ResourceVersion: version})
		})
		switch {
		case apierrors.IsResourceExpired(err):
			version, err = c.relist(ctx, namespace, options, each)
		case err != nil:
			err = c.explain(ctx, err, namespace)
		default:
			err = drain(watcher, func(change watch.EventType, r *v1.RolloutRecord) error {
				version = r.ResourceVersion
				return each(change, r)
			})
		}
		if err != nil || !clock.Pause(ctx, retryInterval) {
			return cmp.Or(err, ctx.Err())
		}
	}
}

// drain passes on the records of a watch until it ends.
func drain(watcher watch.Interface, each func(watch.EventType, *v1.RolloutRecord) error) error {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		r, ok := event.Object.(*v1.RolloutRecord)
		if !ok {
			break
		}
		if err := each(event.Type, r); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) relist(ctx context.Context, namespace string, options metav1.ListOptions, each func(watch.EventType, *v1.RolloutRecord) error) (version string, err error) {
	for page, err := range c.Pages(ctx, namespace, options) {
		if err != nil {
			return "", err
		}
		version = page.ResourceVersion
		for i := range slices.Backward(page.Items) {
			if err := each(watch.Modified, &page.Items[i]); err != nil {
				return "", err
			}
		}
	}
	return version, nil
}

// Installation returns the status of Rollstamp's servers, and the gaps in the history. It does not retry.
func (c *Client) Installation(ctx context.Context) (*v1.RollstampStatus, error) {
	return c.source.Status(ctx)
}
