package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// Client is a [Source] over HTTP.
type Client struct {
	rest rest.Interface
}

// NewClient returns a client for the cluster, or the recorder, that a configuration names.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/apis", &v1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.QPS = runtime.ContentTypeJSON, -1
	client, err := rest.RESTClientFor(config)
	return &Client{rest: client}, err
}

// records starts a GET request for records.
// It leaves retrying to the caller, who knows how long an answer is worth waiting for.
func (c *Client) records(namespace string) *rest.Request {
	return c.rest.Get().MaxRetries(0).NamespaceIfScoped(namespace, namespace != "").Resource(v1.ResourceRecords)
}

// Get implements [Source].
func (c *Client) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	return decode[v1.RolloutRecord](c.records(namespace).Name(id).Do(ctx))
}

// List implements [Source].
func (c *Client) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	return decode[v1.RolloutRecordList](c.records(namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Do(ctx))
}

// decode is a faster [rest.Result.Into]. It leaves to that an error, or a reply of another kind.
func decode[T any, P interface {
	*T
	runtime.Object
}](result rest.Result) (P, error) {
	reply := P(new(T))
	if raw, err := result.Raw(); err == nil && fastjson.Unmarshal(raw, reply) == nil {
		// The recorder names no kind.
		if kind := reply.GetObjectKind().GroupVersionKind(); kind.Empty() || kind == v1.GroupVersion.WithKind(reflect.TypeFor[T]().Name()) {
			reply.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
			return reply, nil
		}
	}
	reply = new(T)
	return reply, result.Into(reply)
}

// Watch implements [Source].
func (c *Client) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.records(namespace).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).Watch(ctx)
}

// Locate implements [Source].
func (c *Client) Locate(ctx context.Context, id string) (string, error) {
	var location v1.RolloutLocation
	err := c.rest.Get().MaxRetries(0).Resource(v1.ResourceLocations).Name(id).Do(ctx).Into(&location)
	return location.RecordNamespace, err
}

// Claim implements [Source].
func (c *Client) Claim(ctx context.Context, namespace, id, username string, claims v1.Claims) error {
	request := c.rest.Post().MaxRetries(0).Namespace(namespace).Resource(v1.ResourceRecords).Name(id).SubResource(v1.SubresourceClaims)
	if username != "" {
		request.Param("username", username)
	}
	return request.Body(&v1.RolloutClaims{Claims: claims}).Do(ctx).Error()
}

// Journal implements [Source].
func (c *Client) Journal(ctx context.Context, namespace, page, subresource string) (*v1.RolloutJournal, error) {
	request := c.rest.Get().MaxRetries(0).NamespaceIfScoped(namespace, namespace != "").Resource(JournalResource(namespace)).Name(page)
	if subresource != "" {
		request.SubResource(subresource)
	}
	return decode[v1.RolloutJournal](request.Do(ctx))
}

// Status implements [Source].
func (c *Client) Status(ctx context.Context) (*v1.RollstampStatus, error) {
	var status v1.RollstampStatus
	return &status, c.rest.Get().MaxRetries(0).Resource(v1.ResourceStatuses).Name(v1.StatusName).Do(ctx).Into(&status)
}

// Discover requests the API's discovery document.
// It fails with NotFound if the API is not installed, and with another error if the API does not answer.
func (c *Client) Discover(ctx context.Context) error {
	return c.rest.Get().MaxRetries(0).Do(ctx).Error()
}

// Absent reports whether the cluster definitely has no Rollstamp. One that is down or forbidden is not absent.
// The API server answers both requests itself, so an installation that hangs does not delay them.
func (c *Client) Absent(ctx context.Context) (bool, error) {
	if err := c.rest.Get().MaxRetries(0).AbsPath("/apis", v1.GroupVersion.Group).Do(ctx).Error(); !apierrors.IsNotFound(err) {
		return false, err
	}
	// A 404 may also come from a proxy, or from a server that is not Kubernetes.
	body, err := c.rest.Get().MaxRetries(0).AbsPath("/apis").DoRaw(ctx)
	var served metav1.APIGroupList
	if err != nil || json.Unmarshal(body, &served) != nil {
		return false, err
	}
	serves := func(name string) bool {
		return slices.ContainsFunc(served.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
	}
	return serves(appsv1.GroupName) && !serves(v1.GroupVersion.Group), nil
}

// Cause drops the URL from a network error.
func Cause(err error) error {
	if request := (*url.Error)(nil); errors.As(err, &request) {
		return request.Err
	}
	return err
}

// Transient reports whether an error is worth retrying: there was no answer, or the status was 5xx or 429.
func Transient(err error) bool {
	var status apierrors.APIStatus
	return !errors.As(err, &status) || status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
}
