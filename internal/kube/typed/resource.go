package typed

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Resource reads and writes the objects of type T in one namespace, or in all. L is the type of their list.
type Resource[T, L any] struct {
	group           rest.Interface
	parameters      runtime.ParameterCodec
	name, namespace string
}

func (r Resource[T, L]) request(verb string, options runtime.Object) *rest.Request {
	return r.group.Verb(verb).UseProtobufAsDefault().NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.name).VersionedParams(options, r.parameters)
}

func (r Resource[T, L]) collection(options metav1.ListOptions) *rest.Request {
	return r.request("GET", &options).Timeout(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
}

// send returns an empty object with an error, as client-go's clients do.
func send[T any](ctx context.Context, request *rest.Request) (*T, error) {
	reply := new(T)
	return reply, request.Do(ctx).Into(any(reply).(runtime.Object))
}

// Get reads one object.
func (r Resource[T, L]) Get(ctx context.Context, name string, options metav1.GetOptions) (*T, error) {
	return send[T](ctx, r.request("GET", &options).Name(name))
}

// List reads a page of objects.
func (r Resource[T, L]) List(ctx context.Context, options metav1.ListOptions) (*L, error) {
	return send[L](ctx, r.collection(options))
}

// Watch opens a watch.
func (r Resource[T, L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.collection(options).Watch(ctx)
}

// Create posts an object.
func (r Resource[T, L]) Create(ctx context.Context, object *T, options metav1.CreateOptions) (*T, error) {
	return send[T](ctx, r.request("POST", &options).Body(object))
}

// Apply is a server-side apply of an object that names its kind.
func (r Resource[T, L]) Apply(ctx context.Context, name string, object *T, options metav1.ApplyOptions) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return r.request("PATCH", new(options.ToPatchOptions())).SetHeader("Content-Type", string(types.ApplyPatchType)).Name(name).Body(body).Do(ctx).Error()
}
