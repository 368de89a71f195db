package eventloop

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
)

// jobPlayer plays the webhook, the Job controller and the kubelet to a whole recorder.
type jobPlayer struct {
	*testing.T
	*apiServer
}

// send lets the recorder commit each write by itself, as it does at 10,000 Jobs a day.
func (p jobPlayer) send(kind watch.EventType, resource string, object metav1.Object) {
	object.SetResourceVersion("VERSION")
	p.write(kind, resource, object.GetName(), string(p.encode(object)))
	time.Sleep(12345 * time.Microsecond)
}

func (p jobPlayer) encode(object any) []byte {
	text, err := json.Marshal(object)
	require.NoError(p, err)
	return text
}

func (p jobPlayer) create(typical measure.Job) *batchv1.Job {
	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: typical.Namespace, Name: typical.Name, UID: measure.UID(typical.Name), Generation: 1, CreationTimestamp: metav1.Now(), Labels: typical.Labels},
	}
	job.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: string(job.UID)}}
	job.Spec.Template.Labels = job.Spec.Selector.MatchLabels
	job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "app", Image: typical.Image}}}
	w, err := workload.Parse(verdict.Job, p.encode(job))
	require.NoError(p, err)
	write := stamp.Write{
		ID: stamp.DerivedID(w, 0), Generation: 1, Time: time.Now(), Images: w.Spec.Images, Template: w.Spec.Template, Changes: workload.Changes{workload.ChangeCreate},
		Actor: v1.Actor{
			Username: "system:serviceaccount:workflows:scheduler", CredentialID: "JTI=" + string(measure.UID("token")), FieldManager: "workflows",
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:workflows", "system:authenticated"},
		},
	}
	signed, err := stamp.Sign(testKey, stamp.Stamp{Write: write, Spec: w.Spec.Digest}, w, stamp.MaxSize)
	require.NoError(p, err)
	job.Annotations = map[string]string{v1.AnnotationID: write.ID, v1.AnnotationStamp: signed}
	p.send(watch.Added, "jobs", job)
	return job
}

// podSpeed is how a Job's pod goes through its life.
type podSpeed int

const (
	ordinary podSpeed = iota
	// slowToStart takes so long that the wait is recorded.
	slowToStart
	// instant ends before the kubelet has reported it as running.
	instant
)

// run takes a Job from its creation to its deletion, and returns its rollout ID.
func (p jobPlayer) run(typical measure.Job, speed podSpeed) string {
	job := p.create(typical)
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: job.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: job.Namespace, Name: job.Name + "-x7k2p", UID: measure.UID("pod", job.Name), CreationTimestamp: metav1.Now(),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GroupVersionKind())},
	}}
	pod.Spec.NodeName, job.Status.StartTime = "node-1", new(metav1.Now())
	p.send(watch.Modified, "jobs", job)

	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{{
		Name: "app", Image: typical.Image, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
	}}}
	if p.send(watch.Added, "pods", pod); speed == slowToStart {
		time.Sleep(35 * time.Second)
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
		Name: "app", Image: typical.Image, ImageID: fmt.Sprintf("%s@sha256:%x", typical.Image, sha256.Sum256([]byte(typical.Image))),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
	}}}
	if speed != instant {
		p.send(watch.Modified, "pods", pod)
	}

	phase, ended := corev1.PodSucceeded, batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}
	if typical.Exit != 0 {
		phase, ended.Type, ended.Reason, ended.Message = corev1.PodFailed, batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	}
	pod.Status.Phase = phase
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(typical.Exit), FinishedAt: metav1.Now()}}
	p.send(watch.Modified, "pods", pod)
	job.Status.Conditions = []batchv1.JobCondition{ended}
	p.send(watch.Modified, "jobs", job)

	p.send(watch.Deleted, "jobs", job)
	p.send(watch.Deleted, "pods", pod)
	return job.Annotations[v1.AnnotationID]
}

