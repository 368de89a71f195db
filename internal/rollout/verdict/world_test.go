package verdict

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// world plays the recorder: it holds a view, a time and a rollout. Its revisions are named old and new.
type world struct {
	*testing.T
	Observation
	rollout Rollout
	now     time.Time
	events  []v1.Event
	// livePods is what a live read finds, if the cached pods are behind.
	livePods []*Pod
	wake     time.Time
}

func newWorld(t *testing.T, kind workload.Kind, cause v1.Cause, spec string) *world {
	t.Helper()
	w := &world{T: t, now: epoch, rollout: Begin(cause, false, epoch)}
	w.write(kind, spec, `{"observedGeneration": 2, "updateRevision": "new"}`)
	w.Revisions = []*Revision{
		{Name: "web-old", UID: "old", Hash: "old", Number: 1, Template: "another"},
		{Name: "web-new", UID: "new", Hash: "new", Number: 2, Template: w.Workload.Spec.Template},
	}
	return w
}

// write sets the workload, at generation 2, from the members of its spec and from its status.
func (w *world) write(kind workload.Kind, spec, status string) {
	w.Helper()
	parsed, err := workload.Parse(kind, fmt.Appendf(nil, `{
		"metadata": {"uid": "web", "generation": 2, "resourceVersion": "%d", "annotations": {"deprecated.daemonset.template.generation": "2"}},
		"spec": {%s, "template": {"spec": {"containers": [{"image": "app:2"}]}}}, "status": %s}`, w.now.UnixNano(), spec, status))
	require.NoError(w, err)
	w.Workload = parsed
}

// status replaces the workload's status and keeps its spec.
func (w *world) status(status string) {
	w.Helper()
	kind, spec := w.Workload.Kind, w.Workload.Spec
	w.write(kind, fmt.Sprintf(`"replicas": %d`, spec.Replicas), status)
	w.Workload.Spec = spec
}

// after moves time on, judges, and requires a state.
func (w *world) after(elapsed time.Duration, want v1.State) {
	w.Helper()
	w.now = w.now.Add(elapsed)
	d := Judge(w.rollout, w.Observation, w.now)
	w.rollout, w.wake, w.events = d.Rollout, d.Wake, append(w.events, d.Events...)
	if d.Confirm {
		live := w.Observation
		live.Confirmed = true
		if w.livePods != nil {
			live.Pods = w.livePods
		}
		d = Judge(w.rollout, live, w.now)
		w.rollout, w.events = d.Rollout, append(w.events, d.Events...)
	}
	require.Equal(w, want, w.rollout.State, "at %s: %+v", w.now.Sub(epoch), w.events)
}

func (w *world) last() v1.Event { return w.events[len(w.events)-1] }

func pending(name, revision string) *Pod {
	return &Pod{UID: types.UID(name + revision), Owner: types.UID(revision), name: name, hash: revision, node: "node-of-" + name, created: epoch.Add(-time.Hour)}
}

func ready(name, revision string) *Pod {
	p := pending(name, revision)
	p.ready, p.readySince = true, epoch
	return p
}

func terminating(p *Pod, graceEnds time.Duration) *Pod {
	p.deleted, p.graceEnds = epoch, epoch.Add(graceEnds)
	return p
}

func failing(p *Pod, kind v1.ProblemType) *Pod {
	p.problems = []v1.Problem{p.problem(kind, "Failing", "app", "it fails")}
	return p
}

// podFrom makes a pod of the new revision, created at the epoch, from the members of its spec and status in YAML.
func (w *world) podFrom(name, spec, status string) *Pod {
	w.Helper()
	var pod corev1.Pod
	require.NoError(w, yaml.UnmarshalStrict(fmt.Appendf(nil, `{metadata: {name: %[1]s, uid: %[1]s, creationTimestamp: %s}, spec: {%s}, status: {%s}}`, name, at(0), spec, status), &pod))
	p := ReducePod(&pod)
	p.Owner, p.hash = "new", "new"
	return p
}

// at is a time in YAML, some seconds after the epoch.
func at(seconds int) string {
	return `"` + epoch.Add(time.Duration(seconds)*time.Second).Format(time.RFC3339) + `"`
}

// until judges at each second up to one after the epoch, and requires a state throughout.
func (w *world) until(second int, want v1.State) {
	w.Helper()
	for w.now.Before(epoch.Add(time.Duration(second) * time.Second)) {
		w.after(time.Second, want)
	}
}
