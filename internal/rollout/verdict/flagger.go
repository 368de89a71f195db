package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Canaries is the resource of Flagger's Canary.
var Canaries = schema.GroupVersionResource{Group: "flagger.app", Version: "v1beta1", Resource: "canaries"}

// PrimarySuffix ends the name of the workload that Flagger promotes a target's templates to.
const PrimarySuffix = "-primary"

// The phases of a Canary.
const (
	phaseInitialized      = "Initialized"
	phaseWaiting          = "Waiting"
	phaseProgressing      = "Progressing"
	phaseWaitingPromotion = "WaitingPromotion"
	phasePromoting        = "Promoting"
	phaseFinalising       = "Finalising"
	phaseSucceeded        = "Succeeded"
	phaseFailed           = "Failed"
)

// Canary is what the rules need of a Flagger Canary.
type Canary struct {
	Metadata struct {
		Namespace string    `json:"namespace"`
		Name      string    `json:"name"`
		UID       types.UID `json:"uid"`
	} `json:"metadata"`
	Spec struct {
		TargetRef corev1.ObjectReference `json:"targetRef"`
		Suspend   bool                   `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Phase        string `json:"phase"`
		CanaryWeight int    `json:"canaryWeight"`
		Iterations   int    `json:"iterations"`
		FailedChecks int    `json:"failedChecks"`
		// These two are hashes of a template in Flagger's own Go types, which nobody else can compute.
		LastAppliedSpec    string      `json:"lastAppliedSpec"`
		LastPromotedSpec   string      `json:"lastPromotedSpec"`
		LastTransitionTime metav1.Time `json:"lastTransitionTime"`
		Conditions         []struct {
			LastUpdateTime metav1.Time `json:"lastUpdateTime"`
		} `json:"conditions"`
	} `json:"status"`
}

// ReduceCanary keeps what the rules need of a Canary.
func ReduceCanary(object *unstructured.Unstructured) (*Canary, error) {
	var canary Canary
	return &canary, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &canary)
}

// canaryMemory ties Flagger's hashes to templates, by the order in which both were seen.
type canaryMemory struct {
	// Seen is the Canary's status as last seen, and Before what that was when the rollout's write came.
	Seen   canaryState `json:"seen,omitzero"`
	Before canaryState `json:"before,omitzero"`
	// Analysed is true once an analysis of the rollout's template has been seen.
	Analysed bool `json:"analysed,omitempty"`
	// Promoted and Rejected are the last templates with each outcome. Flagger does not analyse them again.
	Promoted hashedTemplate `json:"promoted,omitzero"`
	Rejected hashedTemplate `json:"rejected,omitzero"`
}

type canaryState struct {
	Phase string `json:"phase"`
	Hash  string `json:"hash"`
}

type hashedTemplate struct {
	Template string `json:"template"`
	Hash     string `json:"hash"`
}

// reportFlagger judges a Deployment or a DaemonSet by the Canary that targets it.
func reportFlagger(c *podSummary) report {
	r, memory, status := c.rollout, &c.rollout.Canary, c.Canary.Status
	mine := hashedTemplate{c.Workload.Spec.Template, status.LastAppliedSpec}
	if memory.Seen == (canaryState{}) && r.Cause != v1.CauseAdopted && !c.Canary.enteredPhaseAfter(r.written()) {
		memory.Before = canaryState{status.Phase, status.LastAppliedSpec}
	}
	memory.Seen = canaryState{status.Phase, status.LastAppliedSpec}
	newHash := status.LastAppliedSpec != memory.Before.Hash
	switch status.Phase {
	case phaseProgressing:
		// From this phase Flagger goes on only after it has looked for a new template.
		memory.Analysed = memory.Analysed || newHash || after(status.LastTransitionTime, r.written())
	case phaseWaitingPromotion, phasePromoting, phaseFinalising:
		memory.Analysed = memory.Analysed || newHash
	}

	// The Canary's watch may be ahead of the workload's, so that its end belongs to a later write.
	rep := report{Report: progressing, confirm: true}
	switch c.findCanaryProblems(); {
	case c.promoted(newHash):
		rep.Report = workload.Report{State: v1.StateSucceeded, Reason: v1.ReasonPromoted, Message: "Flagger has promoted it to " + c.Workload.Name + PrimarySuffix}
		if c.Confirmed || !r.Completed.IsZero() {
			memory.Promoted = hashedTemplate{mine.Template, status.LastPromotedSpec}
		}
	case c.rejected(newHash):
		rep.Report = workload.Report{State: v1.StateFailed, Reason: v1.ReasonAborted, Message: "Flagger rolled it back" + r.atStep()}
		if c.findFailedChecks(false); c.Confirmed {
			memory.Rejected = mine
		}
	case c.Canary.Spec.Suspend:
		rep.Report = workload.Report{State: v1.StateHeld, Reason: v1.ReasonSuspended, Message: "Canary " + c.Canary.Metadata.Name + " is suspended"}
	case status.Phase == phaseWaiting:
		rep.Report = workload.Report{State: v1.StateHeld, Reason: v1.ReasonPaused, Message: "Flagger awaits approval from a confirm-rollout webhook to start its analysis"}
	case !memory.Analysed:
		c.awaitController("Flagger has yet to start an analysis of the change")
	case status.Phase == phaseWaitingPromotion:
		rep.Report = workload.Report{State: v1.StateHeld, Reason: v1.ReasonAwaitingPromotion, Message: "it has passed its analysis, and Flagger awaits approval from a confirm-promotion webhook"}
	default:
		if rep.Step = c.Canary.step(); status.FailedChecks > 0 {
			c.findFailedChecks(true)
		}
	}
	// Flagger has a deadline of its own, so ours runs only if the annotation asks for it.
	rep.deadlineRuns = c.Workload.Deadline != "" && c.blocked()
	if rep.serves = !r.Completed.IsZero() && c.Primary != nil; rep.serves {
		c.lookAt(*c.Primary)
		rulesOf(c.Workload).countPods(c)
	}
	return rep
}

// promoted reports whether the primary runs the rollout's template.
func (c *podSummary) promoted(newHash bool) bool {
	memory, status := c.rollout.Canary, c.Canary.Status
	// A push that comes while its predecessor is being promoted sees that promotion end first.
	if c.Primary != nil && !slices.Equal(c.Primary.Workload.Spec.Images, c.Workload.Spec.Images) {
		return false
	}
	// Going back to the promoted template starts no analysis, and leaves the phase as it is.
	returned := memory.Promoted == hashedTemplate{c.Workload.Spec.Template, status.LastPromotedSpec}
	switch status.Phase {
	case phaseSucceeded, phaseInitialized:
		return returned || memory.Analysed || newHash
	case phaseFailed:
		return returned || (newHash && status.LastAppliedSpec == status.LastPromotedSpec)
	}
	return false
}

// rejected reports whether Flagger has given up on the rollout's template.
func (c *podSummary) rejected(newHash bool) bool {
	memory, status := c.rollout.Canary, c.Canary.Status
	switch {
	case status.Phase != phaseFailed:
		return false
	case memory.Analysed:
		return true
	case !newHash:
		return memory.Rejected == hashedTemplate{c.Workload.Spec.Template, status.LastAppliedSpec}
	}
	// After a failure, Flagger stores a new template's hash a moment before it leaves that phase.
	return memory.Before.Phase != phaseFailed || c.Canary.enteredPhaseAfter(c.rollout.written())
}

// findCanaryProblems reports what is wrong with the target's own pods, which are the canary.
func (c *podSummary) findCanaryProblems() {
	rulesOf(c.Workload).countPods(c)
	c.findNewPodProblems()
}

// findFailedChecks reads Events, since a Canary's status only counts the checks that failed.
func (c *podSummary) findFailedChecks(mayPass bool) {
	since := c.rollout.written().Truncate(time.Second)
	explains := func(w *Warning) bool {
		return !w.Time.Before(since) && !strings.HasPrefix(w.Message, "Canary failed!") && !strings.Contains(w.Message, "failed checks threshold reached") &&
			!strings.Contains(w.Message, "waiting for approval")
	}
	isCheck := func(w *Warning) bool {
		return explains(w) && (strings.HasPrefix(w.Message, "Halt") || strings.HasPrefix(w.Message, "Rolling back"))
	}
	if w := cmp.Or(c.latestWarning(c.Canary.Metadata.UID, isCheck), c.latestWarning(c.Canary.Metadata.UID, explains)); w != nil {
		c.report(v1.Problem{Type: v1.ProblemAnalysis, Reason: "AnalysisFailed", Message: w.Message, Waiting: mayPass})
	}
}

func (c *Canary) step() string {
	switch s := c.Status; {
	case s.Phase == phasePromoting || s.Phase == phaseFinalising:
		return "its promotion"
	case s.CanaryWeight > 0:
		return fmt.Sprintf("a canary weight of %d%%", s.CanaryWeight)
	case s.Iterations > 0:
		return fmt.Sprintf("iteration %d of its analysis", s.Iterations)
	}
	return "the start of its analysis"
}

func (c *Canary) enteredPhaseAfter(moment time.Time) bool {
	return len(c.Status.Conditions) > 0 && after(c.Status.Conditions[0].LastUpdateTime, moment)
}

// after reports whether a time in whole seconds, by another machine's clock, is surely later than a moment.
func after(t metav1.Time, moment time.Time) bool { return t.After(moment.Add(time.Second)) }
