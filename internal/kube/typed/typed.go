// Package typed has clients for the few built-in resources that the CLI uses.
// Importing any of client-go's own would register every kind of Kubernetes at each start, and every pipeline would wait for that.
package typed

import (
	"context"
	"path"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	for version, kinds := range map[schema.GroupVersion][]runtime.Object{
		corev1.SchemeGroupVersion: {
			&corev1.Pod{}, &corev1.PodList{}, &corev1.PodLogOptions{}, &corev1.Event{}, &corev1.EventList{},
			&corev1.Node{}, &corev1.NodeList{}, &corev1.Namespace{}, &corev1.NamespaceList{},
		},
		appsv1.SchemeGroupVersion:           {&appsv1.Deployment{}},
		coordinationv1.SchemeGroupVersion:   {&coordinationv1.Lease{}},
		authenticationv1.SchemeGroupVersion: {&authenticationv1.SelfSubjectReview{}},
		authorizationv1.SchemeGroupVersion:  {&authorizationv1.SelfSubjectAccessReview{}},
	} {
		s.AddKnownTypes(version, kinds...)
		metav1.AddToGroupVersion(s, version)
	}
	return s
})

// Client stands in for a clientset. Like one, it asks for protobuf, and has one rate limit for all resources.
type Client struct {
	groups     map[schema.GroupVersion]rest.Interface
	parameters runtime.ParameterCodec
}

// New sends no request.
func New(config *rest.Config) (*Client, error) { return newClient(config, codecs()) }

func codecs() runtime.NegotiatedSerializer {
	return serializer.NewCodecFactory(scheme()).WithoutConversion()
}

func newClient(config *rest.Config, serializers runtime.NegotiatedSerializer) (*Client, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializers
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{groups: map[schema.GroupVersion]rest.Interface{}, parameters: runtime.NewParameterCodec(scheme())}
	for _, version := range scheme().PrioritizedVersionsAllGroups() {
		config.GroupVersion, config.APIPath = &version, apiPath(version)
		group, err := rest.RESTClientForConfigAndClient(config, connection)
		if err != nil {
			return nil, err
		}
		c.groups[version], config.RateLimiter = group, group.GetRateLimiter()
	}
	return c, nil
}

func apiPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api"
	}
	return "/apis"
}

func resource[T, L any](c *Client, version schema.GroupVersion, name, namespace string) Resource[T, L] {
	return Resource[T, L]{group: c.groups[version], parameters: c.parameters, name: name, namespace: namespace}
}

// Pods are those of a namespace, or of all if it is empty.
func (c *Client) Pods(namespace string) Resource[corev1.Pod, corev1.PodList] {
	return resource[corev1.Pod, corev1.PodList](c, corev1.SchemeGroupVersion, "pods", namespace)
}

// Events are those of a namespace, or of all if it is empty.
func (c *Client) Events(namespace string) Resource[corev1.Event, corev1.EventList] {
	return resource[corev1.Event, corev1.EventList](c, corev1.SchemeGroupVersion, "events", namespace)
}

// Nodes are the cluster's.
func (c *Client) Nodes() Resource[corev1.Node, corev1.NodeList] {
	return resource[corev1.Node, corev1.NodeList](c, corev1.SchemeGroupVersion, "nodes", "")
}

// Namespaces are the cluster's.
func (c *Client) Namespaces() Resource[corev1.Namespace, corev1.NamespaceList] {
	return resource[corev1.Namespace, corev1.NamespaceList](c, corev1.SchemeGroupVersion, "namespaces", "")
}

// Deployments are those of a namespace.
func (c *Client) Deployments(namespace string) Resource[appsv1.Deployment, metav1.List] {
	return resource[appsv1.Deployment, metav1.List](c, appsv1.SchemeGroupVersion, "deployments", namespace)
}

// Leases are those of a namespace.
func (c *Client) Leases(namespace string) Resource[coordinationv1.Lease, metav1.List] {
	return resource[coordinationv1.Lease, metav1.List](c, coordinationv1.SchemeGroupVersion, "leases", namespace)
}

// SelfSubjectReviews say who the caller is.
func (c *Client) SelfSubjectReviews() Resource[authenticationv1.SelfSubjectReview, metav1.List] {
	return resource[authenticationv1.SelfSubjectReview, metav1.List](c, authenticationv1.SchemeGroupVersion, "selfsubjectreviews", "")
}

// SelfSubjectAccessReviews say what the caller may do.
func (c *Client) SelfSubjectAccessReviews() Resource[authorizationv1.SelfSubjectAccessReview, metav1.List] {
	return resource[authorizationv1.SelfSubjectAccessReview, metav1.List](c, authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews", "")
}

// Log reads a container's log, and does not retry.
func (c *Client) Log(ctx context.Context, namespace, pod string, options *corev1.PodLogOptions) ([]byte, error) {
	return c.groups[corev1.SchemeGroupVersion].Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log").
		VersionedParams(options, c.parameters).MaxRetries(0).Do(ctx).Raw()
}

// Resources returns what discovery lists for a version of an API group.
func (c *Client) Resources(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	var served metav1.APIResourceList
	err := c.groups[corev1.SchemeGroupVersion].Get().AbsPath(path.Join(apiPath(version), version.String())).Do(ctx).Into(&served)
	return served.APIResources, err
}
