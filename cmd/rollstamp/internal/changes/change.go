// Package changes turns records into one feed of what was done to workloads, and of what came of it.
package changes

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// Type is what kind of change it is.
type Type string

// These are what somebody did.
const (
	Rollout Type = "Rollout"
	Scaled  Type = "Scaled"
	Paused  Type = "Paused"
	Resumed Type = "Resumed"
	// Edited is any other write to the spec that replaced no pod.
	Edited  Type = "Edited"
	Deleted Type = "Deleted"
	// Gap is writes that nobody saw.
	Gap Type = "Gap"
)

// These are what came of a rollout. Their actor is the one who started it.
const (
	Held       = Type(v1.StateHeld)
	Succeeded  = Type(v1.StateSucceeded)
	Failed     = Type(v1.StateFailed)
	Superseded = Type(v1.StateSuperseded)
	Unknown    = Type(v1.StateUnknown)
	Recovered  = Type(v1.EventRecovered)
	Degraded   = Type(v1.EventDegraded)
)

// Types are all of them.
var Types = []Type{Rollout, Scaled, Paused, Resumed, Edited, Deleted, Gap, Held, Succeeded, Failed, Superseded, Unknown, Recovered, Degraded}

// Change is one line of the feed. The CLI prints it as JSON, so its fields cannot change.
type Change struct {
	Time      metav1.MicroTime     `json:"time"`
	Type      Type                 `json:"type"`
	Cluster   string               `json:"cluster,omitempty"`
	Namespace string               `json:"namespace"`
	Workload  v1.WorkloadReference `json:"workload"`
	// Actor is absent if it is not known for certain.
	Actor *v1.Actor `json:"actor,omitempty"`
	// Message gives the details in plain words. Its wording may change.
	Message string `json:"message"`
	// Replicas is what a scale asked for, if that is known.
	Replicas *int32 `json:"replicas,omitempty"`
	// Count, if above 1, is how many like changes this one stands for. It is the latest of them.
	Count int64 `json:"count,omitempty"`
	// Rollout is the ID of the rollout that has this change in its timeline. State, Images and Commit are that rollout's.
	Rollout string   `json:"rollout"`
	State   v1.State `json:"state"`
	Images  []string `json:"images,omitempty"`
	Commit  string   `json:"commit,omitempty"`

	// Record is that rollout's. Its timeline may have only the changes.
	Record *v1.RolloutRecord `json:"-"`
	// Write is set if the change started its rollout. It is Message without how that rollout stands.
	Write string `json:"-"`
	// sequence is the number of the event that the change comes from.
	sequence int64
}

// Details is the message, with how many changes it stands for.
func (c *Change) Details() string {
	if c.Count > 1 {
		return fmt.Sprintf("%s (the latest of %d)", c.Message, c.Count)
	}
	return c.Message
}

// maxActorDelay is how long after a write with no stamp the recorder may yet name its actor.
const maxActorDelay = 3 * time.Second

// awaitsActor reports whether the change is so recent that it may yet get an actor.
func (c *Change) awaitsActor(now time.Time) bool {
	written := c.startsRollout() || c.Type == Scaled || c.Type == Paused || c.Type == Resumed || c.Type == Edited || c.Type == Deleted
	return written && c.Actor == nil && now.Sub(c.Time.Time).Abs() < maxActorDelay
}

// isPlainEnd reports whether the change only says how a rollout ended, and that is no failure.
func (c *Change) isPlainEnd() bool {
	return c.Type == Succeeded || c.Type == Superseded || c.Type == Unknown
}

// identity is the same for a change whichever version of a record it is read from.
type identity struct {
	cluster, owner string
	kind           Type
	sequence       int64
	micros         int64
}

func (c *Change) identity() identity {
	switch c.Type {
	case Deleted:
		// A deletion is noted in each rollout that was still being followed.
		return identity{cluster: c.Cluster, owner: string(c.Workload.UID), kind: Deleted}
	case Scaled, Degraded:
		if !c.startsRollout() {
			// Several events can tell of one scale or one fault, and any of them can be the only one that is kept.
			return identity{cluster: c.Cluster, owner: c.Rollout, kind: c.Type, micros: c.Time.UnixMicro()}
		}
	}
	return identity{cluster: c.Cluster, owner: c.Rollout, kind: c.Type, sequence: c.sequence}
}

func (c *Change) startsRollout() bool { return c.Write != "" }

// IsBy reports whether a change was made by an actor, given by name or as [wording.Unknown]. The empty name stands for anyone.
func (c *Change) IsBy(actor string) bool {
	return actor == "" || c.Actor.IsNamed(actor) || (actor == wording.Unknown && c.Actor == nil)
}
