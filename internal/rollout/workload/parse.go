package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// RevisionAnnotation numbers a Deployment's ReplicaSets. The Deployment carries its current one's.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// These limits exceed any valid value, and bound the memory that an invalid one can take.
const (
	maxWordBytes  = 64
	maxImageBytes = 1 << 10
)

// clip truncates text to limit. The result is a copy, so that the long original can be freed.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// CommonSpec is the part of a spec that every kind has. A kind embeds it in the type that it reads its own spec into.
type CommonSpec struct {
	Selector        *metav1.LabelSelector `json:"selector"`
	MinReadySeconds int32                 `json:"minReadySeconds"`
	Template        struct {
		Spec podSpec `json:"spec"`
	} `json:"template"`
}

type (
	podSpec struct {
		Containers     []containerSpec   `json:"containers"`
		InitContainers []containerSpec   `json:"initContainers"`
		NodeSelector   map[string]string `json:"nodeSelector"`
		Affinity       struct {
			NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity"`
		} `json:"affinity"`
	}
	containerSpec struct {
		Name           string    `json:"name"`
		Image          string    `json:"image"`
		ReadinessProbe *struct{} `json:"readinessProbe"`
	}
)

// Object is a workload whose spec has yet to be read, which is most of the work.
type Object struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
	Status   json.RawMessage   `json:"status"`
}

// Read decodes a workload's metadata, and leaves the spec and status as raw JSON for [Object.Parse].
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

// Parse reads the spec and status, and returns the reduced workload.
func (object *Object) Parse(kind Kind) (*Workload, error) {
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
		ObserveOnly:     meta.Labels[v1.LabelStamping] == v1.StampingObserve || HasObservedManager(meta.ManagedFields),
		Provenance:      provenanceOf(&meta),
	}
	if err := kind.Read(w, object); err != nil {
		return nil, fmt.Errorf("reading the spec of %s %q: %w", kind, meta.Name, err)
	}
	w.ReplicasSetInSpec, w.ReplicasSetByScale = replicasSetBy(meta.ManagedFields)
	w.templateManager, w.TemplateWritten = lastTemplateWriter(meta.ManagedFields)
	if w.ScaledToZero() {
		w.zeroManagers = zeroManagers(&meta)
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

// Unmarshal reads the spec and the status into a kind's own types, and returns the common part of the spec with its digests.
func (object *Object) Unmarshal(spec interface{ common() *CommonSpec }, status any) (Spec, error) {
	if err := kjson.Unmarshal(object.Spec, spec); err != nil {
		return Spec{}, err
	}
	if len(object.Status) > 0 {
		if err := kjson.Unmarshal(object.Status, status); err != nil {
			return Spec{}, err
		}
	}
	common := spec.common()
	pod := common.Template.Spec
	read := Spec{Selector: common.Selector, MinReady: time.Duration(common.MinReadySeconds) * time.Second, raw: object.Spec}
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		if image := clip(container.Image, maxImageBytes); !slices.Contains(read.Images, image) {
			read.Images = append(read.Images, image)
		}
	}
	for _, container := range pod.Containers {
		if container.ReadinessProbe == nil {
			read.WithoutProbe = append(read.WithoutProbe, clip(container.Name, maxWordBytes))
		}
	}
	err := digestSpec(object.Spec, &read.Shape)
	return read, err
}

func (s *CommonSpec) common() *CommonSpec { return s }
