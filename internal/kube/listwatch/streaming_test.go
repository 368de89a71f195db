package listwatch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// openedWatch is a watch that a test feeds.
type openedWatch struct {
	*watch.RaceFreeFakeWatcher
	options metav1.ListOptions
}

// watchesOf is a source that hands each of its watches to the test.
type watchesOf chan openedWatch

func (watchesOf) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	panic("the reflector has fallen back to a plain list")
}

func (opened watchesOf) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w := watch.NewRaceFreeFake()
	context.AfterFunc(ctx, w.Stop)
	opened <- openedWatch{w, options}
	return w, nil
}

func reflectPods(t *testing.T) (lists, others watchesOf, pods cache.Store) {
	lists, others, pods = make(watchesOf, 10), make(watchesOf, 10), cache.NewStore(cache.MetaNamespaceKeyFunc)
	go cache.NewReflector(Selected(StreamingListsFrom[*corev1.PodList](lists, others), ""), &corev1.Pod{}, pods, 0).RunWithContext(t.Context())
	return lists, others, pods
}

func podAt(name, version string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

func TestAWatchGoesOnWhereAStreamingListEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lists, others, pods := reflectPods(t)
		list, end := <-lists, podAt("", "7")
		end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
		list.Add(podAt("listed", "3"))
		list.Action(watch.Bookmark, podAt("", "5"))
		list.Action(watch.Bookmark, end)
		synctest.Wait()
		require.True(t, list.IsStopped())
		require.Len(t, others, 1)

		next := <-others
		require.Equal(t, "7", next.options.ResourceVersion)
		next.Add(podAt("watched", "8"))
		time.Sleep(2 * maxSilence)
		require.ElementsMatch(t, []string{"listed", "watched"}, pods.ListKeys())
		require.False(t, next.IsStopped())
		require.Empty(t, lists, "it listed again")
	})
}

func TestAStreamingListThatFallsSilentIsBegunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lists, others, pods := reflectPods(t)
		list := <-lists
		for range 3 {
			time.Sleep(maxSilence - time.Second)
			require.False(t, list.IsStopped())
			list.Add(podAt("listed", "3"))
		}
		time.Sleep(maxSilence + time.Second)
		require.True(t, list.IsStopped())
		require.Len(t, lists, 1)
		require.Empty(t, others)
		require.Empty(t, pods.ListKeys(), "a part of a list was taken for all of it")
	})
}
