package workload

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// RestartedAt is the annotation of a pod template that `kubectl rollout restart` sets.
const RestartedAt = "kubectl.kubernetes.io/restartedAt"

// scaleToZero is the node selector with which Flagger keeps a DaemonSet without pods. Setting it is no rollout.
const scaleToZero = "flagger.app/scale-to-zero"

// tree is untyped on purpose: a field that is newer than our Go types must still count as a change.
type tree map[string]any

// RevisionShape gives the two digests of the template in a ReplicaSet or a ControllerRevision.
func RevisionShape(template []byte) (Shape, error) {
	decoder := treeDecoders.Get().(*treeDecoder)
	defer decoder.release()
	t, err := decoder.canonical(template)
	if err != nil {
		return Shape{}, err
	}
	delete(t, "$patch")
	return t.shape(), nil
}

// shape returns a template's two digests: with and without the restartedAt annotation.
func (t tree) shape() Shape {
	s := Shape{Template: t.templateDigest()}
	if s.Unrestarted = s.Template; t.has("annotations", RestartedAt) {
		s.Unrestarted = t.without("annotations", RestartedAt).templateDigest()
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
	template := spec.child("template")
	digests := template.shape()
	shape.Template, shape.Unrestarted = digests.Template, digests.Unrestarted
	// The template is nearly all of the spec, so substitute its digest and avoid hashing it twice.
	if template != nil && !template.has("labels", appsv1.DefaultDeploymentUniqueLabelKey) && !template.scaledToZero() {
		spec["template"] = shape.Template
	}
	shape.Digest = spec.digest()
	return nil
}

// canonical decodes JSON so that values which the API server holds equal are equal.
func canonical(raw []byte) (tree, error) { return new(treeDecoder).canonical(raw) }

func (d *treeDecoder) canonical(raw []byte) (tree, error) {
	t, err := d.decode(raw)
	if err != nil {
		return nil, fmt.Errorf("reading the spec: %w", err)
	}
	t.normalize("", "")
	return t, nil
}

func (t tree) normalize(parent, name string) {
	for key, value := range t {
		switch value := value.(type) {
		case nil:
			delete(t, key)
		case string:
			if !holdsQuantity(parent, name, key) {
				continue
			}
			if quantity, err := resource.ParseQuantity(value); err == nil {
				t[key] = resource.NewDecimalQuantity(*quantity.AsDec(), resource.DecimalExponent).String()
			}
		case map[string]any:
			tree(value).normalize(name, key)
			// Other empty objects count: Kubernetes rolls pods for `securityContext: {}`.
			if key == "metadata" && len(value) == 0 {
				delete(t, key)
			}
		case []any:
			for _, item := range value {
				if item, ok := item.(map[string]any); ok {
					tree(item).normalize(name, key)
				}
			}
		}
	}
}

// holdsQuantity reports whether a field is a resource quantity.
// It goes by the field's path, since "1Gi" in an environment variable is only text.
func holdsQuantity(parent, name, key string) bool {
	switch name {
	case "limits", "requests":
		return parent == "resources"
	case "overhead":
		return true
	case "emptyDir":
		return key == "sizeLimit"
	case "resourceFieldRef":
		return key == "divisor"
	}
	return false
}

func (t tree) child(key string) tree {
	child, _ := t[key].(map[string]any)
	return child
}

func (t tree) has(section, key string) bool {
	_, found := t.child("metadata").child(section)[key]
	return found
}

// without returns a template that lacks one label or annotation.
func (t tree) without(section, key string) tree {
	if !t.has(section, key) {
		return t
	}
	template, metadata := maps.Clone(t), maps.Clone(t.child("metadata"))
	entries := maps.Clone(metadata.child(section))
	delete(entries, key)
	metadata[section] = map[string]any(entries)
	if len(entries) == 0 {
		delete(metadata, section)
	}
	template["metadata"] = map[string]any(metadata)
	return template
}

// templateDigest leaves out the label that the Deployment controller adds to its copies and ignores itself, and Flagger's node selector.
func (t tree) templateDigest() string {
	if t.scaledToZero() {
		spec, selector := maps.Clone(t.child("spec")), maps.Clone(t.child("spec").child("nodeSelector"))
		delete(selector, scaleToZero)
		if spec["nodeSelector"] = map[string]any(selector); len(selector) == 0 {
			delete(spec, "nodeSelector")
		}
		t = maps.Clone(t)
		t["spec"] = map[string]any(spec)
	}
	return t.without("labels", appsv1.DefaultDeploymentUniqueLabelKey).digest()
}

func (t tree) scaledToZero() bool { return t.child("spec").child("nodeSelector")[scaleToZero] != nil }

var digestBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (t tree) digest() string {
	buffer := digestBuffers.Get().(*[]byte)
	defer digestBuffers.Put(buffer)
	*buffer = append(appendValue((*buffer)[:0], map[string]any(t)), '\n')
	sum := sha256.Sum256(*buffer)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}
