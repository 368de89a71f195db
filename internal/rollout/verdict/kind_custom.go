package verdict

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Check is one of a custom kind's expressions.
type Check struct {
	// Name is its field in kinds.custom, and Text the expression.
	Name, Text string
	// State is what it means if it is true.
	State v1.State
	Holds func(*unstructured.Unstructured) (bool, error)
}

// custom is a kind that is judged by expressions on its object.
type custom struct {
	v1.WorkloadKind
	noRevisions
	checks []Check
}

// Custom returns a kind that is judged by the first of some checks that holds.
func Custom(described v1.WorkloadKind, checks []Check) workload.Kind {
	return reportingKind(&custom{WorkloadKind: described, checks: checks})
}

func (k *custom) String() string    { return k.Kind }
func (k *custom) ShortName() string { return strings.ToLower(k.Kind) }
func (k *custom) HasReplicas() bool { return true }

func (k *custom) Resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(k.APIVersion, k.Kind).GroupVersion().WithResource(k.WorkloadKind.Resource)
}

func (k *custom) Read(w *workload.Workload, object *workload.Object) (err error) {
	var whole unstructured.Unstructured
	if err := kjson.Unmarshal(object.JSON(), &whole.Object); err != nil {
		return err
	}
	if w.Spec, err = object.SpecWith(k.templateOf(&whole)); err != nil {
		return err
	}
	// With no count of its own, the object is taken to want something to run.
	w.Spec.Replicas = 1
	if replicas, found, _ := unstructured.NestedInt64(whole.Object, "spec", "replicas"); found {
		w.Spec.Replicas = int32(replicas)
	}
	conditions := conditionsOf(&whole)
	report := k.evaluate(&whole, conditions)
	if observed, found, _ := unstructured.NestedInt64(whole.Object, "status", "observedGeneration"); found {
		w.Status.ObservedGeneration = observed
	} else if slices.ContainsFunc(conditions, func(c condition) bool { return c.generation > 0 }) {
		w.Status.ObservedGeneration = slices.MaxFunc(conditions, func(a, b condition) int { return cmp.Compare(a.generation, b.generation) }).generation
	} else {
		digest := sha256.Sum256(object.Status)
		report.Undated, report.Evidence = true, base64.RawURLEncoding.EncodeToString(digest[:12])
		if len(object.Status) == 0 {
			report.Evidence = ""
		}
	}
	w.Status.Report = report
	return nil
}

// templateOf returns what a rollout is a change of. Without a path that is the spec, except for the replicas, which an autoscaler may write.
func (k *custom) templateOf(object *unstructured.Unstructured) any {
	if k.Template != "" {
		template, found, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(strings.TrimPrefix(k.Template, "."), ".")...)
		if _, isObject := template.(map[string]any); isObject {
			return template
		} else if found {
			return map[string]any{"value": template}
		}
	}
	spec, _ := object.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "replicas")
	return spec
}

type condition struct {
	name, status, reason, message string
	generation                    int64
}

func conditionsOf(object *unstructured.Unstructured) (conditions []condition) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	listed, _ := field.([]any)
	for _, item := range listed {
		fields, _ := item.(map[string]any)
		text := func(name string) string {
			value, _ := fields[name].(string)
			return value
		}
		generation, _ := fields["observedGeneration"].(int64)
		conditions = append(conditions, condition{text("type"), text("status"), text("reason"), text("message"), generation})
	}
	return conditions
}

