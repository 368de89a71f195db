package eventloop

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/store"
)

// bench plays the watches to a whole recorder, and answers its live reads. Its rollouts never end by themselves.
type bench struct {
	testing.TB
	*Recorder
	path      string
	history   *store.File
	pods      source[*corev1.Pod, engine.Owned[*verdict.Pod]]
	revisions source[object, engine.Owned[*verdict.Revision]]
	// latest is the pod that was set last. Only its Deployment can be read live.
	latest atomic.Pointer[corev1.Pod]
}

const (
	deploymentJSON = `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"namespace": "shop", "name": "NAME", "uid": "NAME", "generation": 1, "resourceVersion": "1", "annotations": {"` + v1.AnnotationProgressDeadline + `": "24h"}},
		"spec": {"replicas": 2, "selector": {}, "template": {}}, "status": {"observedGeneration": 1}}`
	replicaSetJSON = `{"apiVersion": "apps/v1", "kind": "ReplicaSet",
		"metadata": {"uid": "NAME-rs", "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "uid": "NAME", "controller": true}]},
		"spec": {"template": {}}}`
)

func named(text string, uid types.UID) []byte {
	return []byte(strings.ReplaceAll(text, "NAME", string(uid)))
}

func newBench(t testing.TB) *bench {
	b := &bench{TB: t, path: filepath.Join(t.TempDir(), "history.db")}
	b.history = openHistory(t, b.path)
	t.Cleanup(func() { require.NoError(t, b.history.Close()) })
	r, err := New(Config{Cluster: &rest.Config{Transport: b}, Store: &b.history.History, Keys: func() []ed25519.PublicKey { return nil }, Attempts: &attribution.AttemptCache{}, Log: logr.Discard()})
	require.NoError(t, err)
	b.Recorder, b.pods, b.revisions = r, ownedSource(r, "pods", r.cluster.Pods, infallible(r.reducePod)), ownedSource(r, "revisions", r.cluster.Revisions, reduceRevision)
	return b
}

func (b *bench) RoundTrip(request *http.Request) (*http.Response, error) {
	pod := b.latest.Load()
	if pod == nil {
		return nil, errors.New("there is nothing to read")
	}
	uid := types.UID(strings.TrimSuffix(string(pod.UID), "-pod"))
	var body []byte
	var err error
	switch path.Base(request.URL.Path) {
	case "pods":
		body, err = json.Marshal(corev1.PodList{Items: []corev1.Pod{*pod}})
	case "replicasets":
		body = named(`{"kind": "ReplicaSetList", "items": [`+replicaSetJSON+`]}`, uid)
	default:
		body = named(deploymentJSON, uid)
	}
	return okReply(io.NopCloser(bytes.NewReader(body))), err
}

func okReply(body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func (b *bench) create(uid types.UID) {
	w, err := workload.Parse(verdict.Deployment, named(deploymentJSON, uid))
	require.NoError(b, err)
	b.putWorkload(b.Context(), w, true)
	b.revisions.put(b.Context(), engine.Owned[*verdict.Revision]{UID: uid + "-rs", Owner: uid, Value: &verdict.Revision{UID: uid + "-rs", Template: w.Spec.Template}})
}

func (b *bench) setPod(uid types.UID, ready bool) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid + "-pod", OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", UID: uid + "-rs", Controller: new(true)}}}}
	pod.Spec.Containers = []corev1.Container{{Name: "app"}}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	} else {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	}
	b.latest.Store(pod)
	b.pods.put(b.Context(), b.reducePod(pod))
}

func (b *bench) delete(uid types.UID) {
	b.removeWorkload(b.Context(), uid, true)
	b.revisions.remove(b.Context(), engine.Owned[*verdict.Revision]{UID: uid + "-rs"})
	b.pods.remove(b.Context(), engine.Owned[*verdict.Pod]{UID: uid + "-pod"})
}

// pass commits, and lets time go by.
func (b *bench) pass(d time.Duration) {
	b.finishTurn(b.Context())
	time.Sleep(d)
	for len(b.inbox) > 0 {
		(<-b.inbox)(b.Context())
	}
}

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func openHistory(t testing.TB, path string) *store.File {
	history, err := store.Open(path)
	require.NoError(t, err)
	history.SignWith(func() ed25519.PrivateKey { return testKey })
	return history
}
