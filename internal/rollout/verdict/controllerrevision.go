package verdict

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ownsPodsDirectly holds the rules shared by StatefulSets and DaemonSets.
// Their controllers create pods directly, and keep templates in ControllerRevisions.
type ownsPodsDirectly struct{}

func (ownsPodsDirectly) RevisionResource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("controllerrevisions")
}

func (ownsPodsDirectly) RevisionTemplatePath() []string { return []string{"data", "spec", "template"} }

// These controllers retry a status write by name.
// So a lagging controller can put the status of a deleted workload on a new workload of the same name.
func (ownsPodsDirectly) statusProvesSuccess() bool { return false }

// A finished pod still occupies its name or its node for as long as a finalizer holds it.
func (ownsPodsDirectly) terminatingInTheWay(c *podSummary) []*Pod {
	return slices.Concat(c.leaving, slices.DeleteFunc(slices.Clone(c.finished), func(p *Pod) bool { return !p.terminating() }))
}

// A controller that cannot delete a pod says so in an Event, which countPods reads.
func (ownsPodsDirectly) findLeftovers(*podSummary) {}
