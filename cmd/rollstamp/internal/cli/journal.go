package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rollstamp/rollstamp/query"
)

// inScope calls use for the whole journal. Without -A, it uses one namespace's journal instead if -n is given or the caller is not an auditor.
func (a *app) inScope(c *cluster, allNamespaces bool, use func(namespace string) error) error {
	if a.kube.Context.Namespace != "" && !allNamespaces {
		return use(c.namespace)
	}
	err := use("")
	if errors.Is(err, query.ErrNotAuditor) && !allNamespaces {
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
