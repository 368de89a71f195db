package eventloop

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/store"
)

func TestMain(m *testing.M) {
	// One of these pauses until the real time of the last error, which simulated time never reaches.
	utilruntime.ErrorHandlers = nil
	klog.SetLogger(logr.Discard())
	m.Run()
}

// simulation is a recorder on such a server, with one Deployment of one replica. A test plays its controller and kubelet.
type simulation struct {
	*testing.T
	*apiServer
	history        *store.File
	recorder       *Recorder
	cancelRecorder func()
	began          time.Time
	judged         kinds.Judged
	// transport, if set, stands between the recorder and the server.
	transport http.RoundTripper

	generation, revision int
	edited               time.Time
	// spec has the Deployment's members beside its template, each followed by a comma.
	spec string
	pods map[int]*simulatedPod
}

type simulatedPod struct {
	created time.Time
	ready   bool
}

const deadline = time.Minute

// simulate begins a test with revision 1 rolled out, at the moment that revision 2 is pushed.
func simulate(t *testing.T, spec string, test func(*simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{T: t, apiServer: newAPIServer(), history: openHistory(t, filepath.Join(t.TempDir(), "history.db")), spec: spec, pods: map[int]*simulatedPod{}}
		s.write(watch.Added, "namespaces", "shop", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "uid": "shop", "resourceVersion": "VERSION"}}`)
		s.startRecorder()
		defer func() {
			s.stopRecorder()
			require.NoError(t, errors.Join(s.history.Check(), s.history.Close()))
		}()
		s.push()
		s.setPod(1, true, "")
		time.Sleep(deadline)
		require.Equal(t, v1.StateSucceeded, s.latest().Status.State)
		s.began = time.Now()
		s.push()
		test(s)
	})
}

func (s *simulation) config() Config {
	return Config{
		Cluster: &rest.Config{Transport: cmp.Or[http.RoundTripper](s.transport, s.apiServer)}, Store: &s.history.History, Lease: types.NamespacedName{Namespace: "rollstamp", Name: "history"},
		Keys: func() []ed25519.PublicKey { return []ed25519.PublicKey{testKey.Public().(ed25519.PublicKey)} }, Trust: gitops.UsualTrust, Attempts: &attribution.AttemptCache{}, Log: logr.Discard(), Judged: s.judged,
	}
}

func (s *simulation) startRecorder() {
	r, err := New(s.config())
	require.NoError(s, err)
	ctx, stop := context.WithCancel(s.Context())
	go r.Run(ctx)
	s.recorder, s.cancelRecorder = r, stop
	synctest.Wait()
}

func (s *simulation) stopRecorder() {
	s.cancelRecorder()
	// A request that was waiting to be tried again needs time to pass before it ends.
	time.Sleep(retryInterval)
	synctest.Wait()
}

func (s *simulation) template() string {
	return fmt.Sprintf(`"template": {"spec": {"containers": [{"name": "app", "image": "app:%d"}]}}`, s.revision)
}

// push writes a new template, and makes its ReplicaSet.
func (s *simulation) push() {
	s.revision++
	s.edit(s.spec)
	s.write(watch.Added, "replicasets", fmt.Sprint("web-", s.revision), fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "ReplicaSet",
		"metadata": {"name": "web-%[1]d", "uid": "web-%[1]d", "resourceVersion": "VERSION", "annotations": {"deployment.kubernetes.io/revision": "%[1]d"},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "uid": "web", "controller": true}]},
		"spec": {%s}}`, s.revision, s.template()))
	synctest.Wait()
}

func (s *simulation) edit(spec string) {
	s.generation, s.spec, s.edited = s.generation+1, spec, time.Now()
	s.writeDeployment()
}

// writeDeployment gives it the status that its pods add up to.
func (s *simulation) writeDeployment() {
	updated, available := 0, 0
	for revision, pod := range s.pods {
		if revision == s.revision {
			updated++
		}
		if pod.ready {
			available++
		}
	}
	s.write(watch.Modified, "deployments", "web", fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"namespace": "shop", "name": "web", "uid": "web", "creationTimestamp": "2000-01-01T00:00:00Z", "generation": %[1]d, "resourceVersion": "VERSION",
			"managedFields": [{"manager": "kubectl", "operation": "Update", "time": %[8]q}]},
		"spec": {%[2]s "replicas": 1, "progressDeadlineSeconds": %.0f, "selector": {}, %s},
		"status": {"observedGeneration": %[1]d, "replicas": %[5]d, "updatedReplicas": %d, "availableReplicas": %d}}`,
		s.generation, s.spec, deadline.Seconds(), s.template(), len(s.pods), updated, available, timestamp(s.edited)))
	synctest.Wait()
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (s *simulation) writePod(kind watch.EventType, revision int, metadata, containerState string) {
	pod, ready := s.pods[revision], "False"
	if pod.ready {
		ready = "True"
	}
	s.write(kind, "pods", fmt.Sprint("pod-", revision), fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
		"metadata": {%s "name": "pod-%[2]d", "uid": "pod-%[2]d", "resourceVersion": "VERSION", "creationTimestamp": %q,
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "web-%[2]d", "controller": true}]},
		"spec": {"containers": [{"name": "app"}]},
		"status": {"conditions": [{"type": "Ready", "status": %[4]q, "lastTransitionTime": %q}], "containerStatuses": [{"name": "app", "ready": %t, "state": {%s}}]}}`,
		metadata, revision, timestamp(pod.created), ready, timestamp(time.Now()), pod.ready, containerState))
}

// setPod creates or changes a revision's one pod.
func (s *simulation) setPod(revision int, ready bool, containerState string) {
	if s.pods[revision] == nil {
		s.pods[revision] = &simulatedPod{created: time.Now()}
	}
	s.pods[revision].ready = ready
	s.writePod(watch.Modified, revision, "", containerState)
	s.writeDeployment()
}

func (s *simulation) deletePod(revision int) {
	s.writePod(watch.Deleted, revision, "", "")
	delete(s.pods, revision)
	s.writeDeployment()
}

func (s *simulation) latest() v1.RolloutRecord {
	synctest.Wait()
	list, err := s.history.List(store.Filter{}, 1, "")
	require.NoError(s, err)
	return list.Items[0]
}

// at waits until some time after the push.
func (s *simulation) at(elapsed time.Duration) *simulation {
	time.Sleep(time.Until(s.began.Add(elapsed)))
	return s
}

func (s *simulation) is(state v1.State) v1.RolloutRecord {
	s.Helper()
	r := s.latest()
	require.Equal(s, state, r.Status.State, "after %s: %s", time.Since(s.began), r.Status.Message)
	return r
}
