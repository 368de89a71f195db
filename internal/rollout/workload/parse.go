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
	"github.com/rollstamp/rollstamp/internal/fastjson"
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
	Kind     string            `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
	Status   json.RawMessage   `json:"status"`
	// A ControllerRevision has Data and Revision in place of a spec and a status.
	Data     json.RawMessage `json:"data"`
	Revision json.RawMessage `json:"revision"`

	raw []byte
}

// JSON returns the whole object, if it comes from [Read] or [ReadObject]. Objects of custom kinds always do.
func (object *Object) JSON() []byte { return object.raw }

// Read decodes a workload's metadata, and leaves the spec and status as raw JSON for [Object.Parse].
func Read(raw []byte) (*Object, error) {
	object := Object{raw: raw}
	if err := fastjson.Unmarshal(raw, &object); err != nil {
		return nil, fmt.Errorf("reading the workload: %w", err)
	}
	return &object, nil
}

// ReadObject is [Read] for an untyped object.
func ReadObject(object runtime.Unstructured) (*Object, error) {
	raw, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return Read(raw)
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
	w.templateManager, w.TemplateWritten = lastWriter(meta.ManagedFields, "template")
	if report := w.Status.Report; report != nil && report.Undated {
		_, w.SpecWritten = lastWriter(meta.ManagedFields, "spec")
		_, w.StatusWritten = lastWriter(meta.ManagedFields, "status")
	}
	if w.ScaledToZero() {
		w.zeroManagers = zeroManagers(&meta)
	}
	return w, nil
}

// ParseObject reads a workload from an untyped object.
func ParseObject(kind Kind, object runtime.Unstructured) (*Workload, error) {
	read, err := ReadObject(object)
	if err != nil {
		return nil, err
	}
	return read.Parse(kind)
}

// Unmarshal reads the spec and the status into a kind's own types, and returns the common part of the spec with its digests.
func (object *Object) Unmarshal(spec interface{ common() *CommonSpec }, status any) (Spec, error) {
	if err := object.DecodeTyped(spec, status); err != nil {
		return Spec{}, err
	}
	common := spec.common()
	read := Spec{Selector: common.Selector, MinReady: time.Duration(common.MinReadySeconds) * time.Second, raw: object.Spec}
	read.Images, read.WithoutProbe = common.Template.Spec.images(), common.Template.Spec.withoutProbe()
	err := digestSpec(object.Spec, &read.Shape)
	return read, err
}

// Decode reads the spec and the status into a kind's own types, which may have fields of type any.
func (object *Object) Decode(spec, status any) error {
	return object.decode(kjson.Unmarshal, spec, status)
}

// DecodeTyped is a faster [Object.Decode], for types that have no such field.
func (object *Object) DecodeTyped(spec, status any) error {
	return object.decode(fastjson.Unmarshal, spec, status)
}

func (object *Object) decode(unmarshal func([]byte, any) error, spec, status any) error {
	if err := unmarshal(object.Spec, spec); err != nil || len(object.Status) == 0 {
		return err
	}
	return unmarshal(object.Status, status)
}

func (pod podSpec) images() (images []string) {
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		if image := clip(container.Image, maxImageBytes); !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return images
}

func (pod podSpec) withoutProbe() (names []string) {
	for _, container := range pod.Containers {
		if container.ReadinessProbe == nil {
			names = append(names, clip(container.Name, maxWordBytes))
		}
	}
	return names
}

func (s *CommonSpec) common() *CommonSpec { return s }
