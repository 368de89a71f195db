package verdict

import (
	"time"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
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
	// Outrun is true if the workload changed during the live read, so that its status may be newer than the pods.
	Outrun bool
	// ReadError describes a read from the cluster that keeps failing. If it is set, this view may be out of date.
	ReadError string
}
