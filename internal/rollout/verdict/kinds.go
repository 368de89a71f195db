package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// The values of the chart's kinds.presets.
const (
	PresetArgoRollouts = "argo-rollouts"
	PresetFlagger      = "flagger"
)

// Kinds is a list of kinds, such as those that an installation judges.
type Kinds []workload.Kind

var (
	// AppsKinds are the kinds that the guards cover, and reports and sinks unless told otherwise.
	AppsKinds = Kinds{Deployment, StatefulSet, DaemonSet}
	// BuiltinKinds are Kubernetes' own, which every installation judges. The chart's rules have to agree, which a test checks.
	BuiltinKinds = Kinds{Deployment, StatefulSet, DaemonSet, Job, CronJob}
	// KnownKinds are all that have rules here, as opposed to the expressions of a custom kind.
	KnownKinds = Kinds{Deployment, StatefulSet, DaemonSet, Job, CronJob, ArgoRollout}
)

// Find returns the kind with an API group and a name as a manifest spells it. An empty group means apps.
func (all Kinds) Find(group, name string) (workload.Kind, error) {
	for _, kind := range all {
		if kind.String() == name && (group == kind.Resource().Group || group == workload.GroupOf(kind)) {
			return kind, nil
		}
	}
	return nil, fmt.Errorf("%q is not a kind that Rollstamp judges here", schema.GroupKind{Group: group, Kind: name})
}

// Of returns the kind of a record's workload.
func (all Kinds) Of(w v1.WorkloadReference) (workload.Kind, error) { return all.Find(w.Group, w.Kind) }

// Serving returns the kind that has a resource, or nil.
func (all Kinds) Serving(resource schema.GroupResource) workload.Kind {
	for _, kind := range all {
		if kind.Resource().GroupResource() == resource {
			return kind
		}
	}
	return nil
}

// Parse takes a kind in any of the spellings of kubectl, such as deploy or deployments.apps. It returns nil for any other text.
func (all Kinds) Parse(text string) workload.Kind {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	for _, kind := range all {
		names, at := []string{kind.ShortName(), strings.ToLower(kind.String()), kind.Resource().Resource}, kind.Resource()
		if slices.Contains(names, name) && slices.Contains([]string{"", at.Group, at.Version + "." + at.Group}, group) {
			return kind
		}
	}
	return nil
}

// HasGroupOf reports whether some kind is in the group of an API version.
func (all Kinds) HasGroupOf(apiVersion string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	return slices.ContainsFunc(all, func(kind workload.Kind) bool { return kind.Resource().Group == group })
}

// WouldJudge says what would make an installation judge a kind that it does not. It is empty for a kind that no value can add.
func WouldJudge(kind workload.Kind) string {
	at := kind.Resource()
	switch {
	case at.Group == ArgoRollout.Resource().Group && kind.String() == ArgoRollout.String():
		return "set the chart's kinds.presets to [" + PresetArgoRollouts + "]"
	case at.GroupResource() == Canaries.GroupResource():
		return "set the chart's kinds.presets to [" + PresetFlagger + "]"
	case at.Group == Job.Resource().Group:
		return "upgrade Rollstamp's chart"
	case !workload.IsCustomGroup(at.Group):
		return ""
	}
	guessed, _ := meta.UnsafeGuessKindToResource(at.GroupVersion().WithKind(kind.String()))
	return fmt.Sprintf("add {apiVersion: %s, kind: %s, resource: %s, current: EXPRESSION} to the chart's kinds.custom", at.GroupVersion(), kind, cmp.Or(at.Resource, guessed.Resource))
}

// String lists the kinds for a sentence, as in "Deployment, StatefulSet or DaemonSet".
func (all Kinds) String() string {
	var names []string
	for _, kind := range all {
		names = append(names, kind.String())
	}
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// Describe returns the kinds as an installation's status lists them.
func (all Kinds) Describe() (described []v1.WorkloadKind) {
	for _, kind := range all {
		next := v1.WorkloadKind{APIVersion: kind.Resource().GroupVersion().String(), Kind: kind.String(), Resource: kind.Resource().Resource}
		switch kind := kind.(type) {
		case *job:
			if kind.selector != nil {
				next.Selector = kind.selector.String()
			}
		case *custom:
			next = kind.WorkloadKind
		}
		described = append(described, next)
	}
	return described
}

// KindsFrom is the reverse of [Kinds.Describe], for a client: it can read the objects of a custom kind, and not judge them.
func KindsFrom(described []v1.WorkloadKind) (all Kinds, err error) {
	if len(described) == 0 {
		return AppsKinds, nil
	}
	for _, d := range described {
		kind, unknown := KnownKinds.Find(schema.FromAPIVersionAndKind(d.APIVersion, d.Kind).Group, d.Kind)
		if kind == Job {
			kind, err = JobsMatching(d.Selector)
		} else if unknown != nil {
			kind = Custom(d, nil)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, kind)
	}
	return all, nil
}
