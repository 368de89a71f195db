package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// The account imports nothing of Rollstamp's. It reads etcd itself, which puts all
// changes into one order and goes on while the API server is down.
const (
	// annotationWrite is USER/N, and new with each of the writers' writes but those to /scale.
	annotationWrite = "chaos.example.com/write"
	// labelLife ties pods to one workload, as opposed to a later one of that name.
	labelLife = "chaos.example.com/life"
	nodes     = 2
)

// life is one workload, from its creation to its deletion.
type life struct {
	kind, namespace, name string
	uid                   types.UID
	// versions has generation n at index n-1.
	versions     []version
	samples      []sample
	deleted      time.Time
	podHistories map[types.UID]*podHistory
	// creationFailed is true if a controller ever reported that it could not make one of its pods or ReplicaSets.
	creationFailed bool
	// deletionFailed is true if one reported that it could not delete one of its pods.
	deletionFailed bool
	jobHistory

	marker, stampID             string
	statusComplete, statusMixed bool
	pods                        map[string]*corev1.Pod
}

func (l *life) String() string { return fmt.Sprintf("%s/%s/%s", l.namespace, l.kind, l.name) }

// version is one generation. Each template has an image of its own.
type version struct {
	at     time.Time
	image  string
	wanted int32
	// paused is also true for a suspended Job or CronJob.
	paused bool
	// writer is empty for a write to /scale, and for the controller's own. id is empty unless this write was stamped.
	writer, id           string
	newTemplate, newSpec bool
	// ownsReplicas is true if the writers' field manager owns the count. The API server can drop that after a write to /scale that changes nothing.
	ownsReplicas bool
}

// sample is how the pods stood after one change.
type sample struct {
	at                  time.Time
	generation          int64
	updated, ready, old int32
	// pullErrors is how many of the updated pods cannot pull their image.
	pullErrors int
	// complete is what the pods show, and reported what the workload's status says.
	complete, reported bool
	// mixed is true if the status counts an old pod, or has yet to answer the write. It is all that a stamp sees, and it can trail the pods.
	mixed bool
}

type account struct {
	etcd *clientv3.Client

	mu       sync.Mutex
	lives    map[string]*life
	revision int64
	err      error
}

func follow(ctx context.Context, endpoint string) (*account, error) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Context: ctx, Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	a := &account{etcd: etcd, lives: map[string]*life{}}
	changes := etcd.Watch(ctx, "/", clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithCreatedNotify())
	<-changes
	go func() {
		for batch := range changes {
			a.mu.Lock()
			for _, event := range batch.Events {
				a.take(event, time.Now())
			}
			a.err = cmp.Or(a.err, batch.Err())
			a.mu.Unlock()
		}
	}()
	return a, nil
}

// catchUp returns once the account holds all that was committed before the call.
func (a *account) catchUp(ctx context.Context) error {
	marked, err := a.etcd.Put(ctx, "/chaos", "")
	if err != nil {
		return err
	}
	return until(ctx, "the account to catch up", func() (bool, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.revision >= marked.Header.Revision, a.err
	})
}

