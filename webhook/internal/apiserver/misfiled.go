package apiserver

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// The first release could file a workload under a later namespace of the same name. The journal cannot
// be rewritten, so such records are kept from that namespace's tenant when they are read.

// predates reports whether an ID is older than a namespace.
// The time in an ID is that of the write or of the workload's creation.
func predates(id string, namespace *corev1.Namespace) bool {
	_, issued, err := stamp.ParseID(id)
	return err == nil && issued.Before(namespace.CreationTimestamp.Time)
}

// misfiled reports whether a record has this namespace's UID but belongs to an earlier namespace of the same name.
func (t tenancy) misfiled(ctx context.Context, namespace *corev1.Namespace, r *v1.RolloutRecord) (bool, error) {
	// That release recorded only the kinds of the group apps.
	if !predates(r.Name, namespace) || r.Spec.Workload.Group != "" {
		return false, nil
	}
	// The ID may only look older because the webhook's clock was behind. If the workload still exists, it is this tenant's.
	ref := r.Spec.Workload
	kind, err := verdict.AppsKinds.Of(ref)
	if err != nil {
		return true, apierrors.NewInternalError(err)
	}
	object, err := t.workloads.Resource(kind.Resource()).Namespace(namespace.Name).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil {
		return true, apierrors.NewServiceUnavailable("the workload could not be read")
	}
	return object.UID != ref.UID, nil
}

// refuseMisfiled refuses a journal page that has an entry of a misfiled record.
// Leaving the entry out would break the hash chain, and look like tampering.
func (t tenancy) refuseMisfiled(ctx context.Context, namespace *corev1.Namespace, page *v1.RolloutJournal) error {
	checked := map[string]bool{}
	for text := range strings.Lines(page.Lines) {
		var line struct{ Entry struct{ Record string } }
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			return err
		}
		id := line.Entry.Record
		if checked[id] || !predates(id, namespace) {
			continue
		}
		checked[id] = true
		if _, err := t.getWithin(ctx, namespace, namespace.Name, id); apierrors.IsNotFound(err) {
			return apierrors.NewConflict(v1.GroupVersion.WithResource(v1.ResourceJournals).GroupResource(), namespace.Name,
				errors.New("the journal has entries of an earlier namespace of that name, so only a cluster-wide reader may read it"))
		} else if err != nil {
			return err
		}
	}
	return nil
}
