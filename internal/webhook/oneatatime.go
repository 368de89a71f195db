package webhook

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
	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/restore"
	"github.com/rollstamp/rollstamp/internal/stamp"
	"github.com/rollstamp/rollstamp/internal/verdict"
	"github.com/rollstamp/rollstamp/internal/workload"
)

const (
	// Both reads together stay within the chart's time-out for this webhook.
	recorderTimeout, revisionsTimeout = 3 * time.Second, 3 * time.Second
	askAgainAfter                     = 50 * time.Millisecond
	// earlierRollouts covers the templates that the recorder would call a rollback.
	earlierRollouts = 65
)

// oneAtATime refuses a new template while a rollout is under way.
type oneAtATime struct {
	signing func() *keys.Signing
	records query.Source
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
	if slices.ContainsFunc(trail, func(earlier stamp.Write) bool { return earlier.Template == w.Spec.Template }) {
		return allowed, nil
	}
	open := o.obstacleTo(ctx, w.Spec.Template, old, trail)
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
	if _, err := restore.FindTemplate(ctx, o.cluster, old, w.Spec.Template); !errors.Is(err, restore.ErrPruned) {
		return allowed, err
	}
	ref := strings.ToLower(string(w.Kind)) + "/" + w.Name
	return admission.Denied(fmt.Sprintf("namespace %[1]s takes one rollout at a time, and rollout %[2]s of %[3]s by %[4]s %[5]s. "+
		"Wait for it with: rollstamp wait -n %[1]s %[3]s. Or replace it on the record, after: kubectl annotate -n %[1]s %[3]s --overwrite %[6]s='%[2]s REASON'",
		req.Namespace, open.id, ref, query.ActorName(open.actor), open.standing, v1.AnnotationOverride)), nil
}

// obstacleTo returns nil if no rollout is under way, or if the recorder knows the template as an earlier one.
func (o oneAtATime) obstacleTo(ctx context.Context, template string, old *workload.Workload, trail []stamp.Write) *obstacle {
	ctx, cancel := context.WithTimeout(ctx, recorderTimeout)
	defer cancel()
	list := func(limit int64) ([]v1.RolloutRecord, error) {
		selector := fields.Set{v1.FieldWorkloadKind: string(old.Kind), v1.FieldWorkloadName: old.Name, v1.FieldWorkloadUID: string(old.UID)}
		page, err := o.records.List(ctx, old.Namespace, metav1.ListOptions{FieldSelector: selector.String(), Limit: limit})
		return page.Items, err
	}
	progressing := func(records []v1.RolloutRecord) bool {
		return len(records) > 0 && records[0].Status.State == v1.StateProgressing
	}

	records, err := list(1)
	// Whoever saw the workload's status complete a moment ago may be ahead of the verdict.
	for began := time.Now(); err == nil && progressing(records) && verdict.AtRest(old) && time.Since(began) < recorderTimeout/2; records, err = list(1) {
		time.Sleep(askAgainAfter)
	}
	if err == nil && progressing(records) {
		records, err = list(earlierRollouts)
	}
	switch {
	case err != nil || len(records) == 0:
		return unseen(old, trail)
	case !progressing(records), slices.ContainsFunc(records, func(r v1.RolloutRecord) bool { return r.Spec.TemplateDigest == template }):
		return nil
	}
	return &obstacle{id: records[0].Name, actor: records[0].Spec.Actor, standing: "is still Progressing"}
}

// unseen goes by the workload alone, so that the recorder's restart stops no write that could do no harm.
func unseen(old *workload.Workload, trail []stamp.Write) *obstacle {
	if verdict.AtRest(old) {
		return nil
	}
	// With no stamp to go by, any ID will do that stays the same while the user overrides it.
	open := &obstacle{id: stamp.DerivedID(old, 0), standing: "has not been seen to end, as the recorder is down or behind"}
	for _, write := range trail {
		if write.Changes.NewTemplate() && write.Template == old.Spec.Template {
			open.id, open.actor = write.ID, &write.Actor
		}
	}
	return open
}
