package proxy

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/query"
)

// Reply is a workload, or an object that may be one, as one reply showed it.
type Reply struct {
	// Config reaches its cluster directly, as whoever made the request.
	Config          *rest.Config
	Kind            workload.Kind
	Namespace, Name string
	UID             types.UID
	Generation      int64
	ResourceVersion string
	// ID is the workload's rollstamp.dev/id annotation, which an earlier write may have set.
	ID string
	// Changed is true if this very request created the workload or raised its generation.
	Changed bool
	// RollsBack is true if a rollback command made that change, such as kubectl's or Helm's.
	RollsBack bool
	// AfterWait is true if the command had waited on the workload since its change before this one.
	AfterWait bool
	// Reload is set if a reloader made this write, which the proxy then never saw.
	Reload *query.Reload

	Labels map[string]string
	// IsHook is true for a Helm hook, Scheduled for a Job that a CronJob has scheduled, and HasPodTemplate for a custom resource with one.
	IsHook, Scheduled, HasPodTemplate bool

	cluster string
}

// Reference identifies the workload as a record does.
func (s Reply) Reference() v1.WorkloadReference {
	return v1.WorkloadReference{Kind: s.Kind.String(), Group: workload.GroupOf(s.Kind), Name: s.Name, UID: s.UID}
}

// AmongOthers is the object's name in [Summary.Others].
func (s Reply) AmongOthers() string { return s.Kind.Resource().Resource + "/" + s.Name }

// inManifest identifies the workload as far as a manifest does, which has its kind and not its resource.
func (s Reply) inManifest() manifestObject {
	return manifestObject{s.cluster, s.Kind.Resource().Group, s.Kind.String(), s.Namespace, s.Name}
}

type manifestObject struct{ cluster, group, kind, namespace, name string }

// Unconfirmed is a write that the command attempted and that is not known to have succeeded.
type Unconfirmed struct {
	// Reply has no kind if the write was not to a workload.
	Reply
	Reason string
}

// Summary is what a command did.
type Summary struct {
	// Workloads are in the order in which they were first met. They include each Job, CronJob and custom resource, judged or not.
	Workloads []*Touched
	// Others are the objects that it changed and that may not be judged, such as configmaps/settings.
	Others []string
	// PodOwners are the pods, ReplicaSets and ReplicationControllers among them.
	PodOwners []Reply
	// FailedHooks are the Helm hooks that failed, such as job/migrate.
	FailedHooks []string
	Unconfirmed []Unconfirmed
}

// Touched is what a command did to one workload.
type Touched struct {
	// Changes are the writes that changed it.
	Changes []Reply
	// Latest is the command's last change or, if it made none, the version that it saw.
	Latest Reply
	// Applied is false if the command only read the workload.
	Applied bool
	// Scale is the command's last write to /scale, whether or not that changed the count.
	Scale *query.Scale
	// DeletedAfterWait is true if the command waited on its last change, and then deleted the workload.
	Deleted, DeletedAfterWait bool

	waits waits
}
