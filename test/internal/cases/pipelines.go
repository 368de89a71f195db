package cases

import (
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var pipelineCases = map[string]func(*harness.Space){
	"two runs of helm upgrade overlap": func(s *harness.Space) {
		overlap(s, func(job *harness.Space, manifests string) *harness.Running {
			return job.Wrap("", "--", s.Env.Helm, "upgrade", "--install", "shop", s.Chart(manifests))
		})
	},
	"two runs of kubectl apply overlap": func(s *harness.Space) {
		overlap(s, func(job *harness.Space, manifests string) *harness.Running {
			return job.Wrap(manifests, "--", s.Env.Kubectl, "apply", "-f", "-")
		})
	},
}

// overlap has two jobs deploy three workloads under one service account, the second before the first has rolled out.
func overlap(s *harness.Space, deploy func(job *harness.Space, manifests string) *harness.Running) {
	account, kubeconfig := s.ServiceAccount("edit")
	job := func(number string) *harness.Space {
		return s.With(kubeconfig, "GITLAB_CI=true", "CI_JOB_URL=https://ci.example.com/jobs/"+number, "CI_COMMIT_SHA=commit-"+number)
	}
	manifests := func(image int, gate string) string {
		return harness.Manifests(
			app{Name: "web", Image: s.Image(image), ConfigMap: gate},
			app{Name: "worker", Image: s.Image(image), ConfigMap: gate},
			app{Name: "agent", Kind: "DaemonSet", Image: s.Image(image), ConfigMap: gate},
		)
	}
	deploy(job("1"), manifests(1, "")).Exits(0)

	first := deploy(job("2"), manifests(2, "gate"))
	for _, workload := range []string{"deployment/web", "deployment/worker", "daemonset/agent"} {
		first.Says(workload + ": problem: ")
	}
	// Helm refuses a second upgrade until it has stored the first.
	s.Eventually("Helm to finish", func() bool { return s.Kubectl("get", "secrets", "-l", "status=pending-upgrade", "-o", "name") == "" })
	second := deploy(job("3"), manifests(3, "gate"))
	overtaken, _ := first.Exits(11)
	s.Kubectl("create", "configmap", "gate")
	succeeded, _ := second.Exits(0)

	check := func(records []v1.RolloutRecord, state v1.State, image int, number string) {
		require.Len(s, records, 3)
		for _, r := range records {
			require.Equal(s, state, r.Status.State)
			require.Equal(s, []string{s.Image(image)}, r.Spec.Images)
			require.Equal(s, account, r.Spec.Actor.Username)
			require.Equal(s, "https://ci.example.com/jobs/"+number, r.Status.Claims[v1.ClaimJobURL])
		}
		require.Len(s, s.Records(s.Must(s.Rollstamp("history", "--claim", "commit=commit-"+number, "-o", "json"))), 3)
	}
	check(overtaken, v1.StateSuperseded, 2, "2")
	check(succeeded, v1.StateSucceeded, 3, "3")
}
