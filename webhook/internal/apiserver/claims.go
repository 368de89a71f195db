package apiserver

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// claims serves the claims subresource, which is the only write in the API.
type claims struct {
	source protocol.Source
}

func (claims) New() runtime.Object { return &v1.RolloutClaims{} }
func (claims) Destroy()            {}

func (c claims) Create(ctx context.Context, id string, object runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if len(options.DryRun) > 0 {
		return nil, apierrors.NewBadRequest("claims cannot be attached as a dry run")
	}
	claimed := object.(*v1.RolloutClaims).Claims
	if err := claimed.Validate(); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	user, _ := request.UserFrom(ctx)
	namespace := request.NamespaceValue(ctx)
	err := c.source.Claim(ctx, namespace, id, user.GetName(), claimed)
	return &v1.RolloutClaims{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: id}, Claims: claimed}, relayError(ctx, err)
}
