package apiserver

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
)

// locations lets an ID alone be enough to ask, for a tenant who cannot list across namespaces.
type locations struct {
	source     query.Source
	authorizer authorizer.UnconditionalAuthorizer
}

func (locations) New() runtime.Object     { return &v1.RolloutLocation{} }
func (locations) NamespaceScoped() bool   { return false }
func (locations) GetSingularName() string { return "rolloutlocation" }
func (locations) Destroy()                {}

func (l locations) Get(ctx context.Context, id string, _ *metav1.GetOptions) (runtime.Object, error) {
	namespace, err := l.source.Locate(ctx, id)
	if err != nil {
		return nil, relayError(ctx, err)
	}
	user, _ := request.UserFrom(ctx)
	decision, _, err := l.authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: user, Verb: "get", ResourceRequest: true,
		APIGroup: v1.GroupVersion.Group, APIVersion: v1.GroupVersion.Version, Resource: v1.ResourceRecords,
		Namespace: namespace, Name: id,
	})
	switch {
	case decision == authorizer.DecisionAllow:
		return &v1.RolloutLocation{ObjectMeta: metav1.ObjectMeta{Name: id}, RecordNamespace: namespace}, nil
	case err != nil:
		return nil, apierrors.NewServiceUnavailable("the caller's rights could not be checked")
	}
	// Another tenant's ID takes as long to be refused as one that does not exist.
	select {
	case <-time.After(query.Patience(id)):
	case <-ctx.Done():
	}
	return nil, apierrors.NewNotFound(v1.GroupVersion.WithResource(v1.ResourceLocations).GroupResource(), id)
}
