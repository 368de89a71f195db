// Package stamp makes, signs, reads and verifies the annotation that ties a
// write to its rollout ID and its actor.
//
// A stamp is a claim. It proves that the webhook admitted a write, not that the
// write was committed: only seeing the stamp on a stored object shows that.
package stamp

import (
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	formatVersion = 1

	// MaxSize is the most that both annotations take together, keys included.
	MaxSize = 4<<10 - 1
	// maxTrail is how many earlier writes a stamp remembers, if they fit.
	maxTrail = 8
)

// Stamp is one write, and the writes before it for a recorder that missed them.
type Stamp struct {
	Write
	// Spec is the digest of the spec as admitted, before the API server dropped any field.
	Spec string `json:"spec"`
	// Trail holds earlier committed writes, oldest first.
	Trail []Write `json:"trail,omitempty"`
}

// Write is an admitted write.
type Write struct {
	ID string `json:"id"`
	// Generation is the old generation plus one.
	Generation int64            `json:"generation"`
	Time       time.Time        `json:"time"`
	Actor      v1.Actor         `json:"actor"`
	Images     []string         `json:"images,omitempty"`
	Template   string           `json:"template"`
	Changes    workload.Changes `json:"changes,omitempty"`
	// Zero is true if the write asked for no pods.
	Zero bool `json:"zero,omitempty"`
	// Override is set only on the first template change that carried this override annotation.
	Override workload.Override `json:"override,omitzero"`
	// Found is what the write replaced. A create has none.
	Found *Found `json:"found,omitempty"`
}

// Found is how a workload stood when a write arrived.
type Found struct {
	Template string   `json:"template"`
	Standing Standing `json:"standing,omitempty"`
	// DeadlineSeconds is the progress deadline that applied.
	DeadlineSeconds int64 `json:"deadline"`
}

// Standing is what a workload's status alone shows of its rollout.
type Standing string

// The standings. If a status shows none, the standing is empty. A reader takes one that it does not know for empty.
const (
	Complete   Standing = "complete"
	Incomplete Standing = "incomplete"
	// AtRest is Complete according to a status that may be wrong. Only the recorder knows whether it can be believed.
	AtRest Standing = "atRest"
)

// Writes returns the trail and then the stamp's own write.
func (s *Stamp) Writes() []Write {
	return append(s.Trail[:len(s.Trail):len(s.Trail)], s.Write)
}

// Follow makes the previous stamp part of this one's trail.
func (s *Stamp) Follow(previous *Stamp) {
	s.Trail = previous.Writes()
	s.Trail = s.Trail[max(0, len(s.Trail)-maxTrail):]
	s.Trail[len(s.Trail)-1].Actor.Groups = nil // groups would take the room of whole writes
}

// TemplateSince returns the generation of the latest write in the trail that introduced template.
// It returns zero if the trail ends with another template, or does not go back far enough.
func (s *Stamp) TemplateSince(template string) int64 {
	for _, write := range slices.Backward(s.Trail) {
		if write.Template != template {
			break
		}
		if write.Changes.NewTemplate() {
			return write.Generation
		}
	}
	return 0
}
