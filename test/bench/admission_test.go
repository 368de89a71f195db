//go:build integration

package bench

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// serveBaselineWebhook looks at nothing. Under /annotates it returns a patch of a stamp's size, which is the least that any stamping can cost.
func serveBaselineWebhook(args []string) error {
	padding := strings.Repeat(`\"k\":123,`, stamp.MaxSize/9)
	return http.ListenAndServeTLS(args[0], "apiserver.crt", "apiserver.key", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			return
		}
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if r.URL.Path == "/annotates" {
			review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
			review.Response.Patch = fmt.Appendf(nil, `[{"op": "add", "path": "/metadata/annotations/mark", "value": "%s%s"}]`, rand.Text(), padding)
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
}

// baselineSpace is a namespace that has the baseline webhook in place of Rollstamp's, with the same rules.
func (r *rig) baselineSpace(address, path string) *harness.Space {
	s := r.Env.NewSpace(r.TB)
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelStamping+"="+v1.StampingDisabled)
	configurations := r.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configurations.Get(r.Context(), controlplane.Name, metav1.GetOptions{})
	require.NoError(r, err)
	hook := &config.Webhooks[0]
	config.ObjectMeta, hook.Name = metav1.ObjectMeta{Name: path}, path+".example.com"
	hook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}}
	hook.ClientConfig.Service, hook.ClientConfig.URL = nil, new("https://"+address+"/"+path)
	hook.ClientConfig.CABundle, err = os.ReadFile(filepath.Join(r.Dir, "apiserver.crt"))
	require.NoError(r, err)
	_, err = configurations.Create(r.Context(), config, metav1.CreateOptions{})
	require.NoError(r, err)
	return s
}

const (
	webhookCalls = "apiserver_admission_webhook_admission_duration_seconds"
	patches      = 1000
)

// BenchmarkPatch stops the controllers, whose work would swamp the difference. The recorder
// is stopped too: it shares these cores with the API server, as it would not on a cluster.
func BenchmarkPatch(b *testing.B) {
	r := newRig(b).install()
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	require.NoError(b, listener.Close())
	r.spawnBaseline("webhook", listener.Addr().String())
	spaces := []*harness.Space{r.Space, r.baselineSpace(listener.Addr().String(), "nothing"), r.baselineSpace(listener.Addr().String(), "annotates")}
	r.StopControllers()
	r.Recorder.Kill()

	for _, size := range []string{"small", "100 KiB"} {
		var object appsv1.Deployment
		require.NoError(b, json.Unmarshal([]byte(harness.App{Name: strings.ToLower(size[len(size)-3:]), Image: r.Image(0), Deadline: "1h"}.JSON()), &object))
		for n := 0; size != "small" && n < 200; n++ {
			container := &object.Spec.Template.Spec.Containers[0]
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: strings.Repeat("x", 410)})
		}
		for _, s := range spaces {
			_, err := r.Client.AppsV1().Deployments(s.Namespace).Create(b.Context(), &object, metav1.CreateOptions{})
			require.NoError(b, err)
		}
		var took [3]measure.Series
		const warmUp = 100
		for n := range warmUp + patches {
			for turn := range spaces {
				i, patch := (n+turn)%len(spaces), fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`, r.Image(n+1))
				took[i].Time(func() {
					_, err := r.Client.AppsV1().Deployments(spaces[i].Namespace).Patch(b.Context(), object.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
					require.NoError(b, err)
				})
			}
		}
		ours, nothing, annotates := took[0][warmUp:], took[1][warmUp:], took[2][warmUp:]
		measure.Ratio("a patch, "+size+", against a webhook that only adds an annotation", ours, annotates, 50, 1.10)
		measure.Ratio("  against a webhook that does nothing", ours, nothing, 50, 0)
		measure.Ratio("  against a webhook that does nothing", ours, nothing, 99, 0)
	}
	for _, name := range []string{"stamp.rollstamp.dev", "nothing.example.com", "annotates.example.com"} {
		require.GreaterOrEqual(b, r.APIServerMetric(webhookCalls, name), float64(2*patches), name)
	}
	require.Zero(b, r.APIServerMetric("apiserver_admission_webhook_fail_open_count"))
}

func BenchmarkStatusWrites(b *testing.B) {
	r := newRig(b).install()
	calls, writes := r.APIServerMetric(webhookCalls), 0
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		for n := range 5 {
			r.Roll(harness.App{Kind: kind, Image: r.Image(n)})
			writes++
		}
	}
	extra, statuses := r.APIServerMetric(webhookCalls)-calls-float64(writes), r.APIServerMetric("apiserver_request_total", "apps", "status")
	measure.Row("webhook calls for the controllers' status writes", fmt.Sprintf("%.0f for %.0f", extra, statuses), "none", extra == 0)
}
