package verdict

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// argoSpec and argoStatus are what the rules need of an Argo Rollout.
type (
	argoSpec struct {
		Replicas                *int32                  `json:"replicas"`
		Selector                *metav1.LabelSelector   `json:"selector"`
		Template                corev1.PodTemplateSpec  `json:"template"`
		WorkloadRef             *corev1.ObjectReference `json:"workloadRef"`
		MinReadySeconds         int32                   `json:"minReadySeconds"`
		ProgressDeadlineSeconds int32                   `json:"progressDeadlineSeconds"`
		Paused                  bool                    `json:"paused"`
		RestartAt               *metav1.Time            `json:"restartAt"`
		Strategy                struct {
			Canary struct {
				Steps []argoStep `json:"steps"`
			} `json:"canary"`
			BlueGreen struct {
				AutoPromotionEnabled *bool `json:"autoPromotionEnabled"`
			} `json:"blueGreen"`
		} `json:"strategy"`
	}
	// argoStep has one member, whose name is the type of the step.
	argoStep   map[string]json.RawMessage
	argoStatus struct {
		ObservedGeneration         string `json:"observedGeneration"`
		WorkloadObservedGeneration string `json:"workloadObservedGeneration"`
		Phase                      string `json:"phase"`
		Message                    string `json:"message"`
		Abort                      bool   `json:"abort"`
		PromoteFull                bool   `json:"promoteFull"`
		CurrentPodHash             string `json:"currentPodHash"`
		StableRS                   string `json:"stableRS"`
		CurrentStepIndex           *int   `json:"currentStepIndex"`
		AvailableReplicas          int32  `json:"availableReplicas"`
		PauseConditions            []struct {
			Reason string `json:"reason"`
		} `json:"pauseConditions"`
		Conditions []struct {
			Type           string `json:"type"`
			LastUpdateTime string `json:"lastUpdateTime"`
		} `json:"conditions"`
		Canary struct {
			Step       argoAnalysis `json:"currentStepAnalysisRunStatus"`
			Background argoAnalysis `json:"currentBackgroundAnalysisRunStatus"`
		} `json:"canary"`
		BlueGreen struct {
			Before argoAnalysis `json:"prePromotionAnalysisRunStatus"`
			After  argoAnalysis `json:"postPromotionAnalysisRunStatus"`
		} `json:"blueGreen"`
	}
	argoAnalysis struct {
		Name    string `json:"name"`
		Status  string `json:"status"`
		Message string `json:"message"`
	}
)

// report reads the status, as if it were about the latest write. arguments name the Rollout on a command line.
func (s *argoStatus) report(spec *argoSpec, arguments string) *workload.Report {
	r := &workload.Report{State: v1.StateProgressing, PodHash: s.CurrentPodHash, Step: s.step(spec), Problems: s.failedAnalyses()}
	r.RefGeneration, _ = strconv.ParseInt(s.WorkloadObservedGeneration, 10, 64)
	switch at := strings.TrimSuffix(" at "+r.Step, " at "); {
	case s.Abort || s.Phase == "Degraded":
		s.readFailure(r)
	case s.Phase == "Healthy" && s.StableRS == s.CurrentPodHash:
		r.State, r.Reason, r.Message = v1.StateSucceeded, v1.ReasonPromoted, "Argo Rollouts has promoted it"
	case spec.Paused:
		r.State, r.Reason, r.Message = v1.StateHeld, v1.ReasonPaused, "the Rollout is paused"+at+"; to go on: kubectl argo rollouts promote "+arguments
	case s.awaitsPerson(spec):
		r.State, r.Reason, r.Message = v1.StateHeld, v1.ReasonAwaitingPromotion, "it awaits promotion"+at+"; to go on: kubectl argo rollouts promote "+arguments
	}
	return r
}

