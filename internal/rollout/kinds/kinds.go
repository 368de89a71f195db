// Package kinds reads the chart's value kinds, which says what an installation judges beside Kubernetes' own workloads.
package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Judged is what an installation judges.
type Judged struct {
	Kinds   verdict.Kinds
	Presets []string
}

// Default is what an installation judges unless it is told more.
var Default = Judged{Kinds: verdict.BuiltinKinds}

// WithPresets is what a client with no server judges unless it is told otherwise. It can look for their CRDs with the caller's own rights.
var WithPresets = Judged{Kinds: verdict.KnownKinds, Presets: []string{verdict.PresetArgoRollouts, verdict.PresetFlagger}}

// Has reports whether a preset is on.
func (j Judged) Has(preset string) bool { return slices.Contains(j.Presets, preset) }

type values struct {
	Presets     []string     `json:"presets"`
	Custom      []customKind `json:"custom"`
	JobSelector string       `json:"jobSelector"`
}

type customKind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Template   string `json:"template"`
	Current    string `json:"current"`
	InProgress string `json:"inProgress"`
	Failed     string `json:"failed"`
	Held       string `json:"held"`
}

// Parse reads the value as JSON or YAML, and compiles its expressions. Empty text gives [Default].
func Parse(text string) (Judged, error) {
	var v values
	if err := yaml.UnmarshalStrict([]byte(text), &v); err != nil {
		return Judged{}, err
	}
	jobs, err := verdict.JobsMatching(v.JobSelector)
	if err != nil {
		return Judged{}, fmt.Errorf("kinds.jobSelector: %w", err)
	}
	j := Judged{Kinds: slices.Clone(Default.Kinds), Presets: slices.Compact(slices.Sorted(slices.Values(v.Presets)))}
	j.Kinds[slices.Index(j.Kinds, verdict.Job)] = jobs
	for _, preset := range j.Presets {
		if preset == verdict.PresetArgoRollouts {
			j.Kinds = append(j.Kinds, verdict.ArgoRollout)
		} else if preset != verdict.PresetFlagger {
			return Judged{}, fmt.Errorf("kinds.presets takes %s and %s, not %q", verdict.PresetArgoRollouts, verdict.PresetFlagger, preset)
		}
	}
	for i, custom := range v.Custom {
		if err := custom.validate(j.Kinds); err != nil {
			return Judged{}, fmt.Errorf("kinds.custom[%d]: %w", i, err)
		}
		checks, err := custom.compile()
		if err != nil {
			return Judged{}, fmt.Errorf("kinds.custom[%d].%w", i, err)
		}
		described := v1.WorkloadKind{APIVersion: custom.APIVersion, Kind: custom.Kind, Resource: custom.Resource, Template: custom.Template}
		j.Kinds = append(j.Kinds, verdict.Custom(described, checks))
	}
	return j, nil
}

// ParseValues is [Parse] for a file that has either the value kinds, or the chart's values with kinds among them.
func ParseValues(text string) (Judged, error) {
	var chart struct {
		Kinds json.RawMessage `json:"kinds"`
	}
	if err := yaml.Unmarshal([]byte(text), &chart); err != nil {
		return Judged{}, err
	} else if chart.Kinds != nil {
		text = string(chart.Kinds)
	}
	return Parse(text)
}

func (c customKind) validate(earlier verdict.Kinds) error {
	version, err := schema.ParseGroupVersion(c.APIVersion)
	path := strings.Split(strings.TrimPrefix(c.Template, "."), ".")
	twice, _ := earlier.Find(version.Group, c.Kind)
	switch known, _ := verdict.KnownKinds.Find(version.Group, c.Kind); {
	case err != nil || !workload.IsCustomGroup(version.Group) || version.Version == "":
		return fmt.Errorf("apiVersion takes the group and version of a custom resource, such as serving.knative.dev/v1, not %q", c.APIVersion)
	case len(validation.IsDNS1035Label(strings.ToLower(c.Kind))) > 0:
		return fmt.Errorf("kind takes a name such as Service, not %q", c.Kind)
	case len(validation.IsDNS1035Label(c.Resource)) > 0:
		return fmt.Errorf("resource takes the kind's plural name in lower case, such as services, not %q", c.Resource)
	case known == verdict.ArgoRollout:
		return fmt.Errorf("an Argo Rollout is judged by kinds.presets: [%s]", verdict.PresetArgoRollouts)
	case twice != nil || earlier.Serving(version.WithResource(c.Resource).GroupResource()) != nil:
		return fmt.Errorf("%s of %s is listed twice", c.Kind, version.Group)
	case c.Template != "" && (path[0] != "spec" || slices.Contains(path, "") || strings.ContainsAny(c.Template, "[]{}* ")):
		return fmt.Errorf("template takes a path of fields such as spec.template, not %q", c.Template)
	case strings.TrimSpace(c.Current) == "":
		return errors.New("current is missing; it is the expression that says when a rollout has succeeded")
	}
	return nil
}
