package workload

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// RestartedAt is the annotation of a pod template that `kubectl rollout restart` sets.
const RestartedAt = "kubectl.kubernetes.io/restartedAt"

// scaleToZero is the node selector with which Flagger keeps a DaemonSet without pods. Setting it is no rollout.
const scaleToZero = "flagger.app/scale-to-zero"

// TemplateShapeAt gives the two digests of the template at a path, which starts with a ReplicaSet's "spec" or a ControllerRevision's "data".
func (object *Object) TemplateShapeAt(path []string) (Shape, error) {
	if path[0] == "data" {
		return templateShapeAt(object.Data, path[1:])
	}
	return templateShapeAt(object.Spec, path[1:])
}

// TemplateShape gives the two digests of a pod template, as a revision holds it.
func TemplateShape(raw []byte) (Shape, error) { return templateShapeAt(raw, nil) }

func templateShapeAt(raw []byte, path []string) (Shape, error) {
	decoder := treeDecoders.Get().(*treeDecoder)
	defer decoder.release()
	t, err := decoder.canonical(raw)
	if err != nil {
		return Shape{}, err
	}
	return t.objectAt(path...).with("$patch", tree{}).shape(), nil
}

// shape returns a template's two digests: with and without the restartedAt annotation.
func (t tree) shape() Shape {
	s := Shape{Template: t.templateDigest()}
	if s.Unrestarted = s.Template; t.has("metadata", "annotations", RestartedAt) {
		s.Unrestarted = t.without("metadata", "annotations", RestartedAt).templateDigest()
	}
	return s
}

func digestSpec(raw []byte, shape *Shape) error {
	decoder := treeDecoders.Get().(*treeDecoder)
	defer decoder.release()
	spec, err := decoder.canonical(raw)
	if err != nil {
		return err
	}
	template := spec.objectAt("template")
	digests := template.shape()
	shape.Template, shape.Unrestarted = digests.Template, digests.Unrestarted
	// The template is nearly all of the spec, so substitute its digest and avoid hashing it twice.
	if !template.isNull() && !template.has("metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey) && !template.has("spec", "nodeSelector", scaleToZero) {
		spec = spec.with("template", stringTree(shape.Template))
	}
	shape.Digest = spec.digest()
	return nil
}

// canonical decodes JSON so that values which the API server holds equal are equal.
func canonical(raw []byte) (tree, error) { return new(treeDecoder).canonical(raw) }

func (d *treeDecoder) canonical(raw []byte) (tree, error) {
	t, err := d.decode(raw)
	if err != nil {
		return tree{}, fmt.Errorf("reading the spec: %w", err)
	}
	t.normalize(nil, nil)
	return t, nil
}

// normalize takes the last two names in the path to the object.
func (t *tree) normalize(parent, name []byte) {
	for i := range t.children {
		member := &t.children[i]
		for object := range member.objects {
			object.normalize(name, member.name)
		}
		if member.kind == '"' && holdsQuantity(parent, name, member.name) {
			if quantity, err := resource.ParseQuantity(member.asString()); err == nil {
				member.text = stringTree(resource.NewDecimalQuantity(*quantity.AsDec(), resource.DecimalExponent).String()).text
			}
		}
	}
	// Other empty objects count: Kubernetes rolls pods for `securityContext: {}`.
	t.children = slices.DeleteFunc(t.children, func(member tree) bool { return member.isNull() || member.isEmptyObject("metadata") })
}

// objects yields a value if it is an object, and the objects in it if it is a list.
func (t *tree) objects(yield func(*tree) bool) {
	if t.isObject() {
		yield(t)
		return
	}
	for i := range t.children {
		if item := &t.children[i]; item.isObject() && !yield(item) {
			return
		}
	}
}

func (t tree) isEmptyObject(name string) bool {
	return t.isObject() && len(t.children) == 0 && string(t.name) == name
}

// holdsQuantity reports whether a field is a resource quantity.
// It goes by the field's path, since "1Gi" in an environment variable is only text.
func holdsQuantity(parent, name, key []byte) bool {
	switch string(name) {
	case "limits", "requests":
		return string(parent) == "resources"
	case "overhead":
		return true
	case "emptyDir":
		return string(key) == "sizeLimit"
	case "resourceFieldRef":
		return string(key) == "divisor"
	}
	return false
}

func (t tree) has(path ...string) bool { return !t.at(path...).isNull() }

// without returns a template that lacks one entry of a section, such as a label, and the section too if that was its last.
func (t tree) without(part, section, key string) tree {
	if !t.has(part, section, key) {
		return t
	}
	entries := t.at(part, section).with(key, tree{})
	if len(entries.children) == 0 {
		entries = tree{}
	}
	return t.with(part, t.at(part).with(section, entries))
}

// templateDigest leaves out the label that the Deployment controller adds to its copies and ignores itself, and Flagger's node selector.
func (t tree) templateDigest() string {
	return t.without("spec", "nodeSelector", scaleToZero).without("metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey).digest()
}

var digestBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (t tree) digest() string {
	buffer := digestBuffers.Get().(*[]byte)
	defer digestBuffers.Put(buffer)
	*buffer = append(t.appendJSON((*buffer)[:0]), '\n')
	sum := sha256.Sum256(*buffer)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
