package notify

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// EventsName is the reserved name of the sink for Kubernetes Events.
const EventsName = "events"

const (
	maxEventBytes  = 1000
	forbiddenTries = 3
)

// Events is a sink that puts a Kubernetes Event on the workload.
// It does not use client-go's EventRecorder, which merges and drops Events.
type Events struct {
	Client corev1client.CoreV1Interface
}

func (Events) wants(m *message) bool { return m.isOfAppsKind() }

func (e Events) send(ctx context.Context, m *message) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	r, w := m.record, m.record.Spec.Workload
	kind, err := verdict.AppsKinds.Of(w)
	if err != nil {
		return refusal{err}
	}
	// A delayed Event must not reach a new namespace of the same name, which may be another tenant's.
	namespace, err := e.Client.Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{ResourceVersion: "0"})
	if apierrors.IsNotFound(err) || (err == nil && namespace.UID != w.NamespaceUID) {
		namespace, err = e.Client.Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) || (err == nil && namespace.UID != w.NamespaceUID) {
		return nil
	} else if err != nil {
		return err
	}

	at := metav1.NewTime(m.event.Time.Time)
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "rollstamp." + m.id(), Annotations: map[string]string{v1.AnnotationID: r.Name}},
		InvolvedObject: corev1.ObjectReference{APIVersion: kind.Resource().GroupVersion().String(), Kind: w.Kind, Namespace: r.Namespace, Name: w.Name, UID: w.UID},
		Type:           corev1.EventTypeNormal, Reason: "RolloutStarted", Source: corev1.EventSource{Component: "rollstamp"},
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
		Message: fmt.Sprintf("Rollout %s: %s by %s, with %s", r.Name, r.Spec.Cause, wording.ActorName(r.Spec.Actor), strings.Join(r.Spec.Images, ", ")),
	}
	if state := m.event.State; m.isEnd() {
		event.Reason, event.Message = "Rollout"+string(state), fmt.Sprintf("Rollout %s: %s", r.Name, cmp.Or(m.event.Message, m.event.Reason))
		if state == v1.StateFailed || state == v1.StateUnknown {
			event.Type = corev1.EventTypeWarning
		}
	}
	if source := r.Status.Source; source != nil {
		event.Message = strings.Replace(event.Message, ": ", " of "+wording.Commit(source.Commit)+": ", 1)
	}
	event.Message = verdict.ShortenTo(event.Message, maxEventBytes)
	switch _, err := e.Client.Events(r.Namespace).Create(ctx, event, metav1.CreateOptions{}); {
	case apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	// Retry a Forbidden from RBAC a few times, since an API server that is starting returns that for a moment.
	// Give up on any other at once, so that one tenant's quota does not delay the Events of others.
	case apierrors.IsForbidden(err) && (m.tries > forbiddenTries || !strings.Contains(err.Error(), "cannot create")), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return refusal{err}
	default:
		return err
	}
}
