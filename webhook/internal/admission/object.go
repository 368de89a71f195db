package admission

import (
	"bytes"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// controllerRoom is left free, since a controller copies a workload's annotations to its revisions and adds its own.
const controllerRoom = 4 << 10

var ownKeys = []string{v1.AnnotationID, v1.AnnotationStamp}

// objectJSON is an object whose spec is still raw JSON. That is enough to handle a write that leaves the spec unchanged.
type objectJSON struct{ *workload.Object }

func readObject(raw []byte) (*objectJSON, error) {
	object, err := workload.Read(raw)
	return &objectJSON{object}, err
}

// parse reads the object's spec and status too.
func (o *objectJSON) parse(req admission.Request, among verdict.Kinds) (*workload.Workload, error) {
	kind, err := among.Find(req.Kind.Group, req.Kind.Kind)
	if err != nil {
		return nil, err
	}
	return o.Parse(kind)
}

// readVersions returns a request's new object and the stored object that it replaces. For a create, stored is empty.
func readVersions(req admission.Request) (object, stored *objectJSON, err error) {
	if object, err = readObject(req.Object.Raw); err != nil || req.Operation == admissionv1.Create {
		return object, &objectJSON{&workload.Object{}}, err
	}
	stored, err = readObject(req.OldObject.Raw)
	return object, stored, err
}

func (o *objectJSON) sameSpec(other *objectJSON) bool {
	return bytes.Equal(o.Spec, other.Spec)
}

func (o *objectJSON) ownAnnotations() map[string]string {
	own := map[string]string{}
	for _, key := range ownKeys {
		if value, found := o.Metadata.Annotations[key]; found {
			own[key] = value
		}
	}
	return own
}

// room returns how many bytes our annotations may take. Exceeding Kubernetes' limit on annotations would get the write refused.
func (o *objectJSON) room() int {
	return apivalidation.TotalAnnotationSizeLimitB - controllerRoom - size(o.Metadata.Annotations) + size(o.ownAnnotations())
}

// setOwnAnnotations returns the smallest patch that makes Rollstamp's annotations on the object equal to want.
func (o *objectJSON) setOwnAnnotations(want map[string]string) []jsonpatch.Operation {
	have := o.Metadata.Annotations
	if have == nil && len(want) > 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/annotations", want)}
	}
	var operations []jsonpatch.Operation
	for _, key := range ownKeys {
		value, wanted := want[key]
		current, present := have[key]
		switch {
		case wanted && (!present || current != value):
			operations = append(operations, jsonpatch.NewOperation("add", annotationPath(key), value))
		case !wanted && present:
			operations = append(operations, jsonpatch.NewOperation("remove", annotationPath(key), nil))
		}
	}
	return operations
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

func size(annotations map[string]string) int {
	total := 0
	for key, value := range annotations {
		total += len(key) + len(value)
	}
	return total
}
