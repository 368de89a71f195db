//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

// states returns the state of each record, by its workload's name.
func states(records []v1.RolloutRecord) map[string]v1.State {
	all := map[string]v1.State{}
	for _, r := range records {
		all[r.Spec.Workload.Name] = r.Status.State
	}
	return all
}

// endJob makes the program of a running Job exit.
func endJob(s *harness.Space, name, code string) {
	s.Eventually("the Job's pod", func() bool { return s.Kubectl("get", "pods", "-l", "job-name="+name, "-o", "name") != "" })
	s.Kubectl("annotate", "pods", "-l", "job-name="+name, kubelet.Exit+"="+code)
}

// withRunAndWait tests both ways to wait for manifests, since they have the same rules for Jobs and CronJobs.
func withRunAndWait(t *testing.T, test func(s *harness.Space, deploy func(manifests string, flags ...string) *harness.Running)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		s := parallel(t)
		test(s, s.WrapApply)
	})
	t.Run("wait", func(t *testing.T) {
		s := parallel(t)
		test(s, func(manifests string, flags ...string) *harness.Running {
			return s.Wait(s.Must(s.Run(manifests, env.Kubectl, "apply", "-f", "-", "-o", "json")), flags...)
		})
	})
}

func TestAJobIsWaitedForOnlyAloneOrIfAsked(t *testing.T) {
	withRunAndWait(t, func(s *harness.Space, deploy func(string, ...string) *harness.Running) {
		web := app{Image: s.Image(1)}
		job := func(name string) app { return app{Kind: "Job", Name: name, Image: s.Image(1)} }
		records, said := deploy(harness.Manifests(job("beside"), web)).Exits(0)
		require.Equal(s, map[string]v1.State{"beside": v1.StateProgressing, "web": v1.StateSucceeded}, states(records))
		require.Contains(s, said, "it is still running, and --jobs would wait for it")

		for name, waiter := range map[string]*harness.Running{
			"alone":    deploy(job("alone").JSON()),
			"all":      deploy(harness.Manifests(job("all"), web), "--jobs"),
			"expected": deploy(harness.Manifests(job("expected"), job("unexpected"), web), "--expect=job/expected"),
		} {
			waiter.Says("job/" + name)
			endJob(s, name, "1")
			records, _ := waiter.Exits(10)
			require.Equal(s, v1.StateFailed, states(records)[name])
		}
	})
}

func TestAJobThatHasFailedByThenCounts(t *testing.T) {
	withRunAndWait(t, func(s *harness.Space, deploy func(string, ...string) *harness.Running) {
		waiter := deploy(harness.Manifests(app{Kind: "Job", Name: "migrate", Image: s.Image(1), Exit: new(1)}, app{Image: s.Image(1), ConfigMap: "settings"}))
		waiter.Says("deployment/web")
		s.Kubectl("wait", "job/migrate", "--for=condition=Failed", "--timeout=2m")
		s.Kubectl("create", "configmap", "settings")
		records, said := waiter.Exits(10)
		require.Equal(s, map[string]v1.State{"migrate": v1.StateFailed, "web": v1.StateSucceeded}, states(records))
		require.Contains(s, said, "exited with code 1")
	})
}

func TestACronJobDecidesOnlyIfExpected(t *testing.T) {
	withRunAndWait(t, func(s *harness.Space, deploy func(string, ...string) *harness.Running) {
		release := harness.Manifests(app{Kind: "CronJob", Name: "nightly", Image: s.Image(1), Exit: new(1)}, app{Image: s.Image(1)})
		_, said := deploy(release).Exits(0)
		require.Contains(s, said, "it decides the exit code only with --expect cronjob/nightly")
		deploy(release, "--expect=cronjob/nightly").Exits(13)

		s.Kubectl("create", "job", "first", "--from=cronjob/nightly")
		deploy(release, "--expect=cronjob/nightly", "--wait-held").Exits(10)
		deploy(release, "--jobs").Exits(0)
	})
}

func TestAllowNoneWaitsForNoJob(t *testing.T) {
	s := parallel(t)
	job := app{Kind: "Job", Image: s.Image(1)}
	_, said := s.WrapApply(job.JSON(), "--allow-none").Exits(0)
	require.Contains(t, said, "it is still running")
	waiter := s.WrapApply(job.JSON(), "--allow-none", "--jobs").Says("job/web")
	endJob(s, "web", "0")
	waiter.Ends(v1.StateSucceeded)
}

func TestASelectorLeavesJobsOut(t *testing.T) {
	s := parallel(t)
	job := app{Kind: "Job", Name: "worker", Image: s.Image(1), Exit: new(1), Labels: map[string]string{"queue": "mail"}}
	records, said := s.WrapApply(harness.Manifests(job, app{Image: s.Image(1)}), "--jobs").Exits(0)
	require.Equal(t, map[string]v1.State{"web": v1.StateSucceeded}, states(records))
	require.Contains(t, said, "Not judged: job/worker; the chart's kinds.jobSelector leaves it out")
	require.NotContains(t, s.Kubectl("get", "job/worker", "-o", "json"), v1.AnnotationID)
	refused(t, s.Rollstamp("wait", "job/worker"), "kinds.jobSelector leaves it out")
}

func TestATenantSeesItsJobsInEveryView(t *testing.T) {
	s := parallel(t)
	user, kubeconfig := s.ServiceAccount("edit")
	tenant, job := s.With(kubeconfig), app{Kind: "Job", Name: "migrate", Image: s.Image(7)}
	id := s.ID(tenant.Apply(job))
	s.Eventually("its image to run", func() bool { return len(tenant.Status(v1.StateProgressing, id).Status.Running) > 0 })
	require.Regexp(t, "job/migrate .*"+s.Image(7), s.Must(tenant.Rollstamp("at", "now")))
	endJob(s, "migrate", "0")
	r := tenant.Start("", env.CLI, "wait", "job/migrate", "-o", "json").Ends(v1.StateSucceeded)
	require.Equal(t, user, r.Spec.Actor.Username)
	s.Eventually("its image to stop", func() bool { return len(tenant.Status(v1.StateSucceeded, id).Status.Running) == 0 })
	require.NotContains(t, s.Must(tenant.Rollstamp("at", "now")), "job/migrate")
	require.Contains(t, s.Must(tenant.Rollstamp("history", "jobs.batch/migrate")), "job/migrate")
	refused(t, tenant.Rollstamp("undo", id), "what a Job has done cannot be undone")
	require.Equal(t, 1, s.Rollstamp("status", id, "--as=stranger").Code)

	// Reports and Events keep to Deployments, StatefulSets and DaemonSets.
	require.NotContains(t, s.Must(tenant.Rollstamp("report", "-o", "json")), "migrate")
	require.Contains(t, s.Must(tenant.Rollstamp("report", "--all-kinds", "-o", "json")), "migrate")
	s.Roll(app{Image: s.Image(1)})
	events := func() string {
		return s.Kubectl("get", "events", "--field-selector=source=rollstamp", "-o", "jsonpath={..involvedObject.kind}")
	}
	s.Eventually("the later Deployment's Events", func() bool { return events() != "" })
	require.NotContains(t, events(), "Job")
}
