//go:build integration

package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// completed names the workload of an event that shows its rollout complete, in either API. It is empty for any other.
func completed(event watch.Event, generation int64) string {
	switch object := event.Object.(type) {
	case *appsv1.Deployment:
		if s, n := object.Status, *object.Spec.Replicas; s.ObservedGeneration == generation && s.Replicas == n && s.UpdatedReplicas == n && s.AvailableReplicas == n {
			return object.Name
		}
	case *v1.RolloutRecord:
		if object.Spec.Generation == generation && object.Status.State == v1.StateSucceeded {
			return object.Spec.Workload.Name
		}
	}
	return ""
}

// completions returns when a watch first showed each of so many workloads complete.
func completions(watcher watch.Interface, generation int64, workloads int) <-chan map[string]time.Time {
	done := make(chan map[string]time.Time, 1)
	go func() {
		times := map[string]time.Time{}
		for event := range watcher.ResultChan() {
			if name := completed(event, generation); name != "" && times[name].IsZero() {
				if times[name] = time.Now(); len(times) == workloads {
					break
				}
			}
		}
		done <- times
	}()
	return done
}

func (r *rig) records() *protocol.Client {
	client, err := protocol.NewClient(r.Config)
	require.NoError(r, err)
	return client
}

// BenchmarkManyRollouts measures from the Deployment's deciding status to the verdict, each as a plain watch receives it.
func BenchmarkManyRollouts(b *testing.B) {
	const workloads, waves = 500, 3
	r := newRig(b).install()
	var lags measure.Series
	for generation := int64(1); generation <= waves; generation++ {
		ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
		deployments, err := r.Client.AppsV1().Deployments(r.Namespace).Watch(ctx, metav1.ListOptions{})
		require.NoError(b, err)
		records, err := r.records().Watch(ctx, r.Namespace, metav1.ListOptions{FieldSelector: v1.FieldState + "=" + string(v1.StateSucceeded)})
		require.NoError(b, err)
		decided, told := completions(deployments, generation, workloads), completions(records, generation, workloads)
		var writers errgroup.Group
		writers.SetLimit(20)
		for n := range workloads {
			writers.Go(func() error {
				app := harness.App{Name: fmt.Sprint("service-", n), Image: r.Image(int(generation)), Replicas: new(int32(2))}
				_, err := r.Client.AppsV1().Deployments(r.Namespace).Patch(ctx, app.Name, types.ApplyPatchType, []byte(app.JSON()), metav1.PatchOptions{FieldManager: "bench"})
				return err
			})
		}
		require.NoError(b, writers.Wait())
		from, to := <-decided, <-told
		cancel()
		require.Len(b, from, workloads)
		require.Len(b, to, workloads, "none may be lost")
		for name := range from {
			lags = append(lags, to[name].Sub(from[name]))
		}
	}
	measure.Within(fmt.Sprintf("the lag of 500 rollouts at once, none lost (p50 %s), p99", measure.Short(lags.P(50))), lags.P(99), 250*time.Millisecond)
	measure.Bytes("  the replica's memory afterwards", float64(r.status(r.Webhook.Process).RssAnon), 64<<20)

	r.Recorder.Kill()
	db, err := bolt.Open(r.DB, 0o600, &bolt.Options{ReadOnly: true})
	require.NoError(b, err)
	defer db.Close()
	size := 0
	require.NoError(b, db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			// The recorder's state grows with the workloads, and not with their rollouts.
			if stats := bucket.Stats(); string(name) != "workloads" {
				size += stats.LeafAlloc + stats.BranchAlloc
			}
			return nil
		})
	}))
	measure.Row("  disk for each of those rollouts, which the load drew out", measure.Size(float64(size)/(workloads*waves)), "", true)
}

// await opens a watch, and returns when it first carries a text. It decodes nothing,
// since a thousand clients would not do that on the cores of the servers.
func (r *rig) await(ctx context.Context, path, name, text string) <-chan time.Time {
	stream, err := r.Client.CoreV1().RESTClient().Get().AbsPath(path).Param("watch", "true").Param("fieldSelector", "metadata.name="+name).
		SetHeader("Accept", "application/json").Stream(ctx)
	require.NoError(r, err)
	lines, told := bufio.NewScanner(stream), make(chan time.Time, 1)
	require.True(r, lines.Scan())
	go func() {
		defer close(told)
		for lines.Scan() {
			if bytes.Contains(lines.Bytes(), []byte(text)) {
				told <- time.Now()
				return
			}
		}
	}()
	return told
}

// BenchmarkWaiters opens the watches that 1,000 CLIs would on one rollout and, in turn, those of 1,000 kubectls.
func BenchmarkWaiters(b *testing.B) {
	const waiters = 1000
	r := newRig(b).install()
	r.Webhook.Kill()
	require.NoError(b, r.Webhook.Start(fmt.Sprint("--max-waiters=", 2*waiters)))
	require.NoError(b, r.Await(b.Context()))
	watches := func() (n float64) {
		for _, resource := range []string{"deployments", "replicasets", "pods"} {
			n += r.APIServerMetric("apiserver_longrunning_requests", "WATCH", resource)
		}
		return n
	}
	var last [2]measure.Series
	var added, memory float64
	for round := range 10 {
		ours, gate := round%2 == 0, fmt.Sprint("gate-", round)
		reply := r.Apply(harness.App{Image: r.Image(1), ConfigMap: gate})
		waiter := r.Wait(reply).Says("problem: ")
		before := watches()
		ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
		open := func(ours bool) <-chan time.Time {
			if ours {
				return r.await(ctx, "/apis/rollstamp.dev/v1/namespaces/"+r.Namespace+"/rolloutrecords", r.ID(reply), `"finishedAt"`)
			}
			return r.await(ctx, "/apis/apps/v1/namespaces/"+r.Namespace+"/deployments", "web", "NewReplicaSetAvailable")
		}
		var all []<-chan time.Time
		for range waiters {
			all = append(all, open(ours))
		}
		if ours {
			added, memory = max(added, watches()-before), max(memory, float64(r.status(r.Webhook.Process).RssAnon))
		}
		decided := open(false)
		r.Kubectl("create", "configmap", gate)
		from := <-decided
		// Among a thousand alike, the watch that tells the time may not be the first to hear.
		var first, latest time.Duration
		for _, told := range all {
			at := <-told
			require.NotZero(b, at)
			first, latest = min(first, at.Sub(from)), max(latest, at.Sub(from))
		}
		last[round%2] = append(last[round%2], latest-first)
		cancel()
		waiter.Ends(v1.StateSucceeded)
		r.Eventually("the watches to close", func() bool { return watches() <= before })
	}
	measure.Row("watches on workloads or pods that 1,000 waiters add", fmt.Sprint(added), "none", added <= 0)
	measure.Within("the last of 1,000 waiters is told, p50", last[0].P(50), 250*time.Millisecond)
	measure.Ratio("  against as many watches of the Deployment", last[0], last[1], 50, 0)
	measure.Row("  the replica's memory meanwhile", measure.Size(memory), "", true)
}
