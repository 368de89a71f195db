package workload

import (
	"encoding/json"
	"fmt"
	"maps"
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
	paths := differences("", templateOf(before), templateOf(after))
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

// templateOf takes a missing template for an empty one.
func templateOf(spec tree) tree { return tree{kind: '{', children: spec.objectAt("template").children} }

func differences(path string, before, after tree) []string {
	if before.equal(after) {
		return nil
	}
	was, is := members(before), members(after)
	// An object that came or went is one change, and not one for each of its fields.
	whole := was == nil || is == nil || (before.isObject() != after.isObject() && !strings.HasPrefix(path, ".metadata"))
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
func members(value tree) map[string]tree {
	if value.text != nil {
		return nil
	}
	parts := map[string]tree{}
	for _, child := range value.children {
		switch name := child.at("name").asString(); {
		case value.isObject() && plainKey().Match(child.name):
			parts["."+string(child.name)] = child
		case value.isObject():
			parts["["+string(child.name)+"]"] = child
		case name == "" || !parts["["+name+"]"].isNull():
			return nil
		default:
			parts["["+name+"]"] = child
		}
	}
	return parts
}
