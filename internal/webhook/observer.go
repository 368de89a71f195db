package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/stamp"
	"github.com/rollstamp/rollstamp/internal/witness"
)

// observer tells the recorder who tries to delete a workload or to write its /scale.
type observer struct {
	witness func(namespace string, attempt witness.Attempt)
}

func (o observer) decide(_ context.Context, req admission.Request) (admission.Response, error) {
	allowed := admission.Allowed("")
	if ptr.Deref(req.DryRun, false) {
		return allowed, nil
	}
	// A Scale has its workload's UID and resource version.
	old, err := readObject(req.OldObject.Raw)
	if err != nil {
		return allowed, err
	}
	change := witness.Change{Workload: old.Metadata.UID, From: old.Metadata.ResourceVersion, Delete: req.Operation == admissionv1.Delete}
	if !change.Delete {
		var stored, asked autoscalingv1.Scale
		if err := errors.Join(json.Unmarshal(req.OldObject.Raw, &stored), json.Unmarshal(req.Object.Raw, &asked)); err != nil {
			return allowed, fmt.Errorf("reading the scale: %w", err)
		}
		if change.Replicas = asked.Spec.Replicas; asked.Spec == stored.Spec {
			return allowed, nil
		}
	}
	who := actor(req, old, old)
	who.Groups = stamp.FitGroups(who.Groups)
	o.witness(req.Namespace, witness.Attempt{Change: change, Actor: who})
	return allowed, nil
}
