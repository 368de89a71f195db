package workload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Decode returns the workloads among JSON or YAML objects, which may come as lists, documents or one after another.
func Decode(text []byte) ([]*Workload, error) {
	var found []*Workload
	var collect func(runtime.Object) error
	collect = func(object runtime.Object) error {
		u := object.(runtime.Unstructured)
		if u.IsList() {
			return u.EachListItem(collect)
		}
		gvk := u.GetObjectKind().GroupVersionKind()
		if !strings.EqualFold(gvk.Group, appsv1.GroupName) || gvk.Kind == "ReplicaSet" || gvk.Kind == "ControllerRevision" {
			return nil
		}
		// Passing over a misspelt workload would leave it unjudged.
		if !slices.Contains(Kinds, Kind(gvk.Kind)) {
			return fmt.Errorf("%s has no kind %q", appsv1.GroupName, gvk.Kind)
		}
		w, err := ParseObject(Kind(gvk.Kind), u)
		found = append(found, w)
		return err
	}

	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(separate(text)), 4096)
	for {
		var document runtime.RawExtension
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		object, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document.Raw)
		if err != nil {
			// The decoder's own error would quote the document, which may be a Secret.
			return nil, errors.New("it holds something other than an object with a kind")
		}
		if err := collect(object); err != nil {
			return nil, err
		}
	}
}

// separate puts a document marker between the YAML of two kubectl commands.
// Without one they read as a single object, and the first would go unjudged.
func separate(text []byte) []byte {
	var out []byte
	begun := false
	for line := range bytes.Lines(text) {
		switch {
		case bytes.HasPrefix(line, []byte("---")):
			begun = false
		case bytes.HasPrefix(line, []byte("apiVersion:")):
			if begun {
				out = append(out, "---\n"...)
			}
			begun = true
		}
		out = append(out, line...)
	}
	return out
}
