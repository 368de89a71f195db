package verdict

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Revision is a ReplicaSet, a ControllerRevision, or a CronJob's Job.
type Revision struct {
	Name       string
	UID, Owner types.UID
	Number     int64
	// Created is in Unix seconds.
	Created int64
	// Hash is what the controller labels this revision's pods with or, for a Job, the digest of its pod template.
	Hash string
	// Template is the digest of its pod template, if that can be compared with the workload's.
	Template string
	// CreateError and DeleteError are why a ReplicaSet cannot create or delete its pods.
	CreateError, DeleteError string
	// Behind is true if the ReplicaSet controller has neither reached the replica count nor reported why not.
	Behind bool

	// wantsPods is true for a ReplicaSet that is not scaled to zero.
	wantsPods bool
	// placement is a checksum of the nodes that a DaemonSet's revision selects.
	placement uint32
	// run is set for a Job.
	run *jobRun
}

// ReduceRevision keeps what the rules need of a revision. It returns nil if no workload owns the revision.
// The object is raw JSON, so that fields newer than our Go types count in the digest.
func ReduceRevision(object *workload.Object) (*Revision, error) {
	owner := metav1.GetControllerOfNoCopy(&object.Metadata)
	if owner == nil {
		return nil, nil
	}
	// A workload can own other things than its revisions, which another watch may deliver.
	ownerKind, _ := KnownKinds.Find(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind)
	if ownerKind == nil || !KnownKinds.HasGroupOf(owner.APIVersion) || (ownerKind == CronJob) != (object.Kind == Job.String()) || ownerKind == Job {
		return nil, nil
	}
	revision := &Revision{Name: object.Metadata.Name, UID: object.Metadata.UID, Owner: owner.UID, Created: object.Metadata.CreationTimestamp.Unix()}
	if path := ownerKind.RevisionTemplatePath(); path != nil {
		shape, err := object.TemplateShapeAt(path)
		if err != nil {
			return nil, err
		}
		revision.Template = shape.Template
	}
	if err := ownerKind.(kind).readRevision(revision, object); err != nil {
		return nil, err
	}
	return revision, nil
}

// noRevisions is embedded by the kinds that keep no earlier templates.
type noRevisions struct{}

func (noRevisions) RevisionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{}
}
func (noRevisions) RevisionTemplatePath() []string                 { return nil }
func (noRevisions) readRevision(*Revision, *workload.Object) error { return nil }
func (noRevisions) isCurrent(*podSummary, *Revision) bool          { return false }
