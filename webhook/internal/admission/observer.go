package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
)

// observer tells the recorder who attempts a change that carries no stamp.
type observer struct {
	kinds         verdict.Kinds
	reportAttempt func(namespace string, attempt attribution.Attempt)
}

func (o observer) decide(_ context.Context, req admission.Request) (admission.Response, error) {
	allowed := admission.Allowed("")
	if ptr.Deref(req.DryRun, false) {
		return allowed, nil
	}
	read := o.attemptToWrite
	if req.Operation == admissionv1.Delete || req.SubResource != "" {
		read = attemptToDeleteOrScale
	}
	attempt, err := read(req)
	if attempt != nil {
		attempt.Actor.Groups = stamp.FitGroups(attempt.Actor.Groups)
		o.reportAttempt(req.Namespace, *attempt)
	}
	return allowed, err
}

// attemptToWrite returns the attempt for a create or an update.
// A validating webhook sees the object as it would be stored, so a new object already has its UID.
func (o observer) attemptToWrite(req admission.Request) (*attribution.Attempt, error) {
	object, stored, err := readVersions(req)
	if err != nil {
		return nil, err
	}
	w, err := object.parse(req, o.kinds)
	if err != nil || w.LeftOut {
		return nil, err
	}
	change := attribution.Change{Workload: w.UID, From: stored.Metadata.ResourceVersion, Spec: w.Spec.Digest}
	return &attribution.Attempt{Change: change, Actor: actor(req, object, stored)}, nil
}

// attemptToDeleteOrScale returns nil for a scale that changes nothing.
func attemptToDeleteOrScale(req admission.Request) (*attribution.Attempt, error) {
	// A Scale has its workload's UID and resource version.
	old, err := readObject(req.OldObject.Raw)
	if err != nil {
		return nil, err
	}
	change := attribution.Change{Workload: old.Metadata.UID, From: old.Metadata.ResourceVersion, Delete: req.Operation == admissionv1.Delete}
	if !change.Delete {
		var stored, asked autoscalingv1.Scale
		if err := errors.Join(json.Unmarshal(req.OldObject.Raw, &stored), json.Unmarshal(req.Object.Raw, &asked)); err != nil {
			return nil, fmt.Errorf("reading the scale: %w", err)
		}
		if change.Replicas = asked.Spec.Replicas; asked.Spec == stored.Spec {
			return nil, nil
		}
	}
	return &attribution.Attempt{Change: change, Actor: actor(req, old, old)}, nil
}
