package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	// Both reads together stay within the chart's time-out for this webhook.
	recorderTimeout, revisionsTimeout = 3 * time.Second, 3 * time.Second
	askAgainAfter                     = 50 * time.Millisecond
	// earlierRollouts is how many records are read. It covers the templates that the recorder would recognise as a rollback.
	earlierRollouts = 65
)

// oneAtATime refuses a new template while a rollout is under way.
type oneAtATime struct {
	signing func() *keys.Signing
	records protocol.Source
	cluster dynamic.Interface
}

// obstacle is the rollout that a write would cut short.
type obstacle struct {
	id       string
	actor    *v1.Actor
	standing string
}

func (o oneAtATime) decide(ctx context.Context, req admission.Request) (admission.Response, error) {
	allowed := admission.Allowed("")
	old, w, err := parseVersions(req)
	if err != nil || old.UID == "" || w.Spec.Template == old.Spec.Template || old.Spec.Paused {
		return allowed, err
	}
	var trail []stamp.Write
	if signed, err := stamp.Verify(o.signing().Public, old); err == nil {
		trail = signed.Writes()
	}
	// A Helm rollback keeps the restartedAt annotation of a restart in between, so compare templates without it too.
	restart := w.Spec.Unrestarted == old.Spec.Unrestarted
	isEarlier := func(template string) bool {
		return template == w.Spec.Template || (!restart && template == w.Spec.Unrestarted)
	}
	if slices.ContainsFunc(trail, func(earlier stamp.Write) bool { return isEarlier(earlier.Template) }) {
		return allowed, nil
	}
	open := o.obstacleTo(ctx, isEarlier, old, trail)
	if open == nil {
		return allowed, nil
	}
	if w.Override.Rollout == open.id {
		allowed.AuditAnnotations = map[string]string{"overrode": open.id}
		return allowed, nil
	}
	ctx, cancel := context.WithTimeout(ctx, revisionsTimeout)
	defer cancel()
	// What may be a rollback is let through.
	retained := func(shape workload.Shape) bool {
		return isEarlier(shape.Template) || (!restart && isEarlier(shape.Unrestarted))
	}
	if _, err := restore.FindTemplate(ctx, o.cluster, old, retained); !errors.Is(err, restore.ErrPruned) {
		return allowed, err
	}
	return admission.Denied(open.refusal(req.Namespace, w)), nil
}

func (o *obstacle) refusal(namespace string, w *workload.Workload) string {
	ref, subject := strings.ToLower(w.Kind.String())+"/"+w.Name, "rollout "+o.id
	if o.id == workload.Unseen {
		subject = "the latest rollout"
	}
	text := fmt.Sprintf("namespace %s takes one rollout at a time, and %s of %s by %s %s. ", namespace, subject, ref, wording.ActorName(o.actor), o.standing)
	if w.Override.Rollout != "" {
		text += fmt.Sprintf("The workload's override is for %q, which is not that one. ", w.Override.Rollout)
	}
	return text + fmt.Sprintf("Wait for it with: rollstamp wait -n %[1]s %[2]s. Or replace it on the record, after: kubectl annotate -n %[1]s %[2]s --overwrite %[3]s='%[4]s REASON'",
		namespace, ref, v1.AnnotationOverride, o.id)
}

// obstacleTo returns nil if no rollout is under way, or if the recorder knows the template as an earlier one.
func (o oneAtATime) obstacleTo(ctx context.Context, isEarlier func(template string) bool, old *workload.Workload, trail []stamp.Write) *obstacle {
	ctx, cancel := context.WithTimeout(ctx, recorderTimeout)
	defer cancel()
	list := func(limit int64) ([]v1.RolloutRecord, error) {
		selector := fields.Set{v1.FieldWorkloadKind: old.Kind.String(), v1.FieldWorkloadName: old.Name, v1.FieldWorkloadUID: string(old.UID)}
		page, err := o.records.List(ctx, old.Namespace, metav1.ListOptions{FieldSelector: selector.String(), Limit: limit})
		return page.Items, err
	}
	progressing := func(records []v1.RolloutRecord) bool {
		return len(records) > 0 && records[0].Status.State == v1.StateProgressing
	}

	records, err := list(1)
	// A client that has just seen the workload's status complete may be ahead of the recorder, so wait briefly for the verdict.
	for began := time.Now(); err == nil && progressing(records) && verdict.AtRest(old) && time.Since(began) < recorderTimeout/2; records, err = list(1) {
		time.Sleep(askAgainAfter)
	}
	if err == nil && progressing(records) {
		records, err = list(earlierRollouts)
	}
	switch {
	case err != nil || len(records) == 0:
		return unseen(old, trail)
	case !progressing(records), scalesAFailure(records), slices.ContainsFunc(records, func(r v1.RolloutRecord) bool { return isEarlier(r.Spec.TemplateDigest) }):
		return nil
	}
	return &obstacle{id: records[0].Name, actor: records[0].Spec.Actor, standing: "is still Progressing"}
}

// scalesAFailure reports whether the newest record only scales a template that has failed.
// A write that fixes the template must not wait for that rollout.
func scalesAFailure(records []v1.RolloutRecord) bool {
	for i := 1; i < len(records) && records[i-1].Spec.Cause == v1.CauseScale; i++ {
		if status := records[i].Status; status.State == v1.StateFailed && status.RecoveredAt == nil {
			return true
		}
	}
	return false
}

// unseen finds the obstacle from the workload's status and stamp alone, for when the recorder has no answer.
// That way a restart of the recorder blocks few writes.
func unseen(old *workload.Workload, trail []stamp.Write) *obstacle {
	if verdict.AtRest(old) || (old.Observed() && old.Status.Stalled) {
		return nil
	}
	open := &obstacle{id: workload.Unseen, standing: "is not complete, and the recorder is down or behind"}
	for _, write := range trail {
		if write.Changes.NewTemplate() && write.Template == old.Spec.Template {
			open.id, open.actor = write.ID, &write.Actor
		}
	}
	return open
}
