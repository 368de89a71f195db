package restore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Manager is a tool that keeps its own account of what a workload should be.
type Manager struct {
	Name string
	// Advice says how to go back with that tool.
	Advice string
}

// Manager returns nil if no known tool manages the workload.
func (l *Live) Manager() *Manager {
	labels, annotations := l.object.GetLabels(), l.object.GetAnnotations()
	// Flux comes first, since its Helm releases carry Helm's marks too.
	for _, kind := range []struct{ label, resource string }{{"helm", "helmrelease"}, {"kustomize", "kustomization"}} {
		if prefix := kind.label + ".toolkit.fluxcd.io/"; labels[prefix+"name"] != "" {
			return &Manager{"Flux", fmt.Sprintf("revert the commit and run `flux reconcile %s %s -n %s --with-source`", kind.resource, labels[prefix+"name"], labels[prefix+"namespace"])}
		}
	}

	tracked, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	application := cmp.Or(tracked, labels["argocd.argoproj.io/instance"])
	// Before version 3, Argo CD's only label is one that charts set too.
	if slices.ContainsFunc(l.object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "argocd-controller" }) {
		application = cmp.Or(application, labels["app.kubernetes.io/instance"], "APP")
	}
	if application != "" {
		return &Manager{"Argo CD", fmt.Sprintf("revert the commit, or run `argocd app rollback %s`", strings.Replace(application, "_", "/", 1))}
	}

	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return &Manager{"Helm", fmt.Sprintf("run `helm rollback %s -n %s`", release, cmp.Or(annotations["meta.helm.sh/release-namespace"], l.Namespace))}
	}
	return nil
}
