package workload

import (
	"encoding/json"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// SpecWith reads the spec of a kind outside apps.
// template is the part of it whose change starts a rollout. The images are those of the first pod spec in it.
func (object *Object) SpecWith(template any) (Spec, error) {
	raw, err := json.Marshal(map[string]any{"template": template})
	if err != nil {
		return Spec{}, err
	}
	wrapped, err := canonical(raw)
	if err != nil {
		return Spec{}, err
	}
	// A controller that writes the object back from its Go types adds empty fields, which is no rollout.
	wrapped.dropEmpty()
	read := Spec{Shape: wrapped.objectAt("template").shape(), raw: wrapped.appendJSON(nil)}
	if pod := wrapped.objectAt("template").podSpec(); !pod.isNull() {
		var spec podSpec
		// A custom kind's containers may have another form. It then has no images that we know of.
		if kjson.Unmarshal(pod.appendJSON(nil), &spec) == nil {
			read.Images = slices.DeleteFunc(spec.images(), func(image string) bool { return image == "" })
		}
	}
	var spec tree
	if len(object.Spec) > 0 {
		spec, err = canonical(object.Spec)
	}
	read.Digest = spec.digest()
	return read, err
}

// HasPodTemplate reports whether an object's spec holds containers anywhere.
func (object *Object) HasPodTemplate() bool {
	spec, err := canonical(object.Spec)
	return err == nil && !spec.podSpec().isNull()
}

// podSpec returns the first part of a tree that lists containers, or null.
func (t tree) podSpec() tree {
	if t.at("containers").isList() {
		return t
	}
	for _, member := range t.children {
		for object := range member.objects {
			if found := object.podSpec(); !found.isNull() {
				return found
			}
		}
	}
	return tree{}
}

func (t *tree) dropEmpty() {
	for i := range t.children {
		for object := range t.children[i].objects {
			object.dropEmpty()
		}
	}
	// Any other empty object can have a meaning, as `emptyDir: {}` has.
	t.children = slices.DeleteFunc(t.children, func(member tree) bool { return member.isEmptyObject("metadata") || member.isEmptyObject("resources") })
}
