// Package configs says what a change of a ConfigMap or a Secret means for the workloads that use it, and finds the restarts that follow from it.
package configs

import (
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// Kind is ConfigMap or Secret.
type Kind string

// The kinds.
const (
	ConfigMap Kind = "ConfigMap"
	Secret    Kind = "Secret"
)

// Change is a write that changed the data of a ConfigMap or a Secret. It holds no value.
type Change struct {
	// Config reaches its cluster directly, as whoever made the write.
	Config          *rest.Config
	Kind            Kind
	Namespace, Name string
	// ResourceVersion is empty for a deletion.
	ResourceVersion string
	Time            time.Time
	// Keys are those that were added, changed or removed. If it is nil, any of them may have been.
	Keys []string
	// Created is false if the same command had deleted the object before.
	Created, Deleted, Immutable bool
	// Match and Ignore are the object's annotations for Reloader.
	Match, Ignore bool
}

// ReadAnnotations takes from the object's annotations what a reloader goes by. Others can hold the data itself.
func (c *Change) ReadAnnotations(annotations map[string]string) {
	c.Match, c.Ignore = annotations[reloaderDomain+"/match"] == "true", annotations[reloaderDomain+"/ignore"] == "true"
}

// String names the object as kubectl does.
func (c Change) String() string { return strings.ToLower(string(c.Kind)) + "/" + c.Name }

func (c Change) is(kind Kind, name string) bool { return c.Kind == kind && c.Name == name }

func (c Change) touches(key string) bool { return c.Keys == nil || slices.Contains(c.Keys, key) }

// followedBy is one change for two of the same object.
func (c Change) followedBy(later Change) Change {
	if later.Created = c.Created && !later.Deleted; c.Keys == nil {
		later.Keys = nil
	} else if later.Keys != nil {
		later.Keys = slices.Concat(c.Keys, later.Keys)
	}
	return later
}
