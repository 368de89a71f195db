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

// Resource is the kind's name in a URL.
func (k Kind) Resource() string { return strings.ToLower(string(k)) + "s" }

// minWait is longer than a script takes to start its next command, as when it corrects a value at once.
const minWait = 3 * time.Second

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
	// Before and After are digests of all the data. Either is empty if it is not known.
	Before, After string
	// TakenBack is true if the command went on to put the former data back, after long enough to have waited for the pods.
	TakenBack bool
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
	if later.Before = c.Before; c.Before != "" && later.After == c.Before && later.Time.Sub(c.Time) >= minWait {
		c.TakenBack = true
		return c
	}
	if later.Created = c.Created && !later.Deleted; c.Keys == nil {
		later.Keys = nil
	} else if later.Keys != nil {
		later.Keys = slices.Concat(c.Keys, later.Keys)
	}
	return later
}
