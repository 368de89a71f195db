package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/store"
)

// ErrNotAuditor means that the caller may not read the whole journal. The caller may still be allowed to read one namespace's journal.
var ErrNotAuditor = errors.New("the whole journal is for cluster-wide auditors; ask for the chart's auditor role, bound cluster-wide")

// noJournal is the error for a namespace in which nothing is recorded.
type noJournal string

func (n noJournal) Error() string {
	if n == "" {
		return "nothing is recorded yet, so there is no journal"
	}
	return fmt.Sprintf("nothing is recorded in namespace %q, so it has no journal; check -n", string(n))
}

func (noJournal) Unwrap() error { return store.ErrNoJournal }

// Journal calls each with every page of a namespace's journal, or of the whole journal if namespace is empty.
// Each page is a separate request, so request time-outs do not limit the journal's size.
// The subresource is empty for an export, or else [v1.SubresourceBackup] or [v1.SubresourceCheck].
// If nothing is recorded, the error wraps [store.ErrNoJournal].
func (c *Client) Journal(ctx context.Context, namespace, subresource string, each func(*v1.RolloutJournal) error) error {
	// The next page is read while each has the last one.
	reading, stop := context.WithCancel(ctx)
	defer stop()
	pages := make(chan *v1.RolloutJournal)
	var unread error
	go func() {
		defer close(pages)
		unread = c.readJournal(reading, namespace, subresource, pages)
	}()
	var refused error
	for page := range pages {
		if refused == nil {
			refused = each(page)
		}
		if refused != nil {
			stop()
		}
	}
	return cmp.Or(refused, unread)
}

func (c *Client) readJournal(ctx context.Context, namespace, subresource string, pages chan<- *v1.RolloutJournal) error {
	chain := ""
	for name := v1.FirstPage; name != ""; {
		page, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutJournal, error) {
			return c.source.Journal(ctx, namespace, name, subresource)
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsForbidden(err) && namespace == "":
			return ErrNotAuditor
		case apierrors.IsForbidden(err):
			return fmt.Errorf("you have no permission to get %s.%s in namespace %q; ask for the view role there", protocol.JournalResource(namespace), v1.GroupVersion.Group, namespace)
		case apierrors.IsNotFound(err) && !c.source.notInstalled(ctx):
			return noJournal(namespace)
		case err != nil:
			return c.explain(ctx, err, namespace)
		case page.Fault != "":
			return store.Fault(page.Fault)
		case name != v1.FirstPage && page.Chain != chain:
			return fmt.Errorf("namespace %q was created anew meanwhile; try again", namespace)
		}
		name, chain = page.Next, page.Chain
		pages <- page
	}
	return nil
}
