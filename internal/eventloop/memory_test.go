package eventloop

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

// staysFlat requires the heap to grow by next to nothing in the last three quarters of some steps.
func (b *bench) staysFlat(steps int, step func(n int)) {
	heap := func() int64 {
		// bbolt keeps a few bytes for each page that it has written since it opened the file.
		require.NoError(b, b.history.Close())
		b.history = openHistory(b.TB, b.path)
		b.journal.store = &b.history.History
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
