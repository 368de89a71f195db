//go:build integration && full

package browser

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
)

func signingKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

// writer collects the commits of a past, whose times are given as ages.
type writer struct {
	now       time.Time
	commits   []commit
	workloads []*workload
}

type commit struct {
	at    time.Time
	batch store.Batch
}

type workload struct {
	*writer
	namespace string
	reference v1.WorkloadReference
	// latest is its latest rollout, template the one that brought its template, and serving the one whose pods are available.
	latest, template, serving *rollout
	deleted                   bool
}

type rollout struct {
	*workload
	id   string
	spec v1.RolloutRecordSpec
}

func (w *writer) ago(age time.Duration) time.Time { return w.now.Add(-age) }

func (w *writer) workload(namespace, kind, name string) *workload {
	one := &workload{writer: w, namespace: namespace, reference: v1.WorkloadReference{Kind: kind, Name: name, UID: measure.UID(namespace, name), NamespaceUID: measure.UID(namespace)}}
	w.workloads = append(w.workloads, one)
	return one
}

func (w *writer) gap(age, length time.Duration) {
	gap := &v1.Gap{Reason: v1.ReasonUnobserved, From: &metav1.Time{Time: w.ago(age)}, To: metav1.NewTime(w.ago(age - length))}
	w.commits = append(w.commits, commit{gap.To.Time, store.Batch{Gap: gap}})
}

func (w *workload) start(age time.Duration, cause v1.Cause, actor string, images []string, replicas *int32) *rollout {
	r := &rollout{workload: w, id: stamp.NewID(w.ago(age)), spec: v1.RolloutRecordSpec{
		Workload: w.reference, Cause: cause, Generation: 1, Images: images, TemplateDigest: fmt.Sprint(images),
		Actor: &v1.Actor{Username: actor, FieldManager: "kubectl"}, StartedAt: metav1.NewMicroTime(w.ago(age)),
	}}
	if before := w.latest; before != nil {
		r.spec.Generation, r.spec.Previous, r.spec.PreviousImages = before.spec.Generation+1, before.id, before.spec.Images
	}
	started := v1.Event{Time: r.spec.StartedAt, Type: v1.EventStarted, State: v1.StateProgressing, Reason: v1.ReasonStarted, Generation: r.spec.Generation, Replicas: replicas}
	w.latest, w.commits = r, append(w.commits, commit{w.ago(age), store.Batch{Entries: []store.Entry{{Record: r.id, Namespace: w.namespace, Spec: &r.spec, Event: started}}}})
	return r
}

// push starts a rollout of three pods with a new template.
func (w *workload) push(age time.Duration, actor string, images ...string) *rollout {
	if w.latest == nil {
		w.template = w.start(age, v1.CauseCreate, actor, images, nil)
		return w.template.event(time.Second, v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: 3, Updated: 3}})
	}
	w.template = w.start(age, v1.CauseTemplate, actor, images, nil)
	w.template.spec.ChangedPaths = []string{"spec.containers[app].image"}
	return w.template.event(time.Second, v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: 3, Updated: 1, Old: 3}})
}

func (w *workload) scaleToZero(age time.Duration, actor string) {
	w.start(age, v1.CauseScale, actor, w.latest.spec.Images, new(int32(0))).ends(time.Second, v1.StateSucceeded, v1.ReasonNoPods, "no pod is wanted")
}

// event adds an event, some time after the rollout's start.
func (r *rollout) event(after time.Duration, e v1.Event) *rollout {
	if e.Time = metav1.NewMicroTime(r.spec.StartedAt.Add(after)); e.Problem != nil {
		e.Problem.Since = e.Time
	}
	r.commits = append(r.commits, commit{e.Time.Time, store.Batch{Entries: []store.Entry{{Record: r.id, Event: e}}}})
	return r
}

func (r *rollout) ends(after time.Duration, state v1.State, reason, message string) *rollout {
	return r.event(after, v1.Event{Type: v1.EventStateChanged, State: state, Reason: reason, Message: message})
}

// completes brings up all of its pods, ends with an event, and stops the pods that served until then.
func (r *rollout) completes(after time.Duration, e v1.Event) *rollout {
	var running []v1.RunningImage
	for _, image := range r.spec.Images {
		running = append(running, v1.RunningImage{Image: image, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(image)))})
	}
	r.event(after-5*time.Second, v1.Event{Type: v1.EventRunning, Running: running})
	r.event(after-4*time.Second, v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: 3, Updated: 3, Ready: 2, Available: 2, Old: 1}})
	e.Message, e.Pods = "3 pods are updated and available", &v1.PodCounts{Wanted: 3, Updated: 3, Ready: 3, Available: 3}
	if old := r.serving; old != nil {
		old.event(r.spec.StartedAt.Sub(old.spec.StartedAt.Time)+after, v1.Event{Type: v1.EventRunning})
	}
	r.serving = r
	return r.event(after, e)
}

func (r *rollout) succeeds() *rollout {
	return r.completes(40*time.Second, v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded, Reason: v1.ReasonComplete})
}

func (r *rollout) fails(problem v1.Problem) *rollout {
	r.event(3*time.Second, v1.Event{Type: v1.EventProblemAppeared, Problem: &problem})
	return r.ends(2*time.Minute, v1.StateFailed, v1.ReasonDeadlineExceeded, "no progress for 2m0s; "+problem.Message)
}

// write stores the commits in a new file, each at its own time. With saved, the recorder's state says which workloads still exist.
func (w *writer) write(t *testing.T, installed time.Time, saved bool) string {
	path := filepath.Join(t.TempDir(), "history.db")
	slices.SortStableFunc(w.commits, func(a, b commit) int { return a.at.Compare(b.at) })
	last := &w.commits[len(w.commits)-1].batch
	last.Workloads = map[types.UID][]byte{}
	for _, one := range w.workloads {
		if saved && !one.deleted {
			last.Workloads[one.reference.UID] = fmt.Appendf(nil, `{"namespace": %q, "id": %q, "templateID": %q}`, one.namespace, one.latest.id, one.template.id)
		}
	}
	// The store dates its own beginning and its commits. The simulated clock starts in the year 2000.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(installed))
		file, err := store.Open(path)
		require.NoError(t, err)
		file.SignWith(signingKey)
		for _, c := range w.commits {
			time.Sleep(time.Until(c.at))
			refused, err := file.Append(c.batch)
			require.NoError(t, cmp.Or(append(refused, err)...))
		}
		require.NoError(t, file.Close())
	})
	return path
}
