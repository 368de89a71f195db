package changes

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// byAutoscaler reports whether a change is a scale by the horizontal pod autoscaler, or by a controller such as KEDA's or Knative's.
func (c *Change) byAutoscaler() bool {
	if c.Type != Scaled || c.Actor == nil {
		return false
	}
	account, isAccount := strings.CutPrefix(c.Actor.Username, "system:serviceaccount:")
	return c.Actor.Username == "system:kube-controller-manager" ||
		(isAccount && slices.ContainsFunc([]string{"autoscaler", "keda-operator", "knative-serving:"}, func(word string) bool { return strings.Contains(account, word) }))
}

type workloadKey struct {
	cluster string
	uid     types.UID
}

func (c *Change) workloadKey() workloadKey { return workloadKey{c.Cluster, c.Workload.UID} }

// foldAutoscaling turns each workload's scales by autoscalers into the latest one, as long as nothing else happened to it between them.
// The changes are newest first.
func foldAutoscaling(changes []Change) []Change {
	folded, runs := changes[:0], map[workloadKey]int{}
	for _, c := range changes {
		switch i, inRun := runs[c.workloadKey()]; {
		case !c.byAutoscaler():
			delete(runs, c.workloadKey())
		case inRun:
			folded[i].Count = max(1, folded[i].Count) + max(1, c.Count)
			continue
		default:
			runs[c.workloadKey()] = len(folded)
		}
		folded = append(folded, c)
	}
	return folded
}
