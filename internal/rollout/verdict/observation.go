package verdict

import (
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Observation is a workload and what belongs to it.
type Observation struct {
	Workload  *workload.Workload
	Revisions []*Revision
	Pods      []*Pod
	Warnings  []*Warning
	// DownNodes holds the labels of each node that is not ready, by its name. They are nil if the node itself could not be read.
	DownNodes map[string]map[string]string
	// NodesUnwatched is true if a node may be down without being in DownNodes, as for a client with no server.
	NodesUnwatched bool
	// Canary is the Flagger Canary that targets the workload, and Primary the workload that it promotes to. Either may be nil.
	Canary  *Canary
	Primary *Observation
	// Referrer is the Argo Rollout whose workloadRef names the workload, or nil.
	Referrer *Observation
	// DelegateError is set if the workload had a Canary or a Referrer, and that cannot be read now.
	DelegateError string
	// Confirmed is true if the workload, its revisions and its pods were read live, and Age is how long ago that began.
	Confirmed bool
	Age       time.Duration
	// Outrun is true if the workload changed during the live read, so that its status may be newer than the pods.
	Outrun bool
	// ReadError describes a read from the cluster that keeps failing. If it is set, this view may be out of date.
	ReadError string

	// ending is set if this is the last view before the rollout was cut short.
	ending *Ending
}

// delegate names the object whose controller runs the workload's canaries. It is zero if there is none.
func (o Observation) delegate() v1.Owner {
	switch {
	case o.Canary != nil:
		return v1.Owner{Kind: workload.OwnerFlagger, Name: o.Workload.Namespace + "/" + o.Canary.Metadata.Name}
	case o.Referrer != nil:
		return v1.Owner{Kind: workload.OwnerArgoRollout, Name: o.Workload.Namespace + "/" + o.Referrer.Workload.Name}
	}
	return v1.Owner{}
}
