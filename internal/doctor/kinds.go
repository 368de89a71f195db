package doctor

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// kinds compares what the installation judges with what the cluster serves. It only warns, since every other kind is still judged.
func (e *checker) kinds(ctx context.Context) finding {
	if e.status == nil {
		return unasked
	}
	judged, err := verdict.KindsFrom(e.status.Kinds)
	if err != nil {
		return skipped.f("they cannot be read: %v", err)
	}
	if r := e.status.Recorder; r != nil && len(r.KindErrors) > 0 {
		return warning.f("the recorder %s, so those verdicts wait", strings.Join(r.KindErrors, "; ")).
			fixedBy("if that is Forbidden, run helm upgrade to restore its role; see more with: %s", e.recorderLog())
	}
	var tools []string
	presets := slices.Clone(e.status.Presets)
	for _, tool := range []struct {
		name, preset string
		resource     schema.GroupVersionResource
	}{{"Argo Rollouts", verdict.PresetArgoRollouts, verdict.ArgoRollout.Resource()}, {"Flagger", verdict.PresetFlagger, verdict.Canaries}} {
		if !slices.Contains(presets, tool.preset) && e.serves(ctx, tool.resource) {
			tools, presets = append(tools, tool.name), append(presets, tool.preset)
		}
	}
	if len(tools) > 0 {
		return warning.f("the cluster has %s, whose canaries are not judged", strings.Join(tools, " and ")).
			fixedBy("set the chart's kinds.presets to [%s]", strings.Join(presets, ", "))
	}
	var names []string
	for _, kind := range judged {
		if name := kind.String(); workload.IsCustomGroup(kind.Resource().Group) && !e.serves(ctx, kind.Resource()) {
			names = append(names, name+" (once the cluster serves "+kind.Resource().Resource+" in "+kind.Resource().GroupVersion().String()+")")
		} else {
			names = append(names, name)
		}
	}
	if slices.Contains(presets, verdict.PresetFlagger) {
		names = append(names, "Flagger's canaries")
	}
	return fine.f("it judges %s", strings.Join(names, ", "))
}

// serves asks discovery, which any user may.
func (e *checker) serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	served, err := e.typed.Resources(ctx, resource.GroupVersion())
	return err == nil && slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == resource.Resource })
}
