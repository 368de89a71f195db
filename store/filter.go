package store

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

// Filter selects records. Its zero value selects all rollouts. Syncs and applications have to be asked for, by their cause or their name.
type Filter struct {
	// Namespace, unless empty, selects one namespace.
	Namespace string
	// Fields, if set, is matched against the values that the function [Fields] returns, and Labels against the record's Spec.Labels.
	Fields fields.Selector
	Labels labels.Selector
	// Image, if set, must return true for an image of the template, or for an image that the pods ran.
	Image func(v1.RunningImage) bool
	// Commit, unless empty, is the start of a lower-case SHA that the record has as its source or as a claim.
	Commit string
	// Since and Until, unless zero, bound the rollout's start time. Both are inclusive.
	Since, Until time.Time
	// RunningAt, unless zero, selects the rollouts that had pods at that time. Watches do not support it.
	RunningAt time.Time
	// Actor, unless empty, is the actor's user name, or NAMESPACE:NAME for a service account.
	Actor string
	// IDPrefix, unless empty, is the start of an ID or an alias. Watches do not support it.
	IDPrefix string
	// Current selects each existing workload's latest rollout, and the one that brought its template. Watches do not support it.
	Current bool
	// Changes lists rollouts by their latest change, as [v1.FieldChanges] describes. A watch then ignores Since and Until.
	Changes bool
	// Brief leaves the timelines out of a list.
	Brief bool
}

// Fields returns the values that a record can be selected by.
func Fields(r *v1.RolloutRecord) fields.Set {
	set := fields.Set{
		"metadata.name":       r.Name,
		"metadata.namespace":  r.Namespace,
		v1.FieldWorkloadKind:  r.Spec.Workload.Kind,
		v1.FieldWorkloadGroup: r.Spec.Workload.Group,
		v1.FieldWorkloadName:  r.Spec.Workload.Name,
		v1.FieldWorkloadUID:   string(r.Spec.Workload.UID),
		v1.FieldNamespaceUID:  string(r.Spec.Workload.NamespaceUID),
		v1.FieldActor:         "",
		v1.FieldCause:         string(r.Spec.Cause),
		v1.FieldPrevious:      r.Spec.Previous,
		v1.FieldState:         string(r.Status.State),
	}
	if r.Spec.Actor != nil {
		set[v1.FieldActor] = r.Spec.Actor.Username
	}
	for key, value := range r.Status.Claims {
		set[v1.FieldClaimPrefix+key] = value
	}
	return set
}

// Exactly returns the one value that the filter allows for a field, if there is only one.
func (f Filter) Exactly(field string) (string, bool) {
	if f.Fields == nil {
		return "", false
	}
	return f.Fields.RequiresExactMatch(field)
}

func (f Filter) matches(r *v1.RolloutRecord) bool {
	return f.matchesIn(r, r.Status.State)
}

// matchesIn reports whether the record would match if it were in that state.
func (f Filter) matchesIn(r *v1.RolloutRecord, state v1.State) bool {
	switch {
	case f.Namespace != "" && f.Namespace != r.Namespace,
		r.Spec.Cause.IsGitOps() && !f.asksFor(r),
		f.Commit != "" && !commits.Has(r, f.Commit),
		!f.Changes && !f.spans(r.Spec.StartedAt.Time),
		f.Actor != "" && !r.Spec.Actor.IsNamed(f.Actor),
		f.Labels != nil && !f.Labels.Matches(labels.Set(r.Spec.Labels)),
		f.Image != nil && !f.hasImage(r):
		return false
	case f.Fields == nil || f.Fields.Empty():
		return true
	}
	set := Fields(r)
	set[v1.FieldState] = string(state)
	return f.Fields.Matches(set)
}

func (f Filter) asksFor(r *v1.RolloutRecord) bool {
	cause, _ := f.Exactly(v1.FieldCause)
	name, _ := f.Exactly("metadata.name")
	return cause == string(r.Spec.Cause) || name == r.Name
}

func (f Filter) spans(t time.Time) bool {
	return (f.Since.IsZero() || !t.Before(f.Since)) && (f.Until.IsZero() || !t.After(f.Until))
}

func (f Filter) hasImage(r *v1.RolloutRecord) bool {
	if !f.RunningAt.IsZero() {
		return slices.ContainsFunc(r.Status.Running, f.Image)
	}
	return slices.ContainsFunc(r.Spec.Images, func(name string) bool { return f.Image(v1.RunningImage{Image: name}) }) ||
		slices.ContainsFunc(r.Status.Ran, func(ran v1.RunningImage) bool { return !ran.Inherited && f.Image(ran) })
}
