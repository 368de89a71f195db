package listwatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// JSON reads a resource of a named API group, and decodes only each object's metadata.
// Like the dynamic client it keeps the fields that our Go types lack, at a fraction of the work.
type JSON struct {
	client   rest.Interface
	readList func(raw []byte) (*List, error)
	resource schema.GroupVersionResource
	// namespace is empty for all of them.
	namespace string
}

// NewJSON returns a client that has no resource yet.
func NewJSON(config *rest.Config) (JSON, error) { return newJSON[whole](config) }

// NewRevisionsJSON is [NewJSON] for revisions, whose managed fields and stamps it leaves out.
func NewRevisionsJSON(config *rest.Config) (JSON, error) { return newJSON[revision](config) }

// NewCustomJSON is [NewJSON] for kinds that may be custom ones, which need each object's JSON whole.
func NewCustomJSON(config *rest.Config) (JSON, error) { return newJSON[custom](config) }

func newJSON[L layout](config *rest.Config) (JSON, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NegotiatedSerializerWrapper(runtime.SerializerInfo{
		MediaType: runtime.ContentTypeJSON, Serializer: runtime.NoopEncoder{Decoder: decoder[L]{}},
		StreamSerializer: &runtime.StreamSerializerInfo{Serializer: runtime.NoopEncoder{Decoder: decoder[L]{}}, Framer: framer{}},
	})
	client, err := rest.UnversionedRESTClientFor(config)
	return JSON{client: client, readList: readList[L]}, err
}

// Resource returns the client for one resource.
func (j JSON) Resource(resource schema.GroupVersionResource) JSON {
	j.resource = resource
	return j
}

// Namespace returns the client for one namespace.
func (j JSON) Namespace(namespace string) JSON {
	j.namespace = namespace
	return j
}

// Object is what [JSON] delivers.
type Object struct {
	metav1.TypeMeta
	*metav1.ObjectMeta
	Content *workload.Object
}

// List is a page of objects.
type List struct {
	metav1.TypeMeta
	metav1.ListMeta
	Items []*Object
}

// DeepCopyObject implements [runtime.Object]. The copy shares the JSON, which nothing changes.
func (o *Object) DeepCopyObject() runtime.Object {
	content := *o.Content
	content.Metadata = *o.DeepCopy()
	return &Object{TypeMeta: o.TypeMeta, ObjectMeta: &content.Metadata, Content: &content}
}

// DeepCopyObject implements [runtime.Object].
func (l *List) DeepCopyObject() runtime.Object {
	copied := &List{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i, item := range l.Items {
		copied.Items[i] = item.DeepCopyObject().(*Object)
	}
	return copied
}

func objectOf(content *workload.Object) *Object {
	return &Object{ObjectMeta: &content.Metadata, Content: content}
}

func (j JSON) request(options metav1.ListOptions) *rest.Request {
	return j.client.Get().AbsPath("apis", j.resource.Group, j.resource.Version).NamespaceIfScoped(j.namespace, j.namespace != "").Resource(j.resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// List implements [Source].
func (j JSON) List(ctx context.Context, options metav1.ListOptions) (*List, error) {
	result := j.request(options).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	raw, _ := result.Raw() // it has no other error
	return j.readList(raw)
}

func readList[L layout](raw []byte) (*List, error) {
	var page struct {
		Kind     string          `json:"kind"`
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []L             `json:"items"`
	}
	if err := fastjson.Unmarshal(raw, &page); err != nil {
		return nil, err
	}
	// Anything else would pass for an empty list, and so for the deletion of every object.
	kind, isList := strings.CutSuffix(page.Kind, "List")
	if !isList {
		return nil, fmt.Errorf("the reply is a %q, and no list", page.Kind)
	}
	list := &List{ListMeta: page.Metadata}
	for _, item := range page.Items {
		content := item.content()
		content.Kind = cmp.Or(content.Kind, kind)
		list.Items = append(list.Items, objectOf(content))
	}
	return list, nil
}

// Watch implements [Source].
func (j JSON) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return j.request(options).Watch(ctx)
}
