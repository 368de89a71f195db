package query

import (
	"context"
	"errors"
	"fmt"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/readahead"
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
	for page, err := range readahead.Pages(ctx, func(ctx context.Context) iter.Seq2[*v1.RolloutJournal, error] {
		return c.journalPages(ctx, namespace, subresource)
	}) {
		if err == nil {
			err = each(page)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) journalPages(ctx context.Context, namespace, subresource string) iter.Seq2[*v1.RolloutJournal, error] {
	return func(yield func(*v1.RolloutJournal, error) bool) {
		for name, chain := v1.FirstPage, ""; name != ""; {
			page, err := c.journalPage(ctx, namespace, name, subresource)
			if err == nil && name != v1.FirstPage && page.Chain != chain {
				err = fmt.Errorf("namespace %q was created anew meanwhile; try again", namespace)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if name, chain = page.Next, page.Chain; !yield(page, nil) {
				return
			}
		}
	}
}

func (c *Client) journalPage(ctx context.Context, namespace, name, subresource string) (*v1.RolloutJournal, error) {
	page, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutJournal, error) {
		return c.source.Journal(ctx, namespace, name, subresource)
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case apierrors.IsForbidden(err) && namespace == "":
		return nil, ErrNotAuditor
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you have no permission to get %s.%s in namespace %q; ask for the view role there", protocol.JournalResource(namespace), v1.GroupVersion.Group, namespace)
	case apierrors.IsNotFound(err) && !c.source.notInstalled(ctx):
		return nil, noJournal(namespace)
	case err != nil:
		return nil, c.explain(ctx, err, namespace)
	case page.Fault != "":
		return nil, store.Fault(page.Fault)
	}
	return page, nil
}
