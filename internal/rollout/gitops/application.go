package gitops

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Kind is a kind of application.
type Kind struct {
	Tool, Name string
	Resource   schema.GroupVersionResource
	// Owner is the kind of [v1.Owner] that the workloads of such an application have.
	Owner string
	read  func(*unstructured.Unstructured, *Application) error
}

// The kinds of application.
var (
	ArgoCD = &Kind{
		Tool: "Argo CD", Name: "Application", Owner: workload.OwnerArgoCD, read: readArgoCD,
		Resource: schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "applications"},
	}
	Kustomization = &Kind{
		Tool: "Flux", Name: "Kustomization", Owner: workload.OwnerFluxKustomization, read: readKustomization,
		Resource: schema.GroupVersionResource{Group: "kustomize.toolkit.fluxcd.io", Version: "v1", Resource: "kustomizations"},
	}
	HelmRelease = &Kind{
		Tool: "Flux", Name: "HelmRelease", Owner: workload.OwnerFluxRelease, read: readHelmRelease,
		Resource: schema.GroupVersionResource{Group: "helm.toolkit.fluxcd.io", Version: "v2", Resource: "helmreleases"},
	}
	Kinds = []*Kind{ArgoCD, Kustomization, HelmRelease}
)

// ManagerOf returns the application that a workload's labels and annotations name, or nil. Anyone who writes the workload can set those.
func ManagerOf(owners []v1.Owner) (kind *Kind, name string) {
	for _, owner := range owners {
		if i := slices.IndexFunc(Kinds, func(kind *Kind) bool { return kind.Owner == owner.Kind }); i >= 0 {
			return Kinds[i], owner.Name
		}
	}
	return nil, ""
}

// Application is one version of an Application, a Kustomization or a HelmRelease, reduced to what all three have in common.
type Application struct {
	Kind            *Kind
	Namespace, Name string
	UID             types.UID
	ResourceVersion string
	// Unreadable is true if the object could not be parsed. Nothing below is then set.
	Unreadable bool

	// Local is false if it deploys to another cluster.
	Local bool
	// Destination is the namespace of its resources that name none.
	Destination string
	// Resources are those that it manages, if it lists them.
	Resources []Resource
	// Account is the service account that its controller acts as, if the application names one.
	Account string
	// Sources are its Git repositories, with no commit.
	Sources []v1.Revision

	// Hold says why it syncs nothing until someone acts, and Waiting what else it says that it waits for.
	Hold, Waiting string
	// Attempt is its latest try to apply something, if there has been one.
	Attempt *Attempt

	// Comparison is set for Argo CD, and Flux for Flux.
	Comparison *Comparison
	Flux       *FluxDetails
}

// Resource names an object that an application manages.
type Resource struct {
	Group, Kind, Namespace, Name string
	Hook                         bool
}

// Phase is how an attempt stands.
type Phase string

// The phases. The tool writes to workloads only while it is Running.
const (
	Running   Phase = "Running"
	Blocked   Phase = "Blocked"
	Retrying  Phase = "Retrying"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
	// Abandoned is an attempt that was followed by another before it was seen to end.
	Abandoned Phase = "Abandoned"
)

// Attempt is an operation of Argo CD, a reconciliation of a Kustomization, or an install or upgrade of a HelmRelease.
type Attempt struct {
	// Key is the same for as long as the tool tries the same thing.
	Key   string `json:"key"`
	Phase Phase  `json:"phase"`
	// Revisions are empty until every commit is known.
	Revisions []v1.Revision `json:"revisions,omitempty"`
	Failure   Failure       `json:"failure,omitzero"`
	// MayBeFormer is true if Revisions may be left from the attempt before.
	MayBeFormer bool `json:"-"`
	// NoCommit is true for a self-heal, a dry run or a sync of local files, and Partial if only some resources are applied.
	NoCommit bool `json:"noCommit,omitempty"`
	Partial  bool `json:"partial,omitempty"`
	// Began and Ended are in whole seconds, and zero if the tool does not say. From Alone on, no earlier attempt can have been under way.
	Began time.Time `json:"began,omitzero"`
	Alone time.Time `json:"alone,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// Generation and Chart are what a HelmRelease attempts.
	Generation int64  `json:"generation,omitempty"`
	Chart      string `json:"chart,omitempty"`
}

// Read reduces an object of this kind.
func (k *Kind) Read(object *unstructured.Unstructured) (*Application, error) {
	app := &Application{
		Kind: k, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
	}
	return app, k.read(object, app)
}

// String is the application's namespace and name.
func (a *Application) String() string { return a.Namespace + "/" + a.Name }

// Namespaces returns those that the application says it deploys to.
func (a *Application) Namespaces() []string {
	all := []string{a.Destination}
	for _, r := range a.Resources {
		all = append(all, r.Namespace)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(name string) bool { return name == "" })
}

// Source describes the application with some of its commits. Those that are new come first.
func (a *Application) Source(revisions []v1.Revision) *v1.Source {
	source := &v1.Source{Tool: a.Kind.Tool, Kind: a.Kind.Name, Application: a.String()}
	if a.Flux != nil {
		source.Parent = a.Flux.parent
	}
	if first := max(slices.IndexFunc(revisions, func(r v1.Revision) bool { return !r.Unchanged }), 0); len(revisions) > 0 {
		source.Revision, source.Others = revisions[first], slices.Concat(revisions[:first], revisions[first+1:])
	}
	return source
}

// commitsOf is a key that is equal for the same commits.
func commitsOf(revisions []v1.Revision) string {
	var all []string
	for _, r := range revisions {
		all = append(all, r.Commit)
	}
	return strings.Join(all, ",")
}
