package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

const (
	maxPaths     = 32
	maxPathBytes = 256
)

var plainKey = lazyregexp.New(`^[A-Za-z][A-Za-z0-9]*$`)

// ChangedPaths returns the paths at which the pod template differs from an earlier one, such as
// spec.containers[app].env[MODE].value. A path holds names, and never a value.
func (s *Spec) ChangedPaths(old *Spec) []string {
	// Both have been read before, so only a spec that was never parsed fails.
	before, errBefore := canonical(old.raw)
	after, errAfter := canonical(s.raw)
	if errBefore != nil || errAfter != nil {
		return nil
	}
	paths := differences("", map[string]any(before.child("template")), map[string]any(after.child("template")))
	for i, path := range paths {
		paths[i] = clip(strings.TrimPrefix(path, "."), maxPathBytes)
	}
	if len(paths) > maxPaths {
		paths = append(paths[:maxPaths-1], fmt.Sprintf("(%d more)", len(paths)-maxPaths+1))
	}
	return paths
}

// TemplateJSON returns the part of the spec whose change starts a rollout.
func (s *Spec) TemplateJSON() (json.RawMessage, error) {
	var spec struct {
		Template json.RawMessage `json:"template"`
	}
	err := json.Unmarshal(s.raw, &spec)
	return spec.Template, err
}

func differences(path string, before, after any) []string {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, is := members(before), members(after)
	// An object that came or went is one change, and not one for each of its fields.
	_, wasObject := before.(map[string]any)
	_, isObject := after.(map[string]any)
	whole := was == nil || is == nil || (wasObject != isObject && !strings.HasPrefix(path, ".metadata"))
	var paths []string
	if !whole {
		all := maps.Clone(was)
		maps.Copy(all, is)
		for _, step := range slices.Sorted(maps.Keys(all)) {
			paths = append(paths, differences(path+step, was[step], is[step])...)
		}
	}
	if len(paths) == 0 {
		return []string{path} // a value, or the order of a list
	}
	return paths
}

// members returns the children of an object, or of a list whose items have distinct names, keyed by path segment, such as
// ".image" or "[app]". It returns nil for a scalar or any other list, which is compared as a whole.
func members(value any) map[string]any {
	parts := map[string]any{}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, part := range value {
			if plainKey().MatchString(key) {
				parts["."+key] = part
			} else {
				parts["["+key+"]"] = part
			}
		}
	case []any:
		for _, item := range value {
			object, _ := item.(map[string]any)
			name, _ := object["name"].(string)
			if name == "" || parts["["+name+"]"] != nil {
				return nil
			}
			parts["["+name+"]"] = item
		}
	default:
		return nil
	}
	return parts
}
