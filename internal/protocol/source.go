// Package protocol is how records are asked for over HTTP. A request goes from a client
// through the Kubernetes API server to a webhook replica (webhook/internal/apiserver),
// and on to the recorder (package backend). Both hops speak the same protocol,
// so one [Client] serves for both.
package protocol

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// APIServices and APIServiceName say where the cluster has this API registered.
var (
	APIServices    = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
	APIServiceName = v1.GroupVersion.Version + "." + v1.GroupVersion.Group
)

// Source answers questions about records. Its errors are Kubernetes status errors.
type Source interface {
	// Get returns a record by its ID or by an alias. It waits briefly for an ID that was admitted a moment ago.
	Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error)
	// List returns a page, newest first. If it selects one workload by kind and name, and gives
	// no resource version, it reflects every write to that workload that was committed before the call.
	List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error)
	// Watch sends changes to records.
	Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error)
	// Locate returns the namespace of an ID.
	// It waits for an ID that was admitted a moment ago, or whose write a lagging watch has yet to deliver.
	Locate(ctx context.Context, id string) (string, error)
	// Claim attaches claims to a record. Only the recorder trusts username. The aggregated API uses the authenticated user instead.
	Claim(ctx context.Context, namespace, id, username string, claims v1.Claims) error
	// Journal returns a page of a namespace's journal or, with no namespace, of the whole one. The subresource may be empty.
	Journal(ctx context.Context, namespace, page, subresource string) (*v1.RolloutJournal, error)
	// Status returns the health of the servers. The recorder and the webhook each add their own part.
	Status(ctx context.Context) (*v1.RollstampStatus, error)
}

// NotFound is the one answer for an ID that does not exist and for one that the caller may not see.
func NotFound(resource, id string) error {
	return apierrors.NewNotFound(v1.GroupVersion.WithResource(resource).GroupResource(), id)
}

// StoppedRecording is the error for a request that needs an up-to-date history while the recorder cannot write.
func StoppedRecording(cause string) error {
	return apierrors.NewServiceUnavailable("the recorder has stopped recording: " + cause)
}

// JournalResource is the resource that serves a namespace's journal, or the whole one.
func JournalResource(namespace string) string {
	if namespace == "" {
		return v1.ResourceClusterJournals
	}
	return v1.ResourceJournals
}