func playJobs(t *testing.T, test func(*testing.T, jobPlayer, *store.File)) {
	synctest.Test(t, func(t *testing.T) {
		p, history := jobPlayer{t, newAPIServer()}, openHistory(t, filepath.Join(t.TempDir(), "history.db"))
		for n := range measure.JobNamespaces {
			p.send(watch.Added, "namespaces", &corev1.Namespace{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: measure.JobNamespace(n), UID: measure.UID("namespace", n)},
			})
		}
		r, err := New(Config{
			Cluster: &rest.Config{Transport: p.apiServer}, Store: &history.History, Lease: types.NamespacedName{Namespace: "rollstamp", Name: "history"},
			Keys: func() []ed25519.PublicKey { return []ed25519.PublicKey{testKey.Public().(ed25519.PublicKey)} }, Attempts: &attribution.AttemptCache{}, Log: logr.Discard(),
		})
		require.NoError(t, err)
		ctx, stop := context.WithCancel(t.Context())
		go r.Run(ctx)
		defer func() {
			stop()
			time.Sleep(retryInterval) // a request that was waiting to be tried again needs time to pass before it ends
			synctest.Wait()
			require.NoError(t, errors.Join(history.Check(), history.Close()))
		}()
		synctest.Wait()
		test(t, p, history)
	})
}

func TestAJobThatIsNeverSeenRunningKeepsItsDigest(t *testing.T) {
	playJobs(t, func(t *testing.T, p jobPlayer, history *store.File) {
		record, err := history.Get(p.run(measure.NthJob(0), instant))
		require.NoError(t, err)
		requireWholeRecord(t, measure.NthJob(0), record)
		require.Len(t, record.Status.Timeline, 4)
	})
}

func TestAYearOfJobsFitsTheDefaultVolume(t *testing.T) {
	playJobs(t, func(t *testing.T, p jobPlayer, history *store.File) {
		made := 0
		bytesEach := func(jobs int, speeds ...podSpeed) int {
			before := history.UsedBytes()
			for range jobs {
				typical := measure.NthJob(made)
				record, err := history.Get(p.run(typical, speeds[made%len(speeds)]))
				require.NoError(t, err)
				requireWholeRecord(t, typical, record)
				made++
			}
			return int(history.UsedBytes()-before) / jobs
		}
		// The first Jobs pay for each namespace's own pages in the indexes.
		bytesEach(400, ordinary)
		typical, halfSlow := bytesEach(600, ordinary), bytesEach(400, ordinary, slowToStart)
		t.Logf("a Job takes %d bytes, and %d if half of the pods are slow to start", typical, halfSlow)
		require.LessOrEqual(t, typical, measure.MaxJobBytes)
		require.LessOrEqual(t, int64(halfSlow)*measure.JobsPerDay*365, int64(measure.VolumeBytes))
		saved, err := history.Workloads()
		require.NoError(t, err)
		require.Empty(t, saved)
	})
}

// requireWholeRecord keeps the limit from being met by recording less.
func requireWholeRecord(t *testing.T, typical measure.Job, record *v1.RolloutRecord) {
	require.NotNil(t, record.Spec.Actor)
	require.Equal(t, typical.Labels, record.Spec.Labels)
	require.Len(t, record.Status.Ran, 1)
	require.NotEmpty(t, record.Status.Ran[0].Digest)
	require.Empty(t, record.Status.Running)
	if typical.Exit == 0 {
		require.Equal(t, v1.StateSucceeded, record.Status.State)
	} else {
		require.Equal(t, v1.StateFailed, record.Status.State)
		require.Contains(t, record.Status.Message, "code 1")
	}
}

func TestMemoryUnder10000JobsThatEndAndAreDeleted(t *testing.T) {
	const jobJSON = `{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "shop", "name": "NAME", "uid": "NAME", "generation": 1, "resourceVersion": "1"},
		"spec": {"selector": {}, "template": {}}, "status": {"conditions": [{"type": "Complete", "status": "True"}]}}`
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.staysFlat(100, func(batch int) {
			uid := func(n int) types.UID { return types.UID(fmt.Sprint("job-", batch, "-", n)) }
			for n := range 100 {
				w, err := workload.Parse(verdict.Job, named(jobJSON, uid(n)))
				require.NoError(t, err)
				b.putWorkload(b.Context(), w, true)
			}
			b.pass(time.Second)
			for n := range 100 {
				b.removeWorkload(b.Context(), uid(n), true)
			}
			b.pass(time.Minute)
		})
		newest, err := b.history.List(store.Filter{}, 1, "")
		require.NoError(t, err)
		require.Equal(t, v1.StateSucceeded, newest.Items[0].Status.State)
	})
}
