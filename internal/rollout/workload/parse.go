package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// RevisionAnnotation numbers a Deployment's ReplicaSets. The Deployment carries its current one's.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// These are above anything that works, and bound what garbage can cost.
const (
	maxWordBytes  = 64
	maxImageBytes = 1 << 10
)

// clip copies, so that the rest of a long text can be freed.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// The wire types are the union of the three kinds, cut down to what is read.
type (
	wireSpec struct {
		Replicas                *int32                     `json:"replicas"`
		Selector                *metav1.LabelSelector      `json:"selector"`
		Paused                  bool                       `json:"paused"`
		MinReadySeconds         int32                      `json:"minReadySeconds"`
		ProgressDeadlineSeconds int32                      `json:"progressDeadlineSeconds"`
		PodManagementPolicy     string                     `json:"podManagementPolicy"`
		Ordinals                appsv1.StatefulSetOrdinals `json:"ordinals"`
		Strategy                wireStrategy               `json:"strategy"`
		UpdateStrategy          wireStrategy               `json:"updateStrategy"`
		Template                struct {
			Spec wirePodSpec `json:"spec"`
		} `json:"template"`
	}
	wireStrategy struct {
		Type          string `json:"type"`
		RollingUpdate struct {
			Partition int32              `json:"partition"`
			MaxSurge  intstr.IntOrString `json:"maxSurge"`
		} `json:"rollingUpdate"`
	}
	wirePodSpec struct {
		Containers     []wireContainer   `json:"containers"`
		InitContainers []wireContainer   `json:"initContainers"`
		NodeSelector   map[string]string `json:"nodeSelector"`
		Affinity       struct {
			NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity"`
		} `json:"affinity"`
	}
	wireContainer struct {
		Name           string    `json:"name"`
		Image          string    `json:"image"`
		ReadinessProbe *struct{} `json:"readinessProbe"`
	}
	wireStatus struct {
		ObservedGeneration     int64                        `json:"observedGeneration"`
		Replicas               int32                        `json:"replicas"`
		UpdatedReplicas        int32                        `json:"updatedReplicas"`
		AvailableReplicas      int32                        `json:"availableReplicas"`
		CurrentRevision        string                       `json:"currentRevision"`
		UpdateRevision         string                       `json:"updateRevision"`
		DesiredNumberScheduled int32                        `json:"desiredNumberScheduled"`
		CurrentNumberScheduled int32                        `json:"currentNumberScheduled"`
		UpdatedNumberScheduled int32                        `json:"updatedNumberScheduled"`
		NumberAvailable        int32                        `json:"numberAvailable"`
		NumberMisscheduled     int32                        `json:"numberMisscheduled"`
		Conditions             []appsv1.DeploymentCondition `json:"conditions"`
	}
)

// Object is a workload whose spec has yet to be read, which is most of the work.
type Object struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
	Status   wireStatus        `json:"status"`
}

// Read is the first half of [Parse].
func Read(raw []byte) (*Object, error) {
	var object Object
	if err := kjson.Unmarshal(raw, &object); err != nil {
		return nil, fmt.Errorf("reading the workload: %w", err)
	}
	return &object, nil
}

// Parse reads a workload from its JSON.
func Parse(kind Kind, raw []byte) (*Workload, error) {
	object, err := Read(raw)
	if err != nil {
		return nil, err
	}
	return object.Parse(kind)
}

