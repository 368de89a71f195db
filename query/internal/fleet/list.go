package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

// maxLists bounds the unfinished lists that are kept. The web UI abandons lists before their last page.
const maxLists = 32

// stream is one cluster's part of a list: the records that were read and not yet returned.
type stream struct {
	member
	items []v1.RolloutRecord
	// next is the cluster's continue token. It is empty after the last page.
	next string
}

// listing is a list that is under way.
type listing struct {
	streams []*stream
	// versions has each cluster's resource version, as of its first page.
	versions []string
}

// List implements [protocol.Source]. It merges by start time or by the latest change, and keeps each cluster's own order. A continue token works only once.
func (f *Fleet) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	l, err := f.resume(options.Continue)
	if err != nil {
		return nil, err
	}
	list := &v1.RolloutRecordList{}
	for _, s := range l.streams {
		if len(s.items) > 0 {
			continue
		}
		options.Continue = s.next
		page, err := s.List(ctx, namespace, options)
		if err == nil && page.Coverage != nil {
			list.Coverage, err = s.addCoverage(list.Coverage, page.Coverage)
		}
		if err != nil {
			return nil, err
		}
		if first := options.Continue == ""; first {
			l.versions = append(l.versions, page.ResourceVersion)
		}
		s.items, s.next = page.Items, page.Continue
	}
	list.ResourceVersion = strings.Join(l.versions, versionSeparator)
	if list.Items, l.streams = merge(l.streams, int(cmp.Or(options.Limit, store.MaxPage)), orderOf(options)); len(l.streams) > 0 {
		list.Continue = rand.Text()
		f.lists.Add(list.Continue, l)
	}
	return list, nil
}

func (f *Fleet) resume(token string) (*listing, error) {
	if token == "" {
		l := &listing{}
		for _, m := range f.members {
			l.streams = append(l.streams, &stream{member: m})
		}
		return l, nil
	}
	kept, found := f.lists.Get(token)
	if !found {
		return nil, errors.New("too many lists are under way; ask again")
	}
	f.lists.Remove(token)
	return kept.(*listing), nil
}

// orderOf returns the time by which each cluster sorts a list.
func orderOf(options metav1.ListOptions) func(*v1.RolloutRecord) time.Time {
	selector, err := fields.ParseSelector(options.FieldSelector)
	if err != nil {
		selector = fields.Everything() // any cluster has refused it already
	}
	byChange, _ := selector.RequiresExactMatch(v1.FieldChanges)
	bound, _ := selector.RequiresExactMatch(v1.FieldUntil)
	until, _ := time.Parse(time.RFC3339Nano, bound) // zero if there is none
	return func(r *v1.RolloutRecord) time.Time {
		for _, event := range slices.Backward(r.Status.Timeline) {
			if byChange == "true" && (until.IsZero() || !event.Time.After(until)) {
				return event.Time.Time
			}
		}
		return r.Spec.StartedAt.Time
	}
}

// merge takes up to limit records from the streams, newest first, and returns the streams that have more.
// It stops early when a stream needs its next page, since that page may hold the newest record.
func merge(streams []*stream, limit int, timeOf func(*v1.RolloutRecord) time.Time) (items []v1.RolloutRecord, rest []*stream) {
	for items = []v1.RolloutRecord{}; ; {
		streams = slices.DeleteFunc(streams, func(s *stream) bool { return len(s.items) == 0 && s.next == "" })
		if len(streams) == 0 || len(items) == limit || slices.ContainsFunc(streams, func(s *stream) bool { return len(s.items) == 0 }) {
			return items, streams
		}
		newest := slices.MaxFunc(streams, func(a, b *stream) int { return timeOf(&a.items[0]).Compare(timeOf(&b.items[0])) })
		newest.items[0].Spec.Cluster = newest.name
		items, newest.items = append(items, newest.items[0]), newest.items[1:]
	}
}
