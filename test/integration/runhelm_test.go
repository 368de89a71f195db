//go:build integration

package integration

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

type helm struct {
	*harness.Space
	path, rollBackFlag string
}

func withEachHelm(t *testing.T, test func(t *testing.T, h helm)) {
	t.Parallel()
	for version, h := range map[string]helm{"v3": {path: helm3, rollBackFlag: "--atomic"}, "v4": {path: env.Helm, rollBackFlag: "--rollback-on-failure"}} {
		t.Run(version, func(t *testing.T) {
			h.Space = parallel(t)
			require.Contains(t, h.Must(h.Run("", h.path, "version", "--short")), version+".")
			test(t, h)
		})
	}
}

func (h helm) upgrade(manifests string, flags ...string) *harness.Running {
	return h.Wrap("", append([]string{"--", h.path, "upgrade", "--install", "shop", h.Chart(manifests)}, flags...)...)
}

func TestRunHelm(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		good, bad := app{Image: h.Image(1)}.JSON(), app{Image: "localhost/Not:A:Name"}.JSON()
		installed := h.upgrade(good).Ends(v1.StateSucceeded)
		require.Equal(t, installed.Name, h.upgrade(good).Ends(v1.StateSucceeded).Name)
		_, said := h.upgrade(good + "\n---\n" + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}`).Exits(0)
		require.Contains(t, said, "changed configmaps/settings and no pod template, so no pods were replaced")
		h.upgrade(bad, "--dry-run=server").Exits(1)

		failed := h.upgrade(bad).Ends(v1.StateFailed)
		require.Equal(t, failed.Name, h.upgrade(bad).Ends(v1.StateFailed).Name)
		refused(t, h.Rollstamp("undo", failed.Name), "run `helm rollback shop -n "+h.Namespace+"`, or pass --force")
		require.Equal(t, v1.CauseRollback, h.Wrap("", "--", h.path, "rollback", "shop", "1").Ends(v1.StateSucceeded).Spec.Cause)

		// A workload that leaves the chart gates nothing.
		require.Equal(t, "api", h.upgrade(app{Name: "api", Image: h.Image(1)}.JSON()).Ends(v1.StateSucceeded).Spec.Workload.Name)
	})
}

func TestRunHelmWithReleasesInConfigMaps(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		h.Space = h.With("HELM_DRIVER=configmap")
		good := app{Image: h.Image(1)}.JSON()
		installed := h.upgrade(good).Ends(v1.StateSucceeded)
		require.Equal(t, installed.Name, h.upgrade(good).Ends(v1.StateSucceeded).Name)
	})
}

func TestHelmRollsItselfBack(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		h.upgrade(app{Image: h.Image(1)}.JSON()).Exits(0)
		// Helm is told to give up once the rollout has failed. Its own time-out would race with that, and then with its rollback.
		pidFile := filepath.Join(t.TempDir(), "pid")
		running := h.With("PID_FILE="+pidFile).Wrap("", "--", "sh", "-c", `echo $$ >"$PID_FILE"; exec "$@"`, "sh",
			h.path, "upgrade", "shop", h.Chart(app{Image: malformed}.JSON()), h.rollBackFlag)
		h.Eventually("the rollout to fail", func() bool { return h.Rollstamp("status", "deploy/web").Code == 10 })
		h.Must(h.With("PID_FILE="+pidFile).Script(".", `kill "$(cat "$PID_FILE")"`))
		records, _ := running.Exits(20)
		require.Len(t, records, 2)
		require.Equal(t, v1.StateFailed, records[0].Status.State)
		require.Equal(t, v1.CauseRollback, records[1].Spec.Cause)
		require.Equal(t, v1.StateSucceeded, records[1].Status.State)
	})
}

func TestHelmHooks(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		release := func(image int, hook app) string {
			hook.Kind, hook.Name = "Job", "migrate"
			hook.Annotations = map[string]string{"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded,hook-failed"}
			return harness.Manifests(app{Image: h.Image(image)}, hook)
		}
		records, _ := h.upgrade(release(1, app{Image: h.Image(1), Exit: new(0)})).Exits(0)
		require.Equal(t, map[string]v1.State{"migrate": v1.StateSucceeded, "web": v1.StateSucceeded}, states(records))

		records, said := h.upgrade(release(2, app{Image: h.Image(2), Exit: new(3)})).Exits(20)
		require.Equal(t, map[string]v1.State{"migrate": v1.StateFailed}, states(records))
		require.Contains(t, said, "The Helm hook job/migrate failed")
		require.Contains(t, said, "exited with code 3")
		h.Status(v1.StateFailed, records[0].Name)

		waiting := h.upgrade(release(3, app{Image: harness.Broken})).Says("job/migrate: problem: ").Says("failed to pull image")
		require.NotContains(t, waiting.Stderr(), "UPGRADE FAILED")
		waiting.Signal(syscall.SIGTERM)
		waiting.Exits(20)
	})
}