// evaluate tries the checks in order. If none holds, the rollout is in progress. One that is in progress may also be held.
func (k *custom) evaluate(object *unstructured.Unstructured, conditions []condition) *workload.Report {
	r := &workload.Report{State: v1.StateProgressing}
	_, dated, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	var failed []condition
	inProgress := false
	for _, check := range k.checks {
		if inProgress && check.State.Final() {
			continue
		}
		holds, err := check.Holds(object)
		if err != nil {
			message := fmt.Sprintf("the %s expression for %s cannot be evaluated: %v", check.Name, k.Kind, err)
			r.Problems = []v1.Problem{{Type: v1.ProblemExpression, Reason: "ExpressionError", Message: Shorten(message), Waiting: true}}
			return r
		}
		named := slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool {
			return !strings.Contains(check.Text, "'"+c.name+"'") && !strings.Contains(check.Text, `"`+c.name+`"`)
		})
		// A controller may renew its conditions one by one.
		stale := !dated && slices.ContainsFunc(named, func(c condition) bool { return c.generation > 0 && c.generation < object.GetGeneration() })
		if holds && check.State == v1.StateProgressing {
			inProgress = true
		} else if holds && !stale {
			r.State, r.Message, failed = check.State, "its "+check.Name+" expression is true", named
			break
		}
	}
	r.Reason = map[v1.State]string{v1.StateSucceeded: v1.ReasonComplete, v1.StateFailed: v1.ReasonFailedExpression, v1.StateHeld: v1.ReasonHeldExpression}[r.State]
	if r.State != v1.StateFailed {
		failed = nil
	}
	// The cause is a condition that the failed expression names, or else one that is not true.
	for i, c := range slices.Concat(failed, conditions) {
		if r.State != v1.StateSucceeded && (i < len(failed) || c.status != "True") && c.reason+c.message != "" {
			message := strings.TrimSuffix(fmt.Sprintf("condition %s is %s: %s", c.name, c.status, c.message), ": ")
			r.Problems = []v1.Problem{{Type: v1.ProblemCondition, Reason: Shorten(cmp.Or(c.reason, c.name)), Message: Shorten(message), Waiting: r.State != v1.StateFailed}}
			break
		}
	}
	return r
}

func (k *custom) report(c *podSummary) report {
	r, w := c.rollout, c.Workload
	rep := report{Report: *w.Status.Report, serves: true}
	// Only the pods that it owns itself are known, and only their images and their age tell their template.
	// If no image changed, an old pod's crash must not be blamed on the write. If one did, a pod may have been updated in place.
	c.isNew = func(p *Pod) bool {
		return runsImages(p, w.Spec.Images) && (!r.SameImages || r.Cause == v1.CauseScale || !r.Completed.IsZero() || !p.created.Before(c.started()))
	}
	for _, p := range c.Pods {
		c.add(p, c.isNew(p))
	}
	c.findNewPodProblems()
	erring := len(rep.Problems) > 0 && rep.Problems[0].Type == v1.ProblemExpression
	observed := c.customObserved()
	switch {
	case !observed && erring:
		// A new object has no status yet, so most expressions err for a moment.
		c.reportWaiting(rep.Problems[0], r.Started)
		rep.Report = progressing
	case !observed:
		c.awaitController("its controller has not acted on the change")
		rep.Report = progressing
	case rep.State == v1.StateSucceeded && w.ScaledToZero():
		rep.Report = withoutPods(r)
	case rep.State == v1.StateSucceeded && c.crashing():
		rep.Report = progressing
	}
	if !w.ScaledToZero() {
		r.ZeroOK, r.Untried = false, false
	}
	// Nothing says how long such a kind may take, so time counts only against a pod that is stuck, or if the annotation asks for it.
	rep.deadlineRuns = observed && !erring && (c.blocked() || c.crashing() || w.Deadline != "")
	return rep
}

// customObserved reports whether the status is about the latest write.
// If nothing in it names a generation, it has to have changed since that write.
func (c *podSummary) customObserved() bool {
	r, w := c.rollout, c.Workload
	switch status := w.Status.Report; {
	case !status.Undated:
		return w.Observed()
	case r.StaleSpec == "" && (r.Cause == v1.CauseAdopted || (r.Cause == v1.CauseCreate && w.Generation == 1)):
		r.StaleSpec = w.Spec.Digest
	case r.StaleSpec != w.Spec.Digest:
		r.StaleSpec, r.StaleStatus = w.Spec.Digest, status.Evidence
	}
	// After an outage the first version that is seen may have the new status already.
	if w.Status.Report.Evidence != r.StaleStatus || w.StatusWritten.After(r.written().Add(time.Second)) && w.StatusWritten.After(w.SpecWritten) {
		r.StaleStatus = ""
		return w.Status.Report.Evidence != ""
	}
	return false
}

// runsImages reports whether a pod asks for all of a template's images.
func runsImages(p *Pod, images []string) bool {
	return !slices.ContainsFunc(images, func(image string) bool { return !slices.Contains(p.asked, unique.Make(Shorten(image))) })
}