func (a *account) take(event *clientv3.Event, now time.Time) {
	a.revision = event.Kv.ModRevision
	key, value, deleted := string(event.Kv.Key), event.Kv.Value, event.Type == mvccpb.DELETE
	if resource := strings.Split(key+"//", "/")[2]; !slices.Contains([]string{"pods", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs", "events"}, resource) {
		return
	}
	if deleted {
		value = event.PrevKv.Value
	}
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
	if err != nil {
		a.err = fmt.Errorf("reading %s: %w", key, err)
		return
	}
	if e, isEvent := object.(*corev1.Event); isEvent {
		a.takeEvent(e)
		return
	}
	meta := object.(metav1.Object)
	if a.takeBatch(meta, deleted, now) {
		return
	}
	token := meta.GetLabels()[labelLife]
	l := a.lives[token]
	if l == nil {
		l = &life{kind: object.GetObjectKind().GroupVersionKind().Kind, namespace: meta.GetNamespace(), name: meta.GetName(), uid: meta.GetUID(), pods: map[string]*corev1.Pod{}}
		l.podHistories = map[types.UID]*podHistory{}
		a.lives[token] = l
	}
	pod, isPod := object.(*corev1.Pod)
	if isPod {
		l.notePod(pod, now)
	}
	switch {
	case !l.deleted.IsZero():
		return
	case isPod && (deleted || pod.DeletionTimestamp != nil):
		delete(l.pods, key)
	case isPod:
		l.pods[key] = pod
	case deleted:
		l.deleted, l.pods = now, nil
		return
	default:
		l.update(meta, now)
	}
	l.sample(now)
}

// takeEvent goes by UID, since an Event can be stored after its workload is gone.
// It also goes by name, since a Deployment's pods are refused to its ReplicaSets, whose names start with its own.
func (a *account) takeEvent(e *corev1.Event) {
	creation, deletion := e.Reason == "FailedCreate" || e.Reason == "ReplicaSetCreateError", e.Reason == "FailedDelete"
	if !creation && !deletion {
		return
	}
	for _, l := range a.lives {
		named := l.namespace == e.Namespace && l.deleted.IsZero() && strings.HasPrefix(e.InvolvedObject.Name+"-", l.name+"-")
		if named || l.uid == e.InvolvedObject.UID {
			l.creationFailed, l.deletionFailed = l.creationFailed || creation, l.deletionFailed || deletion
		}
	}
}

func (l *life) update(object metav1.Object, now time.Time) {
	v := version{at: now}
	var observed int64
	var counts []int32
	switch o := object.(type) {
	case *appsv1.Deployment:
		v.image, v.wanted, v.paused = o.Spec.Template.Spec.Containers[0].Image, *o.Spec.Replicas, o.Spec.Paused
		observed, counts = o.Status.ObservedGeneration, []int32{o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas}
	case *appsv1.StatefulSet:
		v.image, v.wanted = o.Spec.Template.Spec.Containers[0].Image, *o.Spec.Replicas
		observed, counts = o.Status.ObservedGeneration, []int32{o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas}
	case *appsv1.DaemonSet:
		v.image, v.wanted = o.Spec.Template.Spec.Containers[0].Image, nodes
		observed, counts = o.Status.ObservedGeneration, []int32{o.Status.CurrentNumberScheduled, o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable}
	}
	l.statusComplete = observed >= object.GetGeneration() && slices.Min(counts) == v.wanted && slices.Max(counts) == v.wanted
	l.statusMixed = observed < object.GetGeneration() || counts[0] > counts[1]
	v.ownsReplicas = slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && strings.Contains(string(entry.FieldsV1.GetRawBytes()), `"f:replicas"`)
	})
	l.noteVersion(object, v)
}

// noteVersion adds a version if the object has a new generation.
func (l *life) noteVersion(object metav1.Object, v version) {
	annotations := object.GetAnnotations()
	if marker := annotations[annotationWrite]; marker != l.marker {
		l.marker = marker
		v.writer, _, _ = strings.Cut(marker, "/")
	}
	if id := annotations["rollstamp.dev/id"]; id != l.stampID {
		l.stampID, v.id = id, id
	}
	if int(object.GetGeneration()) > len(l.versions) {
		var before version
		if len(l.versions) > 0 {
			before = l.versions[len(l.versions)-1]
		}
		v.newTemplate = v.image != before.image
		v.newSpec = v.writer != "" && (v.newTemplate || v.wanted != before.wanted || v.paused != before.paused)
		l.versions = append(l.versions, v)
	}
}

func (l *life) sample(now time.Time) {
	current := l.versions[len(l.versions)-1]
	s := sample{at: now, generation: int64(len(l.versions)), reported: l.statusComplete, mixed: l.statusMixed}
	for _, pod := range l.pods {
		if pod.Spec.Containers[0].Image != current.image {
			s.old++
			continue
		}
		s.updated++
		if hasCondition(pod, corev1.PodReady, corev1.ConditionTrue) {
			s.ready++
		}
		if cannotPull(pod) {
			s.pullErrors++
		}
	}
	s.complete = s.old == 0 && s.ready >= current.wanted
	l.samples = append(l.samples, s)
}
