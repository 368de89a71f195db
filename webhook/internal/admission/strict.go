package admission

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// strict refuses a write to the spec that the recorder would credit to nobody.
type strict struct {
	signing func() *keys.Signing
}

func (s strict) decide(_ context.Context, req admission.Request) (admission.Response, error) {
	old, w, err := parseVersions(req)
	if err != nil || w.Spec.Digest == old.Spec.Digest {
		return admission.Allowed(""), err
	}
	if err := s.check(req, old, w); err != nil {
		return admission.Denied(fmt.Sprintf("namespace %s is strict, and this write has no valid stamp: %v", req.Namespace, err)), nil
	}
	return admission.Allowed(""), nil
}

func (s strict) check(req admission.Request, old, w *workload.Workload) error {
	if w.OptedOut {
		return fmt.Errorf("the workload has the label %s=%s; remove it", v1.LabelStamping, v1.StampingDisabled)
	}
	signed, err := stamp.Verify(s.signing().Public, w)
	if err != nil || signed.ID == old.ID || signed.Generation != old.Generation+1 || signed.Actor.Username != req.UserInfo.Username {
		return errors.New("the stamping webhook did not answer, the namespace has opted out of it, " +
			"or the workload's annotations leave no room; try again, and then run: rollstamp doctor -n " + req.Namespace)
	}
	return nil
}

// parseVersions returns the workload before and after a write. Before a create it is empty.
func parseVersions(req admission.Request) (old, w *workload.Workload, err error) {
	object, stored, err := readVersions(req)
	if err == nil {
		w, err = object.parse(req, verdict.AppsKinds)
	}
	if err != nil || req.Operation == admissionv1.Create {
		return &workload.Workload{}, w, err
	}
	old, err = stored.parse(req, verdict.AppsKinds)
	return old, w, err
}
