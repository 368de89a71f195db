package eventloop

import "testing"

const (
	argoPromoted    = "Succeeded: Argo Rollouts has promoted it"
	flaggerPromoted = "Succeeded: Flagger has promoted it to web-primary"
	failedMetric    = `; AnalysisRun web-\S+ failed: Metric "success-rate"`
	failedWebhook   = "Failed: Flagger rolled it back at .*; Halt web.shop advancement external check errors failed"
)

// canaryOutcomes has a pattern for the [outcome] of each push in a recording.
var canaryOutcomes = map[string][]string{
	// A person promotes v2 and aborts v3. v5 overtakes v4, and is promoted in full before it reaches the pause.
	// For a moment, the status shows v3's abort with v4's generation, and v4's pause with v5's.
	"argo-pause": {
		"Rollout app:v1: " + argoPromoted,
		"Rollout app:v2: AwaitingPromotion, " + argoPromoted,
		`Rollout app:v3: AwaitingPromotion, Failed: it was aborted at step 2 of 3 \(pause\)`,
		"Rollout app:v4: AwaitingPromotion, Superseded: .* replaced it with localhost/app:v5",
		"Rollout app:v5: " + argoPromoted,
	},
	// One write resumes a paused Rollout and breaks its image. For a moment, the status is Healthy with that write's generation.
	"argo-unpause": {
		"Rollout app:v1: " + argoPromoted,
		"Rollout broken:1: Failed: it missed its progress deadline",
	},
	// The analysis passes only for v4. The last push returns to it while it is still the stable version.
	"argo-analysis": {
		"Rollout app:v1: " + argoPromoted,
		`Rollout app:v2: Failed: it was aborted at step 2 of 2 \(analysis\)` + failedMetric,
		`Rollout app:v3: Failed: it was aborted at step 2 of 2 \(analysis\)` + failedMetric,
		"Rollout app:v4: " + argoPromoted,
		`Rollout app:v5: Failed: it was aborted at step 2 of 2 \(analysis\)` + failedMetric,
		"Rollout app:v4: " + argoPromoted,
	},
	"argo-bluegreen": {
		"Rollout app:v1: " + argoPromoted,
		"Rollout app:v2: AwaitingPromotion, " + argoPromoted,
		"Rollout app:v3: Failed: it was aborted at the pre-promotion analysis" + failedMetric,
	},
	// v3 comes with a weight of 500.
	"argo-deadline": {
		"Rollout app:v1: " + argoPromoted,
		"Rollout broken:1: Failed: it missed its progress deadline at step 1 of 1 .*failed to pull",
		"Rollout app:v2: " + argoPromoted,
		"Rollout app:v3: Failed: Argo Rollouts refuses its spec; .*setWeight",
	},
	// The pushes go to a Deployment that stays at zero replicas. A person promotes v2 and aborts v3.
	"argo-workloadref": {
		"Deployment app:v1: ",
		"Rollout : " + argoPromoted,
		"Deployment app:v2: AwaitingPromotion, " + argoPromoted,
		"Deployment app:v3: AwaitingPromotion, Failed: it was aborted at step 2 of 2",
	},
	// The Canary comes after v1. A webhook fails v3, and the next push returns to the promoted v2.
	"flagger-analysis": {
		"Deployment app:v1: Succeeded: 1 pod",
		"Deployment app:v2: " + flaggerPromoted,
		"Deployment app:v3: " + failedWebhook,
		"Deployment app:v2: " + flaggerPromoted,
		"Deployment broken:1: Failed: Flagger rolled it back .*failed to pull",
		"Deployment app:v4: " + flaggerPromoted,
	},
	"flagger-overtaken": {
		"Deployment app:v1: Succeeded: 1 pod",
		"Deployment app:v2: Superseded: .* replaced it with localhost/app:v3",
		"Deployment app:v3: " + flaggerPromoted,
	},
	// Webhooks hold v2 before its analysis, and again before its promotion.
	"flagger-gates": {
		"Deployment app:v1: Succeeded: 1 pod",
		"Deployment app:v2: Paused, AwaitingPromotion, " + flaggerPromoted,
	},
	// Flagger's edits of the node selector are no rollouts.
	"flagger-daemonset": {
		"DaemonSet app:v1: Succeeded: 1 pod",
		"DaemonSet app:v2: " + flaggerPromoted,
		"DaemonSet app:v3: " + failedWebhook,
	},
}

func TestWhatRealCanaryControllersWrote(t *testing.T) {
	for name, want := range canaryOutcomes {
		writes := readRecording(t, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireOutcomes(t, want, replay(t, writes, func(*simulation, int) {}))
		})
		t.Run(name+" with restarts", func(t *testing.T) {
			t.Parallel()
			requireOutcomes(t, want, replay(t, writes, func(s *simulation, n int) {
				if n%restartEvery == restartEvery-1 {
					s.restartRecorder()
				}
			}))
		})
	}
}

const restartEvery = 7