// Parse is the second half.
func (object *Object) Parse(kind Kind) (*Workload, error) {
	spec, err := parseSpec(kind, object.Spec)
	if err != nil {
		return nil, fmt.Errorf("reading the spec of %s %q: %w", kind, object.Metadata.Name, err)
	}
	meta := object.Metadata
	w := &Workload{
		Kind:            kind,
		Namespace:       meta.Namespace,
		Name:            meta.Name,
		GenerateName:    meta.GenerateName,
		UID:             meta.UID,
		ResourceVersion: meta.ResourceVersion,
		Generation:      meta.Generation,
		Created:         meta.CreationTimestamp.Time,
		Deleting:        meta.DeletionTimestamp != nil,
		OptedOut:        meta.Labels[v1.LabelStamping] == v1.StampingDisabled,
		ID:              clip(meta.Annotations[v1.AnnotationID], maxWordBytes),
		Stamp:           meta.Annotations[v1.AnnotationStamp],
		Deadline:        clip(meta.Annotations[v1.AnnotationProgressDeadline], maxWordBytes),
		Override:        parseOverride(meta.Annotations[v1.AnnotationOverride]),
		Revision:        meta.Annotations[RevisionAnnotation],
		ObserveOnly:     meta.Labels[v1.LabelStamping] == v1.StampingObserve || HasObservedManager(meta.ManagedFields),
		Provenance:      provenanceOf(&meta),
		Spec:            spec,
		Status:          object.Status.reduce(kind, spec),
	}
	w.ReplicasSetInSpec, w.ReplicasSetByScale = replicasSetBy(meta.ManagedFields)
	w.templateManager, w.TemplateWritten = lastTemplateWriter(meta.ManagedFields)
	if w.ScaledToZero() {
		w.zeroManagers = zeroManagers(&meta)
	}
	if kind == DaemonSet {
		w.Revision = meta.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	return w, nil
}

// ParseObject reads a workload from an untyped object.
func ParseObject(kind Kind, object runtime.Unstructured) (*Workload, error) {
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return Parse(kind, raw)
}

func parseSpec(kind Kind, raw []byte) (Spec, error) {
	var wire wireSpec
	if err := kjson.Unmarshal(raw, &wire); err != nil {
		return Spec{}, err
	}
	pod, strategy := wire.Template.Spec, wire.UpdateStrategy
	if kind == Deployment {
		strategy = wire.Strategy
	}
	spec := Spec{
		Shape:            Shape{Partition: strategy.RollingUpdate.Partition, FirstOrdinal: wire.Ordinals.Start},
		Selector:         wire.Selector,
		Paused:           wire.Paused,
		Strategy:         strategy.Type,
		Parallel:         wire.PodManagementPolicy == string(appsv1.ParallelPodManagement),
		MinReady:         time.Duration(wire.MinReadySeconds) * time.Second,
		ProgressDeadline: time.Duration(wire.ProgressDeadlineSeconds) * time.Second,
		raw:              raw,
	}
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		if image := clip(container.Image, maxImageBytes); !slices.Contains(spec.Images, image) {
			spec.Images = append(spec.Images, image)
		}
	}
	for _, container := range pod.Containers {
		if container.ReadinessProbe == nil {
			spec.WithoutProbe = append(spec.WithoutProbe, clip(container.Name, maxWordBytes))
		}
	}
	if kind == DaemonSet {
		surge, _ := intstr.GetScaledValueFromIntOrPercent(&strategy.RollingUpdate.MaxSurge, 100, true)
		spec.Surges = surge > 0
		spec.NodeSelector, spec.NodeAffinity = pod.NodeSelector, pod.Affinity.NodeAffinity
	} else {
		spec.Replicas = ptr.Deref(wire.Replicas, 1)
	}
	err := digestSpec(raw, &spec.Shape)
	return spec, err
}

func (s wireStatus) reduce(kind Kind, spec Spec) Status {
	if kind == DaemonSet {
		return Status{
			ObservedGeneration: s.ObservedGeneration,
			Wanted:             s.DesiredNumberScheduled,
			Current:            s.CurrentNumberScheduled,
			Updated:            s.UpdatedNumberScheduled,
			Available:          s.NumberAvailable,
			Misscheduled:       s.NumberMisscheduled,
		}
	}
	status := Status{
		ObservedGeneration: s.ObservedGeneration,
		Wanted:             spec.Replicas,
		Current:            s.Replicas,
		Updated:            s.UpdatedReplicas,
		Available:          s.AvailableReplicas,
		CurrentRevision:    s.CurrentRevision,
		UpdateRevision:     s.UpdateRevision,
	}
	for _, condition := range s.Conditions {
		if condition.Reason == "ReplicaSetCreateError" {
			status.ReplicaSetError = condition.Message
		}
		if condition.Type == appsv1.DeploymentProgressing {
			status.Rolling = slices.Contains([]string{"NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated"}, condition.Reason)
			status.Stalled = condition.Reason == v1.ReasonDeadlineExceeded
		}
	}
	return status
}
