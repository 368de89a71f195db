package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/store"
)

var errNoAuditor = errors.New("the whole journal is for cluster-wide auditors; ask for the chart's auditor role, bound cluster-wide")

// noJournal is a namespace in which nothing is recorded.
type noJournal string

func (n noJournal) Error() string {
	if n == "" {
		return "nothing is recorded yet, so there is no journal"
	}
	return fmt.Sprintf("nothing is recorded in namespace %q, so it has no journal; check -n", string(n))
}

// readJournal passes on each page of a namespace's journal or, with no namespace, of the whole one.
// Each is a request of its own, so no limit on a request's length applies.
func (c *cluster) readJournal(ctx context.Context, namespace, subresource string, each func(*v1.RolloutJournal) error) error {
	chain := ""
	for name := v1.FirstPage; name != ""; {
		page, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutJournal, error) {
			return c.client.Journal(ctx, namespace, name, subresource)
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case apierrors.IsForbidden(err) && namespace == "":
			return errNoAuditor
		case apierrors.IsForbidden(err):
			return fmt.Errorf("you have no permission to get %s.%s in namespace %q; ask for the view role there", query.JournalResource(namespace), v1.GroupVersion.Group, namespace)
		case apierrors.IsNotFound(err) && !c.notInstalled(ctx):
			return noJournal(namespace)
		case err != nil:
			return c.explain(ctx, err, namespace)
		case page.Fault != "":
			return store.Fault(page.Fault)
		case name != v1.FirstPage && page.Chain != chain:
			return fmt.Errorf("namespace %q was created anew meanwhile; try again", namespace)
		}
		if err := each(page); err != nil {
			return err
		}
		name, chain = page.Next, page.Chain
	}
	return nil
}

// inScope uses the whole journal unless -n is given, or the caller may read only a namespace's.
func (a *app) inScope(c *cluster, allNamespaces bool, use func(namespace string) error) error {
	if *a.kube.Namespace != "" && !allNamespaces {
		return use(c.namespace)
	}
	err := use("")
	if errors.Is(err, errNoAuditor) && !allNamespaces {
		return use(c.namespace)
	}
	return err
}

func describeScope(chain string) string {
	if chain == "" {
		return "the whole journal"
	}
	namespace, uid, _ := strings.Cut(chain, "/")
	return fmt.Sprintf("the journal of namespace %s (UID %s)", namespace, uid)
}
