package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// The kinds of [v1.Owner] that are told by labels and annotations.
const (
	OwnerFluxRelease       = "Flux HelmRelease"
	OwnerFluxKustomization = "Flux Kustomization"
	OwnerArgoCD            = "Argo CD Application"
	OwnerHelm              = "Helm release"
	// These two run the canaries of a workload that they keep at zero replicas.
	OwnerFlagger     = "Flagger Canary"
	OwnerArgoRollout = "Argo Rollout"
)

const (
	maxLabels     = 64
	maxCauseBytes = 1 << 10
	maxOwnerBytes = 320
)

// Provenance is what a workload's own metadata says of where it came from.
type Provenance struct {
	Labels      map[string]string
	ChangeCause string
	Owners      []v1.Owner
}

func provenanceOf(object metav1.Object) Provenance {
	labels := object.GetLabels()
	if len(labels) > maxLabels {
		labels = maps.Clone(labels)
		for _, key := range slices.Sorted(maps.Keys(labels))[maxLabels:] {
			delete(labels, key)
		}
	}
	return Provenance{Labels: labels, ChangeCause: clip(object.GetAnnotations()["kubernetes.io/change-cause"], maxCauseBytes), Owners: Owners(object)}
}

// Owners returns the tools and controllers that manage a workload, outermost first.
// For example, a workload from a Flux HelmRelease has Helm's annotations too, and Flux comes first.
func Owners(object metav1.Object) []v1.Owner {
	var owners []v1.Owner
	add := func(kind, namespace, name string) {
		if name != "" {
			owners = append(owners, v1.Owner{Kind: clip(kind, maxWordBytes), Name: clip(strings.TrimPrefix(namespace+"/"+name, "/"), maxOwnerBytes)})
		}
	}
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	add(OwnerFluxRelease, labels["helm.toolkit.fluxcd.io/namespace"], labels["helm.toolkit.fluxcd.io/name"])
	add(OwnerFluxKustomization, labels["kustomize.toolkit.fluxcd.io/namespace"], labels["kustomize.toolkit.fluxcd.io/name"])

	tracked, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	application := cmp.Or(tracked, labels["argocd.argoproj.io/instance"])
	// Before version 3, Argo CD sets only app.kubernetes.io/instance. Charts set that label too, so check the field manager.
	if slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "argocd-controller" }) {
		application = cmp.Or(application, labels["app.kubernetes.io/instance"], "<unknown>")
	}
	add(OwnerArgoCD, "", strings.Replace(application, "_", "/", 1))

	add(OwnerHelm, cmp.Or(annotations["meta.helm.sh/release-namespace"], object.GetNamespace()), annotations["meta.helm.sh/release-name"])
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		add(controller.Kind, object.GetNamespace(), controller.Name)
	}
	return owners
}
