package verdict

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// kind is all that differs between kinds of workload.
// Each kind is implemented in kind_NAME.go, and no other code switches on the kind.
type kind interface {
	workload.Kind

	// readRevision fills in a revision's number, hash and state from its object.
	readRevision(revision *Revision, object *unstructured.Unstructured) error
	// isCurrent reports whether the controller treats a revision as the workload's current template.
	// That can be true though their digests differ, as when a webhook has altered the revision.
	isCurrent(c *podSummary, revision *Revision) bool

	// countPods sorts the pods into new and old, and says whether the rollout is complete or held.
	countPods(c *podSummary)
	// terminatingInTheWay returns the terminating pods that have to go before the next new one can start.
	terminatingInTheWay(c *podSummary) []*Pod
	// findLeftovers names old pods that the controller should have removed by now.
	findLeftovers(c *podSummary)

	// statusLags reports whether the controller has yet to notice, or act on, what the pods have done.
	statusLags(c *podSummary) bool
	// statusProvesSuccess reports whether a status can be believed without a look at the pods.
	statusProvesSuccess() bool
	// statusShowsOldPods reports whether a status proves that pods of an earlier template are left.
	statusShowsOldPods(status workload.Status) bool
}

// The kinds that Rollstamp records.
var (
	Deployment  workload.Kind = kind(deployment{})
	StatefulSet workload.Kind = kind(statefulSet{})
	DaemonSet   workload.Kind = kind(daemonSet{})

	// Kinds lists every kind. The chart's rollstamp.workloadResources has to agree, which a test checks.
	Kinds = []workload.Kind{Deployment, StatefulSet, DaemonSet}
)

// KindNamed returns the kind with a name as a manifest spells it, such as "Deployment".
func KindNamed(name string) (workload.Kind, error) {
	i := slices.IndexFunc(Kinds, func(kind workload.Kind) bool { return kind.String() == name })
	if i < 0 {
		return nil, fmt.Errorf("%q is not a kind that this version of Rollstamp knows", name)
	}
	return Kinds[i], nil
}

// KindNames lists the kinds for a sentence, as in "Deployment, StatefulSet or DaemonSet".
func KindNames() string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.String())
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// IsWorkloadAPI reports whether an API version is that of some kind, or of its revisions.
func IsWorkloadAPI(apiVersion string) bool {
	return slices.ContainsFunc(Kinds, func(kind workload.Kind) bool {
		return kind.Resource().GroupVersion().String() == apiVersion || kind.RevisionResource().GroupVersion().String() == apiVersion
	})
}

func rulesOf(w *workload.Workload) kind { return w.Kind.(kind) }

// ParseKind takes a kind in any of the spellings of kubectl, such as deploy or deployments.apps. It returns nil for any other text.
func ParseKind(text string) workload.Kind {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	for _, kind := range Kinds {
		names := []string{kind.ShortName(), strings.ToLower(kind.String()), kind.Resource().Resource}
		if slices.Contains(names, name) && slices.Contains([]string{"", kind.Resource().Group, kind.Resource().Version + "." + kind.Resource().Group}, group) {
			return kind
		}
	}
	return nil
}
