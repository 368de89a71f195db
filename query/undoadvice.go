package query

import (
	"fmt"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// refuseUndo says how to go back, for a rollout that Rollstamp does not undo itself. It returns nil for any other.
func refuseUndo(r *v1.RolloutRecord, force bool) error {
	name := wording.WorkloadName(r)
	switch kind, _ := verdict.KnownKinds.Of(r.Spec.Workload); {
	case kind == verdict.Job:
		return fmt.Errorf("what a Job has done cannot be undone; to stop %s, run `kubectl delete %[1]s -n %s`", name, r.Namespace)
	case kind == verdict.ArgoRollout:
		return fmt.Errorf("%s; %s", "Argo Rollouts manages "+name, argoAdvice(r.Spec.Workload.Name, r.Namespace))
	case r.Spec.Workload.Group != "":
		return fmt.Errorf("%s keeps no earlier template that Rollstamp could restore; deploy the former one again from its source", name)
	case force:
		return nil
	}
	for _, owner := range r.Spec.Owners {
		switch _, delegate, _ := strings.Cut(owner.Name, "/"); owner.Kind {
		case workload.OwnerArgoRollout:
			return fmt.Errorf("%s runs the pods of %s; %s, or pass --force", "Argo Rollouts", name, argoAdvice(delegate, r.Namespace))
		case workload.OwnerFlagger:
			return fmt.Errorf("%s runs the canaries of %s, and itself rolls back one that fails; to put the former template back too, run `kubectl rollout undo %[2]s -n %s`, or pass --force",
				"Flagger", name, r.Namespace)
		}
	}
	return nil
}

func argoAdvice(rollout, namespace string) string {
	return fmt.Sprintf("run `kubectl argo rollouts undo %s -n %s`, or `kubectl argo rollouts abort %[1]s -n %[2]s` to stop a canary", rollout, namespace)
}
