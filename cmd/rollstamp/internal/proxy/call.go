package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const subresourceScale = "scale"

var (
	resourcePath = lazyregexp.New(`^/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?/?$`)
	// Writes to these change nothing that a pod could be waiting for.
	inertGroups = []string{"authentication.k8s.io", "authorization.k8s.io", "coordination.k8s.io", "events.k8s.io", v1.GroupVersion.Group}
)

// object identifies an object among all clusters.
type object struct {
	cluster, group, resource, namespace, name string
}

// call is what a request's method and URL say.
type call struct {
	object
	method, version, subresource string
	// tool is the kubectl command, or else the program, that made the request.
	tool string
	// kind is nil unless the object is a workload, or a custom resource that may be one.
	kind              workload.Kind
	dryRun, streaming bool
	// fields and labels are a list's or a watch's selectors.
	fields, labels string
}

func classify(r *http.Request) call {
	query := r.URL.Query()
	c := call{method: r.Method, dryRun: query.Has("dryRun"), streaming: query.Has("watch") || r.Header.Get("Upgrade") != ""}
	c.fields, c.labels = query.Get("fieldSelector"), query.Get("labelSelector")
	c.tool = cmp.Or(r.Header.Get("Kubectl-Command"), r.UserAgent())
	if m := resourcePath().FindStringSubmatch(r.URL.Path); m != nil {
		c.group, c.version, c.namespace, c.resource, c.name, c.subresource = m[1], m[2], m[3], m[4], m[5], m[6]
	}
	c.kind = verdict.BuiltinKinds.Serving(c.at().GroupResource())
	if workload.IsCustomGroup(c.group) && c.namespace != "" && !slices.Contains(inertGroups, c.group) {
		c.kind = workload.Unresolved{At: c.at()}
	}
	return c
}

func (c call) at() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.group, Version: c.version, Resource: c.resource}
}

// isSurelyJudged is false for a kind of which only the installation can say whether it judges it.
func (c call) isSurelyJudged() bool { return c.kind != nil && workload.GroupOf(c.kind) == "" }

func (c call) ignored() bool {
	switch {
	case c.resource == "" || c.resource == "watch" || c.resource == "events" || c.dryRun || c.streaming || slices.Contains(inertGroups, c.group):
		return true
	case c.method == http.MethodGet:
		return c.name == "" || c.subresource != ""
	case c.subresource != "":
		return c.subresource != subresourceScale || c.kind == nil
	}
	return !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, c.method)
}

// readMeta reads any object's metadata, from JSON or protobuf. In both, every kind has it in the same place.
func readMeta(body []byte) (*metav1.ObjectMeta, error) {
	var partial metav1.PartialObjectMetadata
	if err := decode(body, &partial); err != nil {
		return nil, err
	}
	if partial.Kind == "Table" && partial.APIVersion == metav1.SchemeGroupVersion.String() {
		var table metav1.Table
		if json.Unmarshal(body, &table) == nil && len(table.Rows) == 1 {
			return readMeta(table.Rows[0].Object.Raw)
		}
	}
	if partial.UID == "" {
		return nil, errors.New("it has no UID")
	}
	return &partial.ObjectMeta, nil
}

// kindOf returns the kind of an object in JSON or protobuf.
func kindOf(body []byte) string {
	var envelope runtime.Unknown
	if encoded, isProtobuf := bytes.CutPrefix(body, []byte(typed.ProtobufPrefix)); isProtobuf {
		_ = envelope.Unmarshal(encoded) // what cannot be read has no kind
	} else {
		_ = fastjson.Unmarshal(body, &envelope.TypeMeta)
	}
	return envelope.Kind
}

func decode(body []byte, into interface{ Unmarshal([]byte) error }) error {
	encoded, isProtobuf := bytes.CutPrefix(body, []byte(typed.ProtobufPrefix))
	if !isProtobuf {
		return fastjson.Unmarshal(body, into)
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(encoded); err != nil {
		return err
	}
	return into.Unmarshal(envelope.Raw)
}
