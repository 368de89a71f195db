package workload

import (
	"encoding/json"
	"maps"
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
	read := Spec{Shape: wrapped.child("template").shape()}
	if read.raw, err = json.Marshal(wrapped); err != nil {
		return Spec{}, err
	}
	if pod := wrapped.child("template").podSpec(); pod != nil {
		var spec podSpec
		// A custom kind's containers may have another form. It then has no images that we know of.
		if text, err := json.Marshal(pod); err == nil && kjson.Unmarshal(text, &spec) == nil {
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
	return err == nil && spec.podSpec() != nil
}

// podSpec returns the first part of a tree that lists containers, or nil.
func (t tree) podSpec() tree {
	if _, found := t["containers"].([]any); found {
		return t
	}
	for _, key := range slices.Sorted(maps.Keys(t)) {
		for _, child := range objectsIn(t[key]) {
			if found := child.podSpec(); found != nil {
				return found
			}
		}
	}
	return nil
}

func (t tree) dropEmpty() {
	for key, value := range t {
		for _, child := range objectsIn(value) {
			child.dropEmpty()
		}
		// Any other empty object can have a meaning, as `emptyDir: {}` has.
		if object, ok := value.(map[string]any); ok && len(object) == 0 && (key == "metadata" || key == "resources") {
			delete(t, key)
		}
	}
}

// objectsIn returns a value if it is an object, and the objects in it if it is a list.
func objectsIn(value any) (objects []tree) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
