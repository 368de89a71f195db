//go:build integration

package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

const synced = "the informers have synced"

func runInformers(args []string) error {
	config, err := clientcmd.BuildConfigFromFlags("", args[0])
	if err != nil {
		return err
	}
	factory, stop := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0), context.Background().Done()
	factory.Core().V1().Pods().Informer()
	factory.Apps().V1().ReplicaSets().Informer()
	factory.Apps().V1().Deployments().Informer()
	factory.Start(stop)
	factory.WaitForCacheSync(stop)
	runtime.GC()
	fmt.Println(synced)
	time.Sleep(time.Hour)
	return nil
}

// start is what it took a process to catch up with the cluster.
type start struct {
	took       time.Duration
	peak, live float64
}

func (r *rig) log(p *controlplane.Process) []byte {
	log, err := os.ReadFile(p.Log)
	require.NoError(r, err)
	return log
}

// awaitLong allows for a large cluster.
func (r *rig) awaitLong() {
	for began := time.Now(); r.Await(r.Context()) != nil; {
		require.Less(r, time.Since(began), 10*time.Minute)
	}
}

// startRecorder has it adopt the whole cluster. streamed says whether it may get its lists as watches, which older clusters do not offer.
func (r *rig) startRecorder(streamed bool) start {
	r.Setenv("KUBE_FEATURE_WatchListClient", fmt.Sprint(streamed))
	require.NoError(r, os.Remove(r.DB))
	require.NoError(r, os.Truncate(r.Recorder.Log, 0))
	began := time.Now()
	require.NoError(r, r.Recorder.Start())
	defer r.Recorder.Kill()
	r.awaitLong()
	s := start{took: time.Since(began)}
	// Reading the metrics makes garbage, and so brings about the collection that shows what stays.
	collections := func() float64 { return r.Metric(r.Recorder.Metrics, "go_memstats_last_gc_time_seconds") }
	for range 2 {
		for last := collections(); collections() == last; {
			require.Less(r, time.Since(began), 10*time.Minute)
		}
	}
	s.peak, s.live = heapIn(r.log(r.Recorder.Process))
	return s
}

func BenchmarkMemory(b *testing.B) {
	var starts []start
	for _, workloads := range []int{500, *workloads} {
		b.Run(fmt.Sprint(workloads), func(b *testing.B) {
			r := newRig(b).installWatchingAll(controlplane.Wiring{})
			podBytes := r.populate(workloads)
			b.Setenv("GODEBUG", traceGC)
			informers := r.spawnBaseline("informers", r.Kubeconfig)
			for !bytes.Contains(r.log(informers), []byte(synced)) {
				time.Sleep(time.Second)
			}
			informers.Kill()
			basePeak, baseLive := heapIn(r.log(informers))
			paged, streamed := r.startRecorder(false), r.startRecorder(true)
			starts = append(starts, streamed)

			what := fmt.Sprintf("the recorder's heap at %d workloads, pods of %s, ", workloads, measure.Size(float64(podBytes)))
			row := func(when string, ours, baseline float64) {
				text := fmt.Sprintf("%s against %s: %.2fx", measure.Size(ours), measure.Size(baseline), ours/baseline)
				measure.Row(what+when, text, map[int]string{5000: "0.25x and 200 MiB"}[workloads], ours/baseline <= 0.25 && ours <= 200<<20)
			}
			row("live", streamed.live, baseLive)
			row("at its largest", streamed.peak, basePeak)
			row("with paged lists", paged.peak, basePeak)
			replica := r.status(r.Webhook.Process)
			measure.Bytes(fmt.Sprintf("a replica's memory at %d workloads, besides %s of its program", workloads, measure.Size(float64(replica.RssFile))), float64(replica.RssAnon), 64<<20)
		})
	}
	if len(starts) == 2 {
		slower, larger := float64(starts[1].took)/float64(starts[0].took), starts[1].live/starts[0].live
		sizes, limit := fmt.Sprintf(" at %d workloads against 500", *workloads), float64(*workloads)/500
		target := fmt.Sprintf("%.0fx", limit)
		measure.Row("a first start"+sizes, fmt.Sprintf("%s against %s: %.1fx", measure.Short(starts[1].took), measure.Short(starts[0].took), slower), target, slower <= limit)
		measure.Row("the live heap"+sizes, fmt.Sprintf("%.1fx", larger), target, larger <= limit)
	}
}
