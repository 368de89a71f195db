// Package restore puts an earlier pod template back into a workload. The
// history holds no template, so it comes from the workload's own revisions.
package restore

import (
	"context"
	"encoding/json"
	"errors"

	"gomodules.xyz/jsonpatch/v2"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

var (
	// ErrChanged means that the workload was written since it was read, and nothing was changed.
	ErrChanged = errors.New("the workload has changed")
	// ErrPruned means that no revision holds the template any more.
	ErrPruned = errors.New("the revision has been pruned")
)

// Client reads and patches workloads with the credentials in Config.
type Client struct {
	Config *rest.Config
}

// Live is a workload as it was just read.
type Live struct {
	*workload.Workload
	object *unstructured.Unstructured
}

// Get reads a record's workload.
// It returns NotFound if the name belongs to a workload with another UID, or to one that is being deleted.
func (c Client) Get(ctx context.Context, kind workload.Kind, r *v1.RolloutRecord) (*Live, error) {
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	name := r.Spec.Workload.Name
	object, err := client.Resource(kind.Resource()).Namespace(r.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if object.GetUID() != r.Spec.Workload.UID || object.GetDeletionTimestamp() != nil {
		return nil, apierrors.NewNotFound(kind.Resource().GroupResource(), name)
	}
	w, err := workload.ParseObject(kind, object)
	return &Live{Workload: w, object: object}, err
}

// Restore patches the workload back to the template with the given digest, and returns the patched workload.
// It fails with [ErrChanged] if the spec has changed since live was read.
func (c Client) Restore(ctx context.Context, live *Live, digest string) (*workload.Workload, error) {
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	template, err := FindTemplate(ctx, client, live.Workload, func(shape workload.Shape) bool { return shape.Template == digest })
	if err != nil {
		return nil, err
	}
	// Test the generation and not the resource version, which changes with every status update.
	patch, err := json.Marshal([]jsonpatch.Operation{
		jsonpatch.NewOperation("test", "/metadata/uid", live.UID),
		jsonpatch.NewOperation("test", "/metadata/generation", live.Generation),
		jsonpatch.NewOperation("replace", "/spec/template", template),
	})
	if err != nil {
		return nil, err
	}
	workloads := client.Resource(live.Kind.Resource()).Namespace(live.Namespace)
	reply, err := workloads.Patch(ctx, live.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "rollstamp"})
	if err == nil {
		return workload.ParseObject(live.Kind, reply)
	}
	// A failed JSON patch test gets the same status code as an invalid template, with no cause.
	// Read the workload again to tell them apart.
	if apierrors.IsInvalid(err) || apierrors.IsNotFound(err) {
		now, getErr := workloads.Get(ctx, live.Name, metav1.GetOptions{})
		if getErr != nil || now.GetUID() != live.UID || now.GetGeneration() != live.Generation {
			return nil, ErrChanged
		}
	}
	return nil, err
}

// FindTemplate returns the first template among the workload's revisions for which sought is true, or [ErrPruned].
func FindTemplate(ctx context.Context, client dynamic.Interface, live *workload.Workload, sought func(workload.Shape) bool) (json.RawMessage, error) {
	selector, err := metav1.LabelSelectorAsSelector(live.Spec.Selector)
	if err != nil {
		return nil, err
	}
	revisions, err := client.Resource(live.Kind.RevisionResource()).Namespace(live.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}
	for _, revision := range revisions.Items {
		template, _, _ := unstructured.NestedMap(revision.Object, live.Kind.RevisionTemplatePath()...)
		delete(template, "$patch")
		unstructured.RemoveNestedField(template, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
		raw, err := json.Marshal(template)
		if err != nil {
			return nil, err
		}
		if found, _ := workload.TemplateShape(raw); sought(found) && metav1.IsControlledBy(&revision, &metav1.ObjectMeta{UID: live.UID}) {
			return raw, nil
		}
	}
	return nil, ErrPruned
}
