package recorder

import (
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/store"
	"github.com/rollstamp/rollstamp/internal/verdict"
	"github.com/rollstamp/rollstamp/internal/witness"
	"github.com/rollstamp/rollstamp/internal/workload"
)

// bench plays the watches to a whole recorder. Its rollouts never end by themselves, so it needs no cluster.
type bench struct {
	testing.TB
	*Recorder
	path      string
	history   *store.Bolt
	pods      feed[*corev1.Pod, owned[*verdict.Pod]]
	revisions feed[*corev1.Pod, owned[*verdict.Revision]]
}

func newBench(t testing.TB) *bench {
	path := filepath.Join(t.TempDir(), "history.db")
	history := openHistory(t, path)
	r, err := New(Config{Cluster: &rest.Config{}, Store: history, Keys: func() []ed25519.PublicKey { return nil }, Attempts: &witness.Ledger{}, Log: logr.Discard()})
	require.NoError(t, err)
	r.cluster.namespaces["shop"] = namespace{uid: "shop"}
	b := &bench{
		TB: t, Recorder: r, path: path, history: history, pods: ownedFeed(r, "pods", r.cluster.pods, infallible(reducePod)),
		revisions: ownedFeed[*corev1.Pod](r, "revisions", r.cluster.revisions, nil),
	}
	t.Cleanup(func() { require.NoError(t, b.history.Close()) })
	return b
}

func (b *bench) create(uid types.UID) {
	w := &workload.Workload{Kind: workload.Deployment, Namespace: "shop", Name: string(uid), UID: uid, Generation: 1, Deadline: "24h"}
	w.Spec.Replicas, w.Spec.Template, w.Status = 2, "template", workload.Status{ObservedGeneration: 1, Wanted: 2}
	b.putWorkload(b.Context(), w, true)
	b.revisions.put(b.Context(), owned[*verdict.Revision]{uid: uid + "-rs", owner: uid, value: &verdict.Revision{UID: uid + "-rs", Template: "template"}})
}

func (b *bench) setPod(uid types.UID, ready bool) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid + "-pod", OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", UID: uid + "-rs", Controller: new(true)}}}}
	pod.Spec.Containers = []corev1.Container{{Name: "app"}}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	} else {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	}
	b.pods.put(b.Context(), reducePod(pod))
}

func (b *bench) delete(uid types.UID) {
	b.removeWorkload(b.Context(), b.trackers[uid], true)
	b.revisions.remove(b.Context(), owned[*verdict.Revision]{uid: uid + "-rs"})
	b.pods.remove(b.Context(), owned[*verdict.Pod]{uid: uid + "-pod"})
}

// pass commits, and lets time go by.
func (b *bench) pass(d time.Duration) {
	b.finishTurn(b.Context())
	time.Sleep(d)
	for len(b.inbox) > 0 {
		(<-b.inbox)(b.Context())
	}
}

// staysFlat requires the heap to grow by next to nothing in the last three quarters of some steps.
func (b *bench) staysFlat(steps int, step func(n int)) {
	heap := func() int64 {
		// bbolt keeps a few bytes for each page that it has written since it opened the file.
		require.NoError(b, b.history.Close())
		b.history = openHistory(b.TB, b.path)
		b.journal.store = b.history
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	var warm int64
	for n := range steps {
		if step(n); n == steps/4 {
			warm = heap()
		}
	}
	grown := heap() - warm
	b.Logf("the heap grew by %d bytes", grown)
	require.Less(b, grown, int64(128<<10))
}

func TestMemoryUnderAPodThatFlapsForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.create("web")
		b.staysFlat(1200, func(n int) {
			b.setPod("web", n%2 == 0)
			b.pass(3 * time.Second)
		})
		r, err := b.history.Get(b.trackers["web"].ID)
		require.NoError(t, err)
		timeline := r.Status.Timeline
		require.Greater(t, timeline[len(timeline)-1].Sequence, int64(2000))
		require.Less(t, len(timeline), 210)
	})
}

func TestMemoryUnder10000WorkloadsThatComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.staysFlat(100, func(batch int) {
			uid := func(n int) types.UID { return types.UID(fmt.Sprint("web-", batch, "-", n)) }
			for n := range 100 {
				b.create(uid(n))
				b.setPod(uid(n), false)
			}
			b.pass(time.Second)
			for n := range 100 {
				b.delete(uid(n))
			}
			b.pass(time.Minute)
		})
		newest, err := b.history.List(store.Filter{}, 1, "")
		require.NoError(t, err)
		require.Equal(t, v1.StateDeleted, newest.Items[0].Status.State)
		saved, err := b.history.Workloads()
		require.NoError(t, err)
		require.Empty(t, saved)
	})
}