func (s *argoStatus) readFailure(r *workload.Report) {
	reason, detail, _ := strings.Cut(s.Message, ": ")
	switch r.State = v1.StateFailed; {
	case reason == v1.ReasonInvalidSpec:
		r.Reason, r.Message = v1.ReasonInvalidSpec, "Argo Rollouts refuses its spec"
	case reason == v1.ReasonDeadlineExceeded && !s.Abort:
		r.Reason, r.Message = v1.ReasonDeadlineExceeded, "it missed its progress deadline"
	default:
		r.Reason, r.Message = v1.ReasonAborted, "it was aborted"
	}
	if s.Phase == "Degraded" && len(r.Problems) == 0 {
		r.Problems = []v1.Problem{{Type: v1.ProblemCondition, Reason: Shorten(cmp.Or(reason, s.Phase)), Message: cmp.Or(detail, s.Message, s.Phase)}}
	}
	// An invalid spec is checked anew for each generation, so it is never left from an earlier one.
	if r.Evidence = r.Reason; r.Reason == v1.ReasonInvalidSpec {
		r.Evidence += s.ObservedGeneration + "/" + s.WorkloadObservedGeneration
	}
	for _, condition := range s.Conditions {
		if condition.Type == "Progressing" {
			r.Evidence += " " + condition.LastUpdateTime + " " + Shorten(s.Message)
		}
	}
}

// awaitsPerson reports whether the Rollout is in a pause with no end.
func (s *argoStatus) awaitsPerson(spec *argoSpec) bool {
	for _, pause := range s.PauseConditions {
		switch pause.Reason {
		case "CanaryPauseStep":
			if step := s.currentStep(spec); step["pause"] != nil && step.pauseDuration() == "" {
				return !s.PromoteFull
			}
		case "BlueGreenPause":
			analysing := slices.Contains([]string{"Pending", "Running"}, s.BlueGreen.Before.Status)
			if !ptr.Deref(spec.Strategy.BlueGreen.AutoPromotionEnabled, true) && !analysing {
				return !s.PromoteFull
			}
		default:
			return !s.PromoteFull // an analysis or an experiment was inconclusive
		}
	}
	return false
}

func (s *argoStatus) currentStep(spec *argoSpec) argoStep {
	if i, steps := ptr.Deref(s.CurrentStepIndex, -1), spec.Strategy.Canary.Steps; i >= 0 && i < len(steps) {
		return steps[i]
	}
	return nil
}

// step counts from 1, as people do.
func (s *argoStatus) step(spec *argoSpec) string {
	switch step := s.currentStep(spec); {
	case s.StableRS == s.CurrentPodHash || s.StableRS == "":
	case len(step) > 0:
		return Shorten(fmt.Sprintf("step %d of %d (%s)", *s.CurrentStepIndex+1, len(spec.Strategy.Canary.Steps), step))
	case s.BlueGreen.After.Name != "":
		return "the post-promotion analysis"
	case s.BlueGreen.Before.Name != "" && s.BlueGreen.Before.Status != "Successful":
		return "the pre-promotion analysis"
	}
	return ""
}

func (step argoStep) String() string {
	name := slices.Min(slices.Collect(maps.Keys(step)))
	if name == "setWeight" {
		return name + " " + string(step[name])
	}
	return strings.TrimSpace(name + " " + step.pauseDuration())
}

func (step argoStep) pauseDuration() string {
	var pause struct {
		Duration *intstr.IntOrString `json:"duration"`
	}
	if json.Unmarshal(step["pause"], &pause) != nil || pause.Duration == nil {
		return ""
	}
	return pause.Duration.String()
}

func (s *argoStatus) failedAnalyses() (problems []v1.Problem) {
	for _, run := range []argoAnalysis{s.Canary.Step, s.Canary.Background, s.BlueGreen.Before, s.BlueGreen.After} {
		if outcome := map[string]string{"Failed": "failed", "Error": "met an error", "Inconclusive": "was inconclusive"}[run.Status]; outcome != "" {
			message := strings.TrimSuffix(fmt.Sprintf("AnalysisRun %s %s: %s", run.Name, outcome, run.Message), ": ")
			problems = append(problems, v1.Problem{Type: v1.ProblemAnalysis, Reason: "Analysis" + run.Status, Message: message, Waiting: run.Status == "Inconclusive"})
		}
	}
	return problems
}
