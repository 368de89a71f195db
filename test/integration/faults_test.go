//go:build integration

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func probed(s *harness.Space, path string) string {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, "http://"+installation.Recorder.Metrics+path, nil)
	require.NoError(s, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func TestAFullDisk(t *testing.T) {
	s := env.NewSpace(t)
	quiet := s.Roll(app{Name: "quiet", Image: s.Image(1)})
	reply := s.Apply(app{Image: s.Image(1), ConfigMap: "gate"})
	waiter := s.Wait(reply).Says("problem: ")

	require.NoError(t, installation.Recorder.FillDisk(true))
	defer func() { require.NoError(t, installation.Recorder.FillDisk(false)) }()
	s.Kubectl("create", "configmap", "gate")
	s.Kubectl("rollout", "status", "deploy/web")
	s.Eventually("the metric", func() bool { return s.Metric(installation.Recorder.Metrics, "rollstamp_store_write_failing") == 1 })
	require.Regexp(t, "^503 writing the history", probed(s, "/readyz"))
	require.Regexp(t, "^200", probed(s, "/livez"))
	diagnosed(s, s.Rollstamp("doctor"), 1, "FAIL +recorder +it has stopped recording")

	s.StillTells(quiet)
	history := s.Rollstamp("history", "deploy/web")
	require.Contains(t, s.Must(history), s.ID(reply))
	require.Contains(t, history.Stderr, "has stopped recording")
	// The record still shows a problem that has healed, and nobody may act on that.
	stale := s.Rollstamp("wait", s.ID(reply), "--fail-fast=1ms", "--timeout=2s")
	require.Equal(t, 1, stale.Code, stale.Stderr)
	require.Contains(t, stale.Stderr, "has stopped recording")
	meanwhile := s.Wait(s.Apply(app{Name: "other", Image: s.Image(1)}))

	require.NoError(t, installation.Recorder.FillDisk(false))
	waiter.Ends(v1.StateSucceeded)
	require.NotNil(t, meanwhile.Ends(v1.StateSucceeded).Spec.Actor)
	require.NoError(t, installation.Await(t.Context()))
}

func TestARecorderRefusesAFileThatIsInUseOrDamaged(t *testing.T) {
	s := env.NewSpace(t)
	before := s.Roll(app{Image: s.Image(1)})
	said, err := installation.Recorder.Refusal(t.Context())
	require.NoError(t, err)
	require.Contains(t, said, "only one recorder can run")

	during(s, installation.Recorder.Process, func() {
		whole := []byte(read(t, installation.DB))
		defer func() { require.NoError(t, os.WriteFile(installation.DB, whole, 0o600)) }()
		for _, damaged := range [][]byte{nil, whole[:10000], bytes.ReplaceAll(whole, []byte(s.Namespace), bytes.ToUpper([]byte(s.Namespace)))} {
			require.NoError(t, os.WriteFile(installation.DB, damaged, 0o600))
			said, err := installation.Recorder.Refusal(t.Context())
			require.NoError(t, err)
			require.Contains(t, said, "Put a backup or a snapshot in its place, or move it aside")
			require.NotContains(t, said, "goroutine")
			require.Equal(t, string(damaged), read(t, installation.DB))
		}
	})
	s.StillTells(before)
}

// keepHistory returns a copy of the history, which it puts back with its Lease when the test ends, as if there had only been an outage.
func keepHistory(t *testing.T, s *harness.Space) (file []byte) {
	leases := cluster.Client.CoordinationV1().Leases(controlplane.Name)
	var patch string
	during(s, installation.Recorder.Process, func() {
		lease, err := leases.Get(t.Context(), controlplane.Name+"-history", metav1.GetOptions{})
		require.NoError(t, err)
		file = []byte(read(t, installation.DB))
		patch = fmt.Sprintf(`{"metadata": {"annotations": {"rollstamp.dev/position": "1"}}, "spec": {"holderIdentity": %q}}`, *lease.Spec.HolderIdentity)
	})
	t.Cleanup(func() {
		installation.Recorder.Kill()
		_, err := leases.Patch(context.Background(), controlplane.Name+"-history", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.NoError(t, errors.Join(err, os.WriteFile(installation.DB, file, 0o600), installation.Recorder.Start(), installation.Await(context.Background())))
	})
	return file
}

func TestALostVolumeAndAnOlderCopy(t *testing.T) {
	for _, restored := range []bool{false, true} {
		t.Run(fmt.Sprint("restored=", restored), func(t *testing.T) {
			s := env.NewSpace(t)
			early := s.Roll(app{Name: "quiet", Image: s.Image(1)})
			open := s.Apply(app{Name: "open", Image: s.Image(1), ConfigMap: "gate"})
			s.Status(v1.StateProgressing, "deploy/open")
			older := keepHistory(t, s)

			s.Kubectl("create", "configmap", "gate")
			lost := []v1.RolloutRecord{s.Wait(open).Ends(v1.StateSucceeded), s.Roll(app{Name: "gone", Image: s.Image(1)}), s.Roll(app{Image: s.Image(1)})}
			s.Kubectl("delete", "deploy/gone")
			healing := app{Image: s.Image(2), ConfigMap: "later"}
			lost = append(lost, s.FailOn("problem: ", healing, s.Apply(healing)))
			waiter := s.Wait(s.Apply(app{Name: "awaited", Image: harness.Broken})).Says("problem: ")
			s.Eventually("the Lease to catch up", func() bool {
				position, err := installation.LeasePosition(t.Context())
				told, _ := strconv.Atoi(lost[len(lost)-1].ResourceVersion)
				return err == nil && position >= told
			})

			during(s, installation.Recorder.Process, func() {
				s.Kubectl("create", "configmap", "later")
				require.NoError(t, os.Remove(installation.DB))
				if restored {
					require.NoError(t, os.WriteFile(installation.DB, older, 0o600))
				}
			})
			waiter.Ends(v1.StateUnknown)
			for _, r := range lost {
				require.Equal(t, v1.ReasonHistoryLost, s.Status(v1.StateUnknown, r.Name).Status.Reason)
			}
			s.Wait(open).Ends(v1.StateUnknown)
			s.Wrap(app{Name: "open", Image: s.Image(1), ConfigMap: "gate"}.JSON(), "--", env.Kubectl, "apply", "-f", "-").Exits(0)
			require.Equal(t, "admin", s.Status(v1.StateUnknown, lost[3].Name).Spec.Actor.Username)
			adopted := wait(s, "deploy/web").Ends(v1.StateSucceeded)
			require.Equal(t, v1.CauseAdopted, adopted.Spec.Cause)
			require.NotEmpty(t, harness.Events(adopted, v1.EventGap))
			require.Contains(t, s.Kubectl("get", "rollstampstatus", v1.StatusName, "-o", "jsonpath={.recorder.gaps[*].reason}"), v1.ReasonHistoryLost)
			diagnosed(s, s.Rollstamp("doctor"), 0, "warn +recorder .* found its history lost")
			if restored {
				s.StillTells(early, "deploy/quiet")
			}
			require.NotNil(t, s.Roll(app{Image: s.Image(3)}).Spec.Actor)
		})
	}
}

func TestAnOutageLongerThanTheDeadline(t *testing.T) {
	s := env.NewSpace(t)
	replies := map[string]string{}
	for name, gate := range map[string]string{"finishes": "gate", "crashes-later": "gate", "stuck": "never"} {
		replies[name] = s.Apply(app{Name: name, Image: s.Image(1), ConfigMap: gate, ReadyAfter: 2})
		s.Wait(replies[name]).Says("problem: ")
	}
	during(s, installation.Recorder.Process, func() {
		s.Kubectl("create", "configmap", "gate")
		s.Kubectl("wait", "deploy/finishes", "deploy/crashes-later", "--for=condition=Available")
		s.Kubectl("annotate", "pods", "-l", "app=crashes-later", kubelet.Dead+"=true")
		s.Kubectl("wait", "deploy/crashes-later", "--for=condition=Available=false")
		s.Kubectl("annotate", "deploy", "--all", v1.AnnotationProgressDeadline+"=1s")
	})
	s.Wait(replies["finishes"]).Ends(v1.StateSucceeded)
	s.Wait(replies["crashes-later"]).Ends(v1.StateUnknown)
	s.Wait(replies["stuck"]).Ends(v1.StateFailed)
}

func TestACrashInAnOutageDoesNotSettle(t *testing.T) {
	s := env.NewSpace(t)
	r := s.Roll(app{Image: s.Image(1)})
	var window time.Duration
	during(s, installation.Recorder.Process, func() {
		// A crash is dated in whole seconds, and must fall after the completion.
		s.Eventually("a second to pass", func() bool { return time.Since(r.Status.FinishedAt.Time) > time.Second })
		s.Kubectl("annotate", "pods", "--all", kubelet.Dead+"=true")
		s.Kubectl("wait", "deploy/web", "--for=condition=Available=false")
		window = time.Since(r.Status.FinishedAt.Time)
	})
	// Whether the pod still shows that crash, or by now a later one, decides between the two.
	require.Contains(t, []int{10, 15}, s.Rollstamp("wait", r.Name, "--settle", window.String()).Code)
}

func TestAWriteToAWorkloadThatWasThenDeletedUnseenIsUnknown(t *testing.T) {
	s := env.NewSpace(t)
	s.Roll(app{Image: s.Image(1)})
	var replies []string
	var running *harness.Running
	during(s, installation.Recorder.Process, func() {
		replies = []string{s.Apply(app{Image: s.Image(2)}), s.Apply(app{Name: "brief", Image: s.Image(1)})}
		running = s.Wrap("", "--", env.Kubectl, "set", "image", "deploy/web", "app="+harness.Broken).Says("image updated")
		s.Kubectl("delete", "deploy", "--all")
	})
	running.Exits(15)
	for _, reply := range replies {
		s.Wait(reply).Ends(v1.StateUnknown)
		s.Status(v1.StateUnknown, s.ID(reply))
	}
}

func TestReadersThatStallHoldUpNobody(t *testing.T) {
	s := env.NewSpace(t)
	client, err := rest.HTTPClientFor(cluster.Config)
	require.NoError(t, err)
	for range 3 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cluster.Config.Host+"/apis/rollstamp.dev/v1/namespaces/"+s.Namespace+"/rolloutrecords?watch=true", nil)
		require.NoError(t, err)
		response, err := client.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
	}
	reader, err := clientAs(t, "").Watch(t.Context(), s.Namespace, metav1.ListOptions{})
	require.NoError(t, err)
	defer reader.Stop()

	// Each version of this record is over 100 KiB, so together they fill every buffer on the way.
	s.Must(s.Run(crowded(200, 500), env.Kubectl, "create", "-f", "-"))
	for generation := int64(2); generation < 120; generation++ {
		_, err := cluster.Client.AppsV1().Deployments(s.Namespace).Patch(t.Context(), "web", types.MergePatchType,
			fmt.Appendf(nil, `{"spec": {"minReadySeconds": %d}}`, generation), metav1.PatchOptions{})
		require.NoError(t, err)
		for seen := int64(0); seen < generation; {
			record, open := (<-reader.ResultChan()).Object.(*v1.RolloutRecord)
			require.True(t, open, "the reader was cut off")
			seen = record.Status.ObservedGeneration
		}
	}
	require.Greater(t, s.Status(v1.StateSucceeded, "deploy/web").Status.ObservedGeneration, int64(118))
	s.Roll(app{Name: "other", Image: s.Image(1)})
}
