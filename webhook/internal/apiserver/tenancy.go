package apiserver

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
)

// tenancy is a source that knows who is asking. RBAC goes by a namespace's
// name, which a later tenant can be given too. So a caller without cluster-wide
// rights sees only the records of the namespace that has that name now.
type tenancy struct {
	protocol.Source
	authorizer authorizer.UnconditionalAuthorizer
	namespaces corev1client.NamespaceInterface
	workloads  metadata.Interface
}

// allows asks whether the caller may use a verb on records. An empty namespace means all of them.
func (t tenancy) allows(ctx context.Context, verb, namespace, id string) (bool, error) {
	user, _ := request.UserFrom(ctx)
	decision, _, err := t.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: user, Verb: verb, ResourceRequest: true,
		APIGroup: v1.GroupVersion.Group, APIVersion: v1.GroupVersion.Version, Resource: v1.ResourceRecords,
		Namespace: namespace, Name: id,
	})
	if err != nil && decision != authorizer.DecisionAllow {
		return false, apierrors.NewServiceUnavailable("the caller's rights could not be checked")
	}
	return decision == authorizer.DecisionAllow, nil
}

// confine returns the one namespace whose records the caller may see, or nil if the caller has cluster-wide rights.
func (t tenancy) confine(ctx context.Context, verb, namespace string) (*corev1.Namespace, error) {
	if everywhere, err := t.allows(ctx, verb, "", ""); err != nil || everywhere || namespace == "" {
		return nil, err
	}
	// Read the namespace live, since a cache could still hold an earlier namespace of the same name.
	current, err := t.namespaces.Get(ctx, namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "none"}}, nil
	case err != nil:
		return nil, apierrors.NewServiceUnavailable("the namespace could not be read")
	}
	return current, nil
}

func narrow(options metav1.ListOptions, own *corev1.Namespace) metav1.ListOptions {
	if own != nil {
		// Empty terms are skipped, so this holds for a caller who gave no selector too.
		options.FieldSelector = fields.OneTermEqualSelector(v1.FieldNamespaceUID, string(own.UID)).String() + "," + options.FieldSelector
	}
	return options
}

func (t tenancy) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	own, err := t.confine(ctx, "get", namespace)
	if err != nil {
		return nil, err
	}
	return t.getWithin(ctx, own, namespace, id)
}

func (t tenancy) getWithin(ctx context.Context, own *corev1.Namespace, namespace, id string) (*v1.RolloutRecord, error) {
	record, err := t.Source.Get(ctx, namespace, id)
	if err != nil || own == nil {
		return record, err
	} else if record.Spec.Workload.NamespaceUID != own.UID {
		return nil, protocol.NotFound(v1.ResourceRecords, id)
	} else if misfiled, err := t.misfiled(ctx, own, record); misfiled {
		return nil, cmp.Or(err, protocol.NotFound(v1.ResourceRecords, id))
	}
	return record, nil
}

func (t tenancy) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	own, err := t.confine(ctx, "list", namespace)
	if err != nil {
		return nil, err
	}
	list, err := t.Source.List(ctx, namespace, narrow(options, own))
	if err != nil || own == nil {
		return list, err
	}
	// Filter into a copy, and leave the Source's list unchanged.
	shown := *list
	shown.Items = make([]v1.RolloutRecord, 0, len(list.Items))
	for i := range list.Items {
		if misfiled, err := t.misfiled(ctx, own, &list.Items[i]); err != nil {
			return nil, err
		} else if !misfiled {
			shown.Items = append(shown.Items, list.Items[i])
		}
	}
	return &shown, nil
}

func (t tenancy) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	own, err := t.confine(ctx, "watch", namespace)
	if err != nil {
		return nil, err
	}
	watcher, err := t.Source.Watch(ctx, namespace, narrow(options, own))
	if err != nil || own == nil {
		return watcher, err
	}
	return mapWatch(ctx, watcher, func(r *v1.RolloutRecord) (*v1.RolloutRecord, error) {
		if misfiled, err := t.misfiled(ctx, own, r); misfiled {
			return nil, err
		}
		return r, nil
	}), nil
}

// Journal confines the caller to the current namespace's chain, unless they may list records cluster-wide.
func (t tenancy) Journal(ctx context.Context, namespace, name, subresource string) (*v1.RolloutJournal, error) {
	own, err := t.confine(ctx, "list", namespace)
	if err != nil {
		return nil, err
	}
	page, err := t.Source.Journal(ctx, namespace, name, subresource)
	if own != nil && (apierrors.IsBadRequest(err) || (err == nil && page.Chain != namespace+"/"+string(own.UID))) {
		return nil, protocol.NotFound(v1.ResourceJournals, name)
	} else if own != nil && err == nil {
		err = t.refuseMisfiled(ctx, own, page)
	}
	if err != nil {
		return nil, err
	}
	return page, nil
}

// Claim is confined too, since a service account of the new namespace can have the former one's user name.
func (t tenancy) Claim(ctx context.Context, namespace, id, username string, claims v1.Claims) error {
	if _, err := t.Get(ctx, namespace, id); err != nil {
		return err
	}
	return t.Source.Claim(ctx, namespace, id, username, claims)
}

// Locate is open to anyone, and so checks for itself that the caller may read the record.
func (t tenancy) Locate(ctx context.Context, id string) (string, error) {
	namespace, err := t.Source.Locate(ctx, id)
	if err != nil {
		return "", err
	}
	allowed, err := t.allows(ctx, "get", namespace, id)
	if allowed {
		if _, err = t.Get(ctx, namespace, id); err == nil {
			return namespace, nil
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	// Look up a made-up ID of the same age.
	// Another tenant's ID then takes as long to be refused as one that does not exist, and fails in the same outages.
	_, issued, _ := stamp.ParseID(id) // the ID is valid, since it has a record
	if _, err := t.Source.Locate(ctx, stamp.NewID(issued)); !apierrors.IsNotFound(err) {
		return "", err
	}
	return "", protocol.NotFound(v1.ResourceLocations, id)
}
