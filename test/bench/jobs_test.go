//go:build integration

package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// jobMaker is a workflow engine, which creates typical Jobs as a service account.
type jobMaker struct {
	*rig
	client kubernetes.Interface
	// made counts the Jobs so far, judged those among them that get a verdict, and failing those that get Failed.
	made, judged, failing int
	// leaveOut gives the next Jobs the label leftOut.
	leaveOut bool
}

const leftOut = "example.com/left-out"

func (r *rig) newJobMaker() *jobMaker {
	r.Kubectl("create", "serviceaccount", "scheduler")
	r.Kubectl("create", "clusterrole", "job-maker", "--verb=create", "--resource=jobs.batch")
	r.Kubectl("create", "clusterrolebinding", "job-maker", "--clusterrole=job-maker", "--serviceaccount="+r.Namespace+":scheduler")
	for n := range measure.JobNamespaces {
		r.Kubectl("create", "namespace", measure.JobNamespace(n))
		r.Eventually("the pods' service account", func() bool {
			_, err := r.Client.CoreV1().ServiceAccounts(measure.JobNamespace(n)).Get(r.Context(), "default", metav1.GetOptions{})
			return err == nil
		})
	}
	config := rest.CopyConfig(r.Config)
	config.BearerToken = strings.TrimSpace(r.Kubectl("create", "token", "scheduler"))
	client, err := kubernetes.NewForConfig(config)
	require.NoError(r, err)
	return &jobMaker{rig: r, client: client}
}

// create makes the next Job, which is deleted a TTL after it ends. With no TTL it stays.
func (m *jobMaker) create(ttl *int32) error {
	job := measure.NthJob(m.made)
	if m.made++; m.leaveOut {
		job.Labels[leftOut] = "true"
	} else if m.judged++; job.Exit != 0 {
		m.failing++
	}
	app := harness.App{Kind: "Job", Name: job.Name, Image: job.Image, Labels: job.Labels, Exit: &job.Exit, TTL: ttl}
	return m.client.BatchV1().RESTClient().Post().Namespace(job.Namespace).Resource("jobs").Param("fieldManager", "workflows").Body([]byte(app.JSON())).Do(m.Context()).Error()
}

// during makes Jobs at a steady rate while a function runs. The first is made at once.
func (m *jobMaker) during(perSecond int, do func()) {
	ctx, stop := context.WithCancel(m.Context())
	defer stop()
	var maker errgroup.Group
	maker.Go(func() error {
		for tick := time.Tick(time.Second / time.Duration(perSecond)); ; {
			if err := m.create(shortTTL); err != nil {
				return err
			}
			select {
			case <-tick:
			case <-ctx.Done():
				return nil
			}
		}
	})
	do()
	stop()
	require.NoError(m, maker.Wait())
}

var shortTTL = new(int32(1))

// awaitVerdicts returns once each Job has the right verdict, and only so many Jobs and pods are left.
func (m *jobMaker) awaitVerdicts(staying, deployments int) {
	m.Eventually("every Job's verdict", func() bool {
		return m.ended(v1.StateSucceeded)+m.ended(v1.StateFailed) >= m.judged+deployments
	})
	require.Equal(m, m.failing, m.ended(v1.StateFailed))
	m.Eventually("the Jobs and their pods to be deleted", func() bool {
		pods, err := m.Client.CoreV1().Pods("").List(m.Context(), metav1.ListOptions{LabelSelector: "job-name", Limit: int64(staying + 1)})
		require.NoError(m, err)
		jobs, err := m.Client.BatchV1().Jobs("").List(m.Context(), metav1.ListOptions{Limit: int64(staying + 1)})
		require.NoError(m, err)
		return len(pods.Items) == staying && len(jobs.Items) == staying
	})
}

func (r *rig) ended(state v1.State) int {
	return int(r.Metric(r.Recorder.Metrics, "rollstamp_rollouts_ended_total", string(state)))
}

// push returns the time from a Deployment's write to its verdict, and the part of that after its deciding status.
func (r *rig) push(generation int64) (whole, lag time.Duration) {
	ctx, cancel := context.WithTimeout(r.Context(), harness.Patience)
	defer cancel()
	deployments, err := r.Client.AppsV1().Deployments(r.Namespace).Watch(ctx, metav1.ListOptions{})
	require.NoError(r, err)
	latest, err := r.records().List(ctx, r.Namespace, metav1.ListOptions{Limit: 1})
	require.NoError(r, err)
	records, err := r.records().Watch(ctx, r.Namespace, metav1.ListOptions{ResourceVersion: latest.ResourceVersion})
	require.NoError(r, err)
	decided, told := completions(deployments, generation, 1), completions(records, generation, 1)
	app, began := harness.App{Name: "web", Image: r.Image(int(generation))}, time.Now()
	_, err = r.Client.AppsV1().Deployments(r.Namespace).Patch(ctx, app.Name, types.ApplyPatchType, []byte(app.JSON()), metav1.PatchOptions{FieldManager: "bench"})
	require.NoError(r, err)
	from, to := (<-decided)[app.Name], (<-told)[app.Name]
	require.False(r, from.IsZero() || to.IsZero(), "the rollout did not complete")
	return to.Sub(began), to.Sub(from)
}

