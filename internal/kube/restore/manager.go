package restore

import (
	"fmt"
	"strings"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Manager is a tool, such as Helm or Argo CD, that keeps its own desired state of a workload.
type Manager struct {
	Name string
	// Advice says how to go back with that tool.
	Advice string
}

// Manager returns nil if no known tool manages the workload.
func (l *Live) Manager() *Manager {
	for _, owner := range workload.Owners(l.object) {
		namespace, name, _ := strings.Cut(owner.Name, "/")
		switch owner.Kind {
		case workload.OwnerFluxRelease, workload.OwnerFluxKustomization:
			resource := strings.ToLower(strings.TrimPrefix(owner.Kind, "Flux "))
			if name == "" {
				namespace, name = l.Namespace, namespace
			}
			return &Manager{"Flux", fmt.Sprintf("revert the commit and run `flux reconcile %s %s -n %s --with-source`", resource, name, namespace)}
		case workload.OwnerArgoCD:
			return &Manager{"Argo CD", fmt.Sprintf("revert the commit, or run `argocd app rollback %s`", owner.Name)}
		case workload.OwnerHelm:
			return &Manager{"Helm", fmt.Sprintf("run `helm rollback %s -n %s`", name, namespace)}
		}
	}
	return nil
}
