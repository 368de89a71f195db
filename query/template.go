package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// Template returns a rollout's template. The history has only its digest, so it is read with the caller's rights
// from the workload, or from one of its ReplicaSets or ControllerRevisions. The error says why that is not possible.
func (c *Client) Template(ctx context.Context, r *v1.RolloutRecord) (json.RawMessage, error) {
	config, err := c.source.kubeconfig()
	if err != nil {
		return nil, fmt.Errorf("%s has only the history, which stores no template", c)
	} else if r.Spec.TemplateDigest == "" {
		return nil, fmt.Errorf("no template is recorded for %s", r.Name)
	}
	live, err := c.readWorkload(ctx, r)
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s has been deleted, and its revisions with it", wording.WorkloadName(r))
	case err != nil:
		return nil, errUnreadable(wording.WorkloadName(r), err)
	case live.Spec.Template == r.Spec.TemplateDigest:
		return live.Spec.TemplateJSON()
	case live.Kind.RevisionTemplatePath() == nil:
		return nil, fmt.Errorf("%s keeps no exact copy of its earlier templates", wording.WorkloadName(r))
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	template, err := restore.FindTemplate(ctx, client, live.Workload, func(shape workload.Shape) bool { return shape.Template == r.Spec.TemplateDigest })
	if errors.Is(err, restore.ErrPruned) {
		return nil, fmt.Errorf("the revision of rollout %s has been pruned by revisionHistoryLimit, or was never made", r.Name)
	} else if err != nil {
		return nil, errUnreadable(fmt.Sprintf("the %s of %s", live.Kind.RevisionResource().Resource, wording.WorkloadName(r)), err)
	}
	return template, nil
}

func errUnreadable(what string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you have no permission to read %s", what)
	}
	return fmt.Errorf("%s cannot be read: %w", what, protocol.Cause(err))
}
