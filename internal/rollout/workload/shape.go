package workload

import "slices"

// Shape is enough of a spec to tell what a later write changed.
type Shape struct {
	Digest   string `json:"digest"`
	Template string `json:"template"`
	// Unrestarted is the template's digest without the annotation that `kubectl rollout restart` sets.
	Unrestarted  string `json:"unrestarted"`
	Replicas     int32  `json:"replicas,omitempty"`
	Partition    int32  `json:"partition,omitempty"`
	FirstOrdinal int32  `json:"firstOrdinal,omitempty"`
}

// Change names a part of the spec that a write changed. Stamps hold these words.
type Change string

// The changes that decide what a write starts.
const (
	ChangeCreate    Change = "create"
	ChangeTemplate  Change = "template"
	ChangeRestart   Change = "restart"
	ChangeReplicas  Change = "replicas"
	ChangePartition Change = "partition"
	ChangeOrdinals  Change = "ordinals"
)

// Changes is all that one write changed, as far as it bears on pods.
type Changes []Change

// ChangesFrom compares a shape with the one before it.
func (s Shape) ChangesFrom(old Shape) Changes {
	var changes Changes
	switch {
	case s.Unrestarted != old.Unrestarted:
		changes = append(changes, ChangeTemplate)
	case s.Template != old.Template:
		changes = append(changes, ChangeRestart)
	}
	if s.Replicas != old.Replicas {
		changes = append(changes, ChangeReplicas)
	}
	if s.Partition != old.Partition {
		changes = append(changes, ChangePartition)
	}
	if s.FirstOrdinal != old.FirstOrdinal {
		changes = append(changes, ChangeOrdinals)
	}
	return changes
}

// NewTemplate reports whether the write brought another pod template.
func (c Changes) NewTemplate() bool {
	return slices.ContainsFunc(c, Change.ofTemplate)
}

// Scaling is the changes that ask for other pods of the same template.
func (c Changes) Scaling() Changes {
	return slices.DeleteFunc(slices.Clone(c), Change.ofTemplate)
}

// Overlaps reports whether both writes changed the same thing.
func (c Changes) Overlaps(other Changes) bool {
	return slices.ContainsFunc(c, func(change Change) bool { return slices.Contains(other, change) })
}

func (c Change) ofTemplate() bool {
	return c == ChangeCreate || c == ChangeTemplate || c == ChangeRestart
}
