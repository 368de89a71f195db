package typed

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"
	"sigs.k8s.io/randfill"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// randomPods draws every text from the words that a verdict looks for, so that most of its rules apply to some pod.
func randomPods() *corev1.PodList {
	words := []string{
		"app", "app", "app", "", "True", "False", "Ready", "PodScheduled", "ContainersReady", "Pending", "Running", "Failed", "Always",
		"CrashLoopBackOff", "OOMKilled", "ErrImagePull", "ContainerCreating", "CreateContainerConfigError",
	}
	fill := randfill.NewWithSeed(1).NilChance(0.4).NumElements(1, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
		func(p *corev1.PodPhase, c randfill.Continue) { *p = corev1.PodPhase(words[c.Intn(len(words))]) },
		func(t *corev1.PodConditionType, c randfill.Continue) {
			*t = corev1.PodConditionType(words[c.Intn(len(words))])
		},
		func(s *corev1.ConditionStatus, c randfill.Continue) {
			*s = corev1.ConditionStatus(words[c.Intn(len(words))])
		},
	)
	list := &corev1.PodList{Items: make([]corev1.Pod, 500)}
	for i := range list.Items {
		fill.Fill(&list.Items[i])
	}
	return list
}

// serve answers in protobuf. Its watch has each pod, and then an error.
func serve(t *testing.T, pods *corev1.PodList) *rest.Config {
	info, _ := runtime.SerializerInfoForMediaType(codecs().SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	encoder := codecs().EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Accept"), runtime.ContentTypeProtobuf)
		if w.Header().Set("Content-Type", runtime.ContentTypeProtobuf); !r.URL.Query().Has("watch") {
			assert.NoError(t, encoder.Encode(pods, w))
			return
		}
		events := restwatch.NewEncoder(streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(w), info.StreamSerializer), encoder)
		for i := range pods.Items {
			assert.NoError(t, events.Encode(&watch.Event{Type: watch.Added, Object: &pods.Items[i]}))
		}
		assert.NoError(t, events.Encode(&watch.Event{Type: watch.Error, Object: new(apierrors.NewResourceExpired("too old").Status())}))
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestAPodWithoutItsUnusedFieldsIsJudgedAlike(t *testing.T) {
	config := serve(t, randomPods())
	client, err := New(config)
	require.NoError(t, err)
	whole, err := client.Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	pods, err := PodsWithout(config, verdict.UnusedPodFields())
	require.NoError(t, err)
	listed, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, listed.Items, len(whole.Items))
	require.Less(t, listed.Size(), whole.Size()*3/4)
	watcher, err := pods.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer watcher.Stop()

	for i := range whole.Items {
		require.Equal(t, verdict.ReducePod(&whole.Items[i]), verdict.ReducePod(&listed.Items[i]))
		require.Equal(t, whole.Items[i].Annotations, listed.Items[i].Annotations, "a bookmark is a pod with an annotation")
		require.Equal(t, &listed.Items[i], (<-watcher.ResultChan()).Object)
	}
	require.True(t, apierrors.IsResourceExpired(apierrors.FromObject((<-watcher.ResultChan()).Object)))
}

func TestOnlyTheNamedFieldsAreDropped(t *testing.T) {
	config := serve(t, randomPods())
	client, err := New(config)
	require.NoError(t, err)
	want, err := client.Pods("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for i := range want.Items {
		want.Items[i].Annotations = nil
		for j := range want.Items[i].Spec.Containers {
			want.Items[i].Spec.Containers[j].Env = nil
		}
	}
	pods, err := PodsWithout(config, []string{"metadata.annotations", "spec.containers.env"})
	require.NoError(t, err)
	got, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Equal(t, want, got)
}
