// Package live reads a workload and what belongs to it straight from the API server, past any cache.
package live

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Reader reads with the rights of its clients.
type Reader struct {
	Core    *typed.Client
	Dynamic dynamic.Interface
}

// Error is a read that failed. Its text names no namespace or object, so that anyone may be shown it.
type Error struct {
	Verb, Resource string
	Err            error
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	why := "the API server does not answer"
	if reason := apierrors.ReasonForError(e.Err); reason != metav1.StatusReasonUnknown {
		why = string(reason)
	} else if errors.Is(e.Err, context.DeadlineExceeded) {
		why = "the request timed out"
	}
	return fmt.Sprintf("cannot %s %s: %s", e.Verb, e.Resource, why)
}

// Read gets a workload's pods, its revisions and then the workload itself.
// The workload comes last, so that an unchanged generation proves that the spec did not change while the pods were read.
// For a workload with no selector, such as a CronJob, it lists its whole namespace.
func (r Reader) Read(ctx context.Context, w *workload.Workload) (*verdict.Observation, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, err
	}
	selected := metav1.ListOptions{LabelSelector: selector.String()}
	pods, err := r.Core.Pods(w.Namespace).List(ctx, selected)
	if err != nil {
		return nil, &Error{"list", "pods", err}
	}
	revisions := &unstructured.UnstructuredList{}
	if resource := w.Kind.RevisionResource(); !resource.Empty() {
		if revisions, err = r.Dynamic.Resource(resource).Namespace(w.Namespace).List(ctx, selected); err != nil {
			return nil, &Error{"list", resource.Resource, err}
		}
	}
	object, err := r.Dynamic.Resource(w.Kind.Resource()).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, &Error{"get", w.Kind.Resource().Resource, err}
	}
	now, err := workload.ParseObject(w.Kind, object)
	if err != nil {
		return nil, err
	}

	// Filter by owner reference, since the selectors of two workloads can overlap.
	view := &verdict.Observation{Workload: now, Confirmed: true, Outrun: now.ResourceVersion != w.ResourceVersion}
	owners := map[types.UID]bool{now.UID: true}
	for i := range revisions.Items {
		object, err := workload.ReadObject(&revisions.Items[i])
		if err != nil {
			return nil, err
		}
		revision, err := verdict.ReduceRevision(object)
		if err != nil {
			return nil, err
		} else if revision != nil && revision.Owner == now.UID {
			view.Revisions, owners[revision.UID] = append(view.Revisions, revision), true
		}
	}
	for i := range pods.Items {
		if pod := verdict.ReducePod(&pods.Items[i]); owners[pod.Owner] {
			view.Pods = append(view.Pods, pod)
		}
	}
	return view, nil
}

// Warnings returns the Warning Events of a whole namespace.
func (r Reader) Warnings(ctx context.Context, namespace string) (warnings []*verdict.Warning, err error) {
	events, err := r.Core.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning})
	if err != nil {
		return nil, &Error{"list", "events", err}
	}
	for i := range events.Items {
		if warning := verdict.ReduceEvent(&events.Items[i]); warning != nil {
			warnings = append(warnings, warning)
		}
	}
	return warnings, nil
}
