//go:build integration

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	podsEach  = 10
	nameLabel = "app.kubernetes.io/name"
)

var workloads = flag.Int("workloads", 5000, "the size of the large cluster, which has ten pods for each")

// service is a Deployment with a sidecar, probes, volumes and 20 variables.
func service(name, image string) string {
	var env []string
	for n := range 20 {
		env = append(env, fmt.Sprintf(`{name: SETTING_%d, value: "https://service-%d.example.com:8443/v1"}`, n, n))
	}
	const shared = `resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {memory: 256Mi}}, securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true},
		readinessProbe: {httpGet: {path: /ready, port: 8080}}, livenessProbe: {httpGet: {path: /live, port: 8080}}, volumeMounts: [{name: config, mountPath: /etc/app}]`
	return strings.ReplaceAll(fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, labels: &labels {app.kubernetes.io/name: %[1]s, app.kubernetes.io/part-of: shop, team: checkout}},
	spec: {replicas: 1, selector: {matchLabels: *labels}, template: {metadata: {labels: *labels, annotations: {prometheus.io/scrape: "true"}}, spec: {
		volumes: [{name: config, configMap: {name: settings, optional: true}}],
		containers: [{name: app, image: "%[2]s", env: [%[3]s], %[4]s}, {name: proxy, image: "localhost/proxy:1", %[4]s}]}}}}`,
		name, image, strings.Join(env, ", "), shared), "\t", " ")
}

// populate rolls one service out three times, stops the controllers and the recorders, and writes copies of
// all that this made straight into etcd. Through the API server, that would take most of an hour.
func (r *rig) populate(workloads int) (podBytes int) {
	for n := range 3 {
		r.Must(r.Wait(r.Must(r.Run(service("model", r.Image(n)), r.Env.Kubectl, "apply", "-f", "-", "-o", "json")), "--for=drained").Result())
	}
	r.StopControllers()
	for _, recorder := range r.Recorders {
		recorder.Kill()
	}
	apps, all := r.Client.AppsV1(), metav1.ListOptions{LabelSelector: nameLabel + "=model"}
	model, err := apps.Deployments(r.Namespace).Get(r.Context(), "model", metav1.GetOptions{})
	require.NoError(r, err)
	sets, err := apps.ReplicaSets(r.Namespace).List(r.Context(), all)
	require.NoError(r, err)
	pods, err := r.Client.CoreV1().Pods(r.Namespace).List(r.Context(), all)
	require.NoError(r, err)
	model.Spec.Replicas = new(int32(podsEach))
	model.Status.Replicas, model.Status.UpdatedReplicas, model.Status.AvailableReplicas = podsEach, podsEach, podsEach

	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{r.Etcd}, Context: r.Context(), Logger: zap.NewNop()})
	require.NoError(r, err)
	defer etcd.Close()
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), schema.GroupVersions{appsv1.SchemeGroupVersion, corev1.SchemeGroupVersion})
	for n := range workloads {
		var puts []clientv3.Op
		// With one selector for all, each live read would get every pod of the cluster.
		name := fmt.Sprint("service-", n)
		model.Spec.Selector.MatchLabels[nameLabel] = name
		put := func(resource string, object interface {
			runtime.Object
			metav1.Object
		}, suffix string, owner metav1.Object) {
			object.SetName(name + suffix)
			object.GetLabels()[nameLabel] = name
			object.SetUID(uuid.NewUUID())
			object.SetResourceVersion("")
			if owner != nil {
				object.GetOwnerReferences()[0].UID = owner.GetUID()
			}
			value, err := runtime.Encode(encoder, object)
			require.NoError(r, err)
			puts = append(puts, clientv3.OpPut("/registry/"+resource+"/"+r.Namespace+"/"+object.GetName(), string(value)))
		}
		put("deployments", model, "", nil)
		for i := range sets.Items {
			set := &sets.Items[i]
			put("replicasets", set, fmt.Sprint("-", i), model)
			for p := 0; *set.Spec.Replicas > 0 && p < podsEach; p++ {
				put("pods", &pods.Items[0], fmt.Sprint("-", i, "-", p), set)
			}
		}
		_, err := etcd.Txn(r.Context()).Then(puts...).Commit()
		require.NoError(r, err)
	}
	text, err := json.Marshal(pods.Items[0])
	require.NoError(r, err)
	return len(text)
}
