package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// State is what a tracker remembers across a restart. It is stored as JSON, so its field names cannot change.
type State struct {
	Namespace string               `json:"namespace"`
	Workload  v1.WorkloadReference `json:"workload"`

	Generation int64          `json:"generation"`
	Shape      workload.Shape `json:"shape"`
	// StampID is the ID annotation as last seen.
	StampID string `json:"stampID,omitempty"`
	// Templates are the digests of earlier templates, oldest first.
	Templates []string `json:"templates,omitempty"`
	// NeverRan are the templates, earlier or current, that are known not to have rolled out and stayed up.
	// Returning to such a template does not count as a rollback.
	NeverRan []string `json:"neverRan,omitempty"`
	// Ran is true once the present template has had a pod.
	Ran bool `json:"ran,omitempty"`
	// Revision is the highest revision number that the controller can have given the current template.
	Revision int64 `json:"revision,omitempty"`
	// TemplateWritten is the workload's TemplateWritten as last seen.
	TemplateWritten time.Time `json:"templateWritten,omitzero"`
	// ClockOffset is the offset that the cluster clock had when this state's times were taken.
	ClockOffset time.Duration `json:"clockOffset,omitempty"`
	// TemplateID is the rollout that brought the present template.
	TemplateID string `json:"templateID,omitempty"`
	// Origins are the rollouts that brought the workload's recent templates, the current one last.
	Origins []origin `json:"origins,omitempty"`
	// Stopped are the images that stopped running last, oldest first.
	Stopped []v1.RunningImage `json:"stopped,omitempty"`
	// Images are the latest rollout's, and ChangeCause the annotation as last seen.
	Images      []string `json:"images,omitempty"`
	ChangeCause string   `json:"changeCause,omitempty"`
	// Overridden is the rollout that the workload's override annotation last named.
	Overridden string `json:"overridden,omitempty"`

	// ID is the latest rollout, and Changes what its write changed.
	ID      string           `json:"id"`
	Changes workload.Changes `json:"changes,omitempty"`
	Rollout verdict.Rollout  `json:"rollout"`
	// Failed are earlier rollouts of the present template that may yet recover.
	Failed   []failure `json:"failed,omitempty"`
	Draining []drain   `json:"draining,omitempty"`
}

type failure struct {
	ID     string        `json:"id"`
	Missed verdict.Scope `json:"missed"`
}

// drain is a completed rollout whose old pods are still shutting down.
type drain struct {
	ID   string      `json:"id"`
	Pods []types.UID `json:"pods"`
}
