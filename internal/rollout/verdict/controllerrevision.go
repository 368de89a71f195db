package verdict

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ownsPodsDirectly is what the kinds have in common whose controller creates the pods itself, and keeps its templates in ControllerRevisions.
type ownsPodsDirectly struct{}

func (ownsPodsDirectly) RevisionResource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("controllerrevisions")
}

func (ownsPodsDirectly) RevisionTemplatePath() []string { return []string{"data", "spec", "template"} }

// These controllers retry a status write by name. So one that lags can put the status of a deleted workload on a new one of the same name.
func (ownsPodsDirectly) statusProvesSuccess() bool { return false }

// A pod that has ended keeps its name or its node for as long as a finalizer holds it.
func (ownsPodsDirectly) terminatingInTheWay(c *podSummary) []*Pod {
	return slices.Concat(c.leaving, slices.DeleteFunc(slices.Clone(c.finished), func(p *Pod) bool { return !p.terminating() }))
}

// A controller that cannot delete a pod says so in an Event, which countPods reads.
func (ownsPodsDirectly) findLeftovers(*podSummary) {}