// BenchmarkVerdictsAmongJobs takes turns between pushes with no Jobs, among Jobs, and among Jobs that the selector leaves out.
// The last shows what the Jobs cost the control plane, which shares the cores.
func BenchmarkVerdictsAmongJobs(b *testing.B) {
	const perSecond, rounds, pushes = 2, 10, 15
	r := newRig(b)
	var err error
	r.Installation, err = r.Install(b.Context(), filepath.Join(r.bin, "rollstamp-server"), controlplane.Wiring{Kinds: `{"jobSelector": "!` + leftOut + `"}`})
	require.NoError(b, err)
	jobs := r.newJobMaker()
	var generation int64
	var whole, lag [3]measure.Series
	pushInto := func(series int) {
		// The pushes are paced, so that they meet Jobs at every stage of their lives.
		tick := time.Tick(230 * time.Millisecond)
		for range pushes {
			<-tick
			generation++
			took, late := r.push(generation)
			whole[series], lag[series] = append(whole[series], took), append(lag[series], late)
		}
	}
	for range rounds {
		pushInto(0)
		for series := 1; series <= 2; series++ {
			jobs.leaveOut = series == 2
			jobs.during(perSecond, func() { pushInto(series) })
			jobs.awaitVerdicts(0, int(generation))
		}
	}
	what := fmt.Sprintf("a push to its verdict, at %d times 10,000 Jobs a day", perSecond*24*60*60/measure.JobsPerDay)
	measure.Ratio(what, whole[1], whole[0], 50, 1.1)
	measure.Ratio("  against as many Jobs that are left out", whole[1], whole[2], 50, 1.1)
	for _, percentile := range []int{50, 99} {
		measure.Row(fmt.Sprintf("  the recorder's lag, against no Jobs, p%d", percentile),
			fmt.Sprintf("%s against %s", measure.Short(lag[1].P(percentile)), measure.Short(lag[0].P(percentile))), "250ms", lag[1].P(percentile) <= 250*time.Millisecond)
	}
}

// footprint is what the recorder holds at one moment.
type footprint struct {
	// file is the history file up to its last page, without what bbolt has allocated ahead.
	file, heap float64
	// saved counts the workloads that have saved state.
	saved int
}

// liveHeap returns the least heap across a few collections, which reading the metrics brings about.
func (r *rig) liveHeap() float64 {
	// Compressing the reply would hold a megabyte of the recorder's heap.
	client := http.Client{Transport: &http.Transport{DisableCompression: true}}
	defer client.CloseIdleConnections()
	heap := math.Inf(1)
	for began, collections := time.Now(), map[float64]bool{}; len(collections) < 10; {
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+r.Recorder.Metrics+"/metrics", nil)
		require.NoError(r, err)
		response, err := client.Do(request)
		require.NoError(r, err)
		text, err := io.ReadAll(response.Body)
		require.NoError(r, errors.Join(err, response.Body.Close()))
		gauge := func(name string) (value float64) {
			_, rest, _ := strings.Cut(string(text), "\n"+name+" ")
			_, err := fmt.Sscan(rest, &value)
			require.NoError(r, err, name)
			return value
		}
		heap, collections[gauge("go_memstats_last_gc_time_seconds")] = min(heap, gauge("go_memstats_heap_alloc_bytes")), true
		require.Less(r, time.Since(began), harness.Patience)
	}
	return heap
}

func (r *rig) footprint() footprint {
	heap := r.liveHeap()
	// The recorder has the file locked, but nothing left to write.
	file, err := os.ReadFile(r.DB)
	require.NoError(r, err)
	history, err := store.OpenReadOnly(filepath.Join(r.WriteFiles(map[string]string{"copy": string(file)}), "copy"))
	require.NoError(r, err)
	defer history.Close()
	saved, err := history.Workloads()
	require.NoError(r, err)
	return footprint{file: float64(history.UsedBytes()), heap: heap, saved: len(saved)}
}

// BenchmarkJobFootprint makes a few Jobs at a time, so that commits stay about as small as at 10,000 a day.
func BenchmarkJobFootprint(b *testing.B) {
	// The store's cache of recent records starts again after 2,048, so it is as full after the deleted Jobs as before.
	const first, deleted, staying, atOnce = 400, 2048, 400, 8
	r := newRig(b).install()
	jobs := r.newJobMaker()
	after := func(count int, ttl *int32, left int) footprint {
		for range count {
			require.NoError(b, jobs.create(ttl))
			if jobs.made%atOnce == 0 {
				r.Eventually("the Jobs to end", func() bool { return r.ended(v1.StateSucceeded)+r.ended(v1.StateFailed) >= jobs.made-2*atOnce })
			}
		}
		jobs.awaitVerdicts(left, 0)
		return r.footprint()
	}
	// The first Jobs pay for each namespace's own pages in the indexes, and fill the recorder's caches.
	warm := after(first, shortTTL, 0)
	gone := after(deleted, shortTTL, 0)
	kept := after(staying, nil, staying)

	each := (gone.file - warm.file) / deleted
	measure.Row("the history file's growth for each Job", fmt.Sprintf("%.0f bytes", each), fmt.Sprint(measure.MaxJobBytes, " bytes"), each <= measure.MaxJobBytes)
	measure.Bytes("  for a year of 10,000 a day", each*measure.JobsPerDay*365, measure.VolumeBytes)
	heaps := fmt.Sprintf("%.1f MiB against %.1f MiB: %.2fx", gone.heap/(1<<20), warm.heap/(1<<20), gone.heap/warm.heap)
	measure.Row(fmt.Sprintf("the recorder's heap after %d Jobs have come and gone", deleted), heaps, "1.10x", gone.heap <= 1.1*warm.heap)
	measure.Row("its heap for each finished Job that stays", measure.Size((kept.heap-gone.heap)/staying), "", true)
	measure.Row("  and the file's growth for each, with its saved state", measure.Size((kept.file-gone.file)/staying), "", true)
	require.Zero(b, gone.saved, "a deleted Job must leave no saved state")
	require.Equal(b, staying, kept.saved)
}
