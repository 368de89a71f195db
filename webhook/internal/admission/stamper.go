package admission

import (
	"context"
	"errors"
	"slices"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

type stamper struct {
	kinds           verdict.Kinds
	signing         func() *keys.Signing
	now             func() time.Time
	namespaceLabels func(ctx context.Context, namespace string) map[string]string
}

func (s stamper) decide(ctx context.Context, req admission.Request) (admission.Response, error) {
	operations, err := s.patch(ctx, req)
	return admission.Patched("", operations...), err
}

// patch decides which stamp the object leaves admission with: a new one for a
// real change of the spec, and otherwise the stored one, whatever the request held.
func (s stamper) patch(ctx context.Context, req admission.Request) ([]jsonpatch.Operation, error) {
	creating, dryRun := req.Operation == admissionv1.Create, ptr.Deref(req.DryRun, false)
	object, stored, err := readVersions(req)
	if err != nil {
		return nil, err
	}

	own := stored.ownAnnotations()
	if s.onlyObserves(ctx, req, object, stored) {
		own = keptWhenObserving(req, object, stored)
	} else if !dryRun && req.SubResource == "" && !object.sameSpec(stored) {
		fresh, err := s.stamp(req, object, stored)
		if err != nil && !errors.Is(err, stamp.ErrTooLarge) {
			return nil, err
		}
		if fresh != nil {
			own = fresh
		}
	}
	if size(own) > object.room() {
		own = nil
	}
	operations := object.setOwnAnnotations(own)
	if _, probing := object.Metadata.Annotations[v1.AnnotationProbe]; probing && creating && dryRun {
		operations = append(operations, jsonpatch.NewOperation("add", annotationPath(v1.AnnotationProbe), v1.ProbeAnswered))
	}
	return operations, nil
}

// stamp returns new annotations, or none if the write is to keep the stored ones after all.
func (s stamper) stamp(req admission.Request, object, stored *objectJSON) (map[string]string, error) {
	w, err := object.parse(req, s.kinds)
	if err != nil {
		return nil, err
	}
	// The write that adds the opt-out label still reaches this webhook.
	if w.OptedOut || w.LeftOut {
		return nil, nil
	}
	now := s.now().UTC().Truncate(time.Millisecond)
	next := stamp.Stamp{
		Spec: w.Spec.Digest,
		Write: stamp.Write{
			ID:         stamp.NewID(now),
			Generation: 1,
			Time:       now,
			Actor:      actor(req, object, stored),
			Images:     w.Spec.Images,
			Template:   w.Spec.Template,
			Changes:    workload.Changes{workload.ChangeCreate},
			Zero:       w.ScaledToZero(),
		},
	}
	w.Namespace = req.Namespace

	if req.Operation != admissionv1.Create {
		old, err := stored.parse(req, s.kinds)
		if err != nil {
			return nil, err
		}
		// A stamp that does not verify is treated as missing.
		previous, _ := stamp.Verify(s.signing().Public, old)
		if w.Spec.Digest == old.Spec.Digest || repeats(previous, old, w) {
			return nil, nil
		}
		w.UID = old.UID // a PUT may leave it out
		next.Generation = old.Generation + 1
		next.Changes = w.Spec.ChangesFrom(old.Spec.Shape)
		if previous != nil {
			next.Follow(previous)
		}
		if next.Changes.NewTemplate() && !slices.ContainsFunc(next.Trail, func(earlier stamp.Write) bool { return earlier.Override == w.Override }) {
			next.Override = w.Override
		}
		next.Found = verdict.Found(old, &next)
	}

	signed, err := stamp.Sign(s.signing().Key, next, w, object.room())
	if err != nil {
		return nil, err
	}
	return map[string]string{v1.AnnotationID: next.ID, v1.AnnotationStamp: signed}, nil
}

// repeats reports whether w is a repeat of the last stamped write. A repeat differs from the stored object only by fields
// that the API server drops after admission, provided that no other write, such as a /scale, came in between.
func repeats(previous *stamp.Stamp, old, w *workload.Workload) bool {
	return previous != nil && previous.Spec == w.Spec.Digest && old.Generation <= previous.Generation &&
		// A StatefulSet's or DaemonSet's generation can lag its stamp by one, which would hide one write.
		w.Spec.Replicas == old.Spec.Replicas && slices.Equal(w.Spec.Images, old.Spec.Images)
}
