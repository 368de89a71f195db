package verdict

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/workload"
)

// Observation is a workload and what belongs to it.
type Observation struct {
	Workload  *workload.Workload
	Revisions []*Revision
	Pods      []*Pod
	Warnings  []*Warning
	// DownNodes holds the labels of each node that is not ready, by its name.
	DownNodes map[string]map[string]string
	// Confirmed is true if the workload, its revisions and its pods were read live, and Age is how long ago that began.
	Confirmed bool
	Age       time.Duration
	// Outrun is true if the workload changed during that read, so that its status may be of later pods than these.
	Outrun bool
}

// Revision is a ReplicaSet or a ControllerRevision.
type Revision struct {
	Name   string
	UID    types.UID
	Number int64
	// Hash is what the controller labels this revision's pods with.
	Hash string
	// Template is the digest of its pod template.
	Template string
	// CreateError is why a ReplicaSet cannot create its pods.
	CreateError string
}

// Warning is a Kubernetes Event that explains what an object's status does not.
type Warning struct {
	Object    types.UID
	Container string
	Reason    string
	Message   string
	Time      time.Time
}

const (
	warningFailedCreate = "FailedCreate"
	warningFailedAttach = "FailedAttachVolume"
	warningUnhealthy    = "Unhealthy"
)

var setupWarnings = []string{"FailedMount", warningFailedAttach, "FailedCreatePodSandBox"}

// WarningReasons lists the Events that the rules read.
func WarningReasons() []string {
	return append([]string{warningFailedCreate, warningUnhealthy}, setupWarnings...)
}

// latestWarning returns the newest warning about an object that matches, or nil.
func (o Observation) latestWarning(object types.UID, matches func(*Warning) bool) *Warning {
	var latest *Warning
	for _, w := range o.Warnings {
		if w.Object == object && matches(w) && (latest == nil || w.Time.After(latest.Time)) {
			latest = w
		}
	}
	return latest
}
