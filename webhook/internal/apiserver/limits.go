package apiserver

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/server/share"
)

const (
	// maxReads keeps one tenant well below the 400 reads that a replica serves at once.
	maxReads = 100
	// maxLookups is for a request that anyone may make, and that can last for seconds.
	maxLookups = 32
	// maxPages is for the journal, whose pages are large. A verification reads two at once.
	maxPages = 4
)

// limited is a Source that limits each tenant's concurrent requests.
type limited struct {
	protocol.Source
	watches, reads, lookups, pages *shares
}

func limit(source protocol.Source, maxWatches int) limited {
	return limited{
		Source:  source,
		watches: &shares{Limit: share.Limit{Each: maxWatches}, what: "watches are open in this namespace"},
		reads:   &shares{Limit: share.Limit{Each: maxReads}, what: "reads are under way in this namespace"},
		lookups: &shares{Limit: share.Limit{Each: maxLookups}, what: "of your lookups are under way"},
		pages:   &shares{Limit: share.Limit{Each: maxPages}, what: "pages of this journal are being read"},
	}
}

func (l limited) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	if err := l.reads.take(ctx, namespace); err != nil {
		return nil, err
	}
	return l.Source.Get(ctx, namespace, id)
}

func (l limited) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	if err := l.reads.take(ctx, namespace); err != nil {
		return nil, err
	}
	return l.Source.List(ctx, namespace, options)
}

func (l limited) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	if err := l.watches.take(ctx, namespace); err != nil {
		return nil, err
	}
	return l.Source.Watch(ctx, namespace, options)
}

func (l limited) Journal(ctx context.Context, namespace, page, subresource string) (*v1.RolloutJournal, error) {
	if err := l.pages.take(ctx, namespace); err != nil {
		return nil, err
	}
	return l.Source.Journal(ctx, namespace, page, subresource)
}

func (l limited) Locate(ctx context.Context, id string) (string, error) {
	user, _ := request.UserFrom(ctx)
	if err := l.lookups.take(ctx, user.GetName()); err != nil {
		return "", err
	}
	return l.Source.Locate(ctx, id)
}

// Status counts against the user's lookups, since anyone may call it, as with Locate.
func (l limited) Status(ctx context.Context) (*v1.RollstampStatus, error) {
	user, _ := request.UserFrom(ctx)
	if err := l.lookups.take(ctx, user.GetName()); err != nil {
		return nil, err
	}
	return l.Source.Status(ctx)
}

type shares struct {
	share.Limit
	what string
}

// take holds one share until the request ends.
func (s *shares) take(request context.Context, tenant string) error {
	if !s.Take(request, tenant) {
		return apierrors.NewTooManyRequests(fmt.Sprintf("%d %s, which is the limit", s.Each, s.what), 1)
	}
	return nil
}
