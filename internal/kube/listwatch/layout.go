package listwatch

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// layout is a Go type that an object's JSON is decoded into.
type layout interface{ content() *workload.Object }

type whole struct{ workload.Object }

func (w whole) content() *workload.Object { return &w.Object }

// custom keeps the object's JSON too, at the cost of a second pass over it.
type custom struct{ whole }

func (c *custom) UnmarshalJSON(raw []byte) error {
	object, err := workload.Read(bytes.Clone(raw))
	if err == nil {
		c.Object = *object
	}
	return err
}

// revision leaves out the managed fields, and the stamp that a ReplicaSet inherits. They are half of its JSON.
type revision struct {
	workload.Object
	Metadata struct {
		metav1.ObjectMeta
		ManagedFields skipped `json:"managedFields"`
		Annotations   struct {
			Stamp  skipped           `json:"rollstamp.dev/stamp"`
			Others map[string]string `json:",embed"` //nolint:staticcheck // version 2 of encoding/json has this option
		} `json:"annotations"`
	} `json:"metadata"`
}

func (r revision) content() *workload.Object {
	content := r.Object
	content.Metadata = r.Metadata.ObjectMeta
	content.Metadata.Annotations = r.Metadata.Annotations.Others
	return &content
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
