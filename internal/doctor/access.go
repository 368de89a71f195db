package doctor

import (
	"context"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

const findPods = "kubectl get pods -A -l app.kubernetes.io/name=rollstamp"

func (e *checker) cluster(ctx context.Context) finding {
	self, err := e.typed.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return failure.f("%s does not accept your credentials", e.host).fixedBy("log in again, or check --kubeconfig and --context")
	case apierrors.IsNotFound(err):
		return failure.f("%s is not the API server of Kubernetes 1.30 or later", e.host).fixedBy("check --kubeconfig and --context, or upgrade the cluster")
	case err != nil:
		return failure.f("no answer from %s: %v", e.host, protocol.Cause(err)).fixedBy("check the network, --kubeconfig and --context")
	}
	return fine.f("%s knows you as %s", e.host, self.Status.UserInfo.Username)
}

func (e *checker) api(ctx context.Context) finding {
	status, err := e.rollstamp.Status(ctx)
	if err == nil {
		e.status = status
		return fine.f("%s is served from namespace %s", v1.GroupVersion, status.Installation.Namespace)
	}
	switch discovery := e.rollstamp.Discover(ctx); {
	case apierrors.IsNotFound(discovery):
		e.notInstalled = true
		return failure.f("the cluster has no APIService %s", protocol.APIServiceName).fixedBy("install or upgrade the Helm chart, or check --context")
	case discovery == nil && apierrors.IsForbidden(err):
		return failure.f("you may not get %s, which the chart grants to everyone", v1.ResourceStatuses).fixedBy("run helm upgrade to restore its roles")
	}
	return failure.f("%s does not answer, and until it does no namespace can be deleted: %s", v1.GroupVersion, e.whyUnavailable(ctx, err)).
		fixedBy("look at the webhook's pods with: %s; if they run, let the control plane reach their port, or set webhook.hostNetwork; "+
			"to free namespace deletion meanwhile: kubectl delete apiservice %s", findPods, protocol.APIServiceName)
}

// whyUnavailable returns the reason in the APIService's Available condition.
// Few users may read that object, so it falls back to the request's own error.
func (e *checker) whyUnavailable(ctx context.Context, asked error) string {
	var service apiregistrationv1.APIService
	object, err := e.dynamic.Resource(protocol.APIServices).Get(ctx, protocol.APIServiceName, metav1.GetOptions{})
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service) == nil {
		for _, condition := range service.Status.Conditions {
			if condition.Type == apiregistrationv1.Available && condition.Status != apiregistrationv1.ConditionTrue {
				return condition.Reason + ": " + condition.Message
			}
		}
	}
	return protocol.Cause(asked).Error()
}

func (e *checker) rights(ctx context.Context) finding {
	if e.notInstalled {
		return skipped.f("the chart adds them to the roles view and edit")
	}
	var lacking []string
	for _, verb := range []string{"get", "list", "watch", "create"} {
		attributes := &authorizationv1.ResourceAttributes{Namespace: e.namespace, Verb: verb, Group: v1.GroupVersion.Group, Resource: v1.ResourceRecords}
		if verb == "create" {
			attributes.Subresource = v1.SubresourceClaims
		}
		switch allowed, err := e.may(ctx, attributes); {
		case err != nil:
			return skipped.f("they cannot be asked about: %v", protocol.Cause(err))
		case allowed:
		case verb != "create":
			lacking = append(lacking, verb)
		case len(lacking) == 0:
			return fine.f("you may read records in namespace %s, and not attach claims", e.namespace)
		}
	}
	if len(lacking) > 0 {
		return failure.f("you may not %s %s in namespace %s", strings.Join(lacking, ", "), v1.ResourceRecords, e.namespace).
			fixedBy("check -n, or ask to be given the role view or edit there")
	}
	return fine.f("you may read records in namespace %s, and attach claims", e.namespace)
}

func (e *checker) may(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
	review, err := e.typed.SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
