package eventloop

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// jsonOf returns the JSON of an object from [listwatch.JSON] or from the dynamic client.
func jsonOf(object object) (*workload.Object, error) {
	if read, isJSON := object.(*listwatch.Object); isJSON {
		return read.Content, nil
	}
	return workload.ReadObject(object.(*unstructured.Unstructured))
}

func reduceWorkload(kind workload.Kind, object object) *workload.Workload {
	var w *workload.Workload
	content, err := jsonOf(object)
	if err == nil {
		w, err = content.Parse(kind)
	}
	if err != nil {
		// Keep a stub, since a workload that is missing from a list would be taken for deleted.
		w = &workload.Workload{
			Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
			Created: object.GetCreationTimestamp().Time, Deleting: object.GetDeletionTimestamp() != nil, Unreadable: err,
		}
	}
	return w
}

func reduceRevision(object object) (engine.Owned[*verdict.Revision], error) {
	var revision *verdict.Revision
	content, err := jsonOf(object)
	if err == nil {
		revision, err = verdict.ReduceRevision(content)
	}
	if revision == nil {
		return engine.Owned[*verdict.Revision]{UID: object.GetUID()}, err
	}
	return engine.Owned[*verdict.Revision]{UID: revision.UID, Owner: revision.Owner, Value: revision}, nil
}

func (r *Recorder) reducePod(pod *corev1.Pod) engine.Owned[*verdict.Pod] {
	if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || !r.judged.Kinds.HasGroupOf(owner.APIVersion) {
		return engine.Owned[*verdict.Pod]{UID: pod.UID}
	}
	reduced := verdict.ReducePod(pod)
	return engine.Owned[*verdict.Pod]{UID: pod.UID, Owner: reduced.Owner, Value: reduced}
}

func reduceEvent(event *corev1.Event) engine.Owned[*verdict.Warning] {
	warning := verdict.ReduceEvent(event)
	if warning == nil {
		return engine.Owned[*verdict.Warning]{UID: event.UID}
	}
	return engine.Owned[*verdict.Warning]{UID: event.UID, Owner: warning.Object, Value: warning}
}

type node struct {
	name   string
	labels map[string]string
	down   bool
}

func reduceNode(object *corev1.Node) node {
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return node{name: object.Name, labels: object.Labels, down: !ready}
}
