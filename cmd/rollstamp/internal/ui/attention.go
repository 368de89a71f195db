package ui

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// maxCurrent is two records each for 25,000 workloads.
const maxCurrent = 50_000

type attentionAnswer struct {
	// Items are the worst first, and then the newest.
	Items []concern `json:"items"`
	// Workloads is how many were looked at. Partial is true if there are more.
	Workloads int  `json:"workloads"`
	Partial   bool `json:"partial,omitempty"`
}

// concern is a workload that is failed, unhealthy, held or progressing now, and the rollout that says so.
type concern struct {
	Rollout  *brief         `json:"rollout"`
	Level    severity.Level `json:"level"`
	Since    time.Time      `json:"since"`
	Message  string         `json:"message,omitempty"`
	Problems []v1.Problem   `json:"problems,omitempty"`
	Pods     *v1.PodCounts  `json:"pods,omitempty"`
}

func (c Config) attention(r *http.Request) (*attentionAnswer, error) {
	s, err := c.selection(r.Context(), r.URL.Query())
	if err != nil {
		return nil, err
	}
	// A workload is judged by both of its current records, even if the filters match only one.
	whole := selection{s.namespace, maps.Clone(s.terms)}
	maps.DeleteFunc(whole.terms, func(field, _ string) bool { return !strings.HasPrefix(field, "spec.workload.") })
	all, err := c.list(r.Context(), whole.with(v1.FieldCurrent, "true"), maxCurrent)
	matching := all
	if err == nil && len(whole.terms) < len(s.terms) {
		matching, err = c.list(r.Context(), s.with(v1.FieldCurrent, "true"), maxCurrent)
	}
	if err != nil {
		return nil, err
	}
	workloads, a := byWorkload(all.Items), &attentionAnswer{Items: []concern{}, Partial: all.Continue != "" || matching.Continue != ""}
	for key := range byWorkload(matching.Items) {
		if a.Workloads++; workloads[key] == nil {
			continue // it is newer than the first list
		}
		if found := concernOf(workloads[key]); found != nil {
			a.Items = append(a.Items, *found)
		}
	}
	slices.SortFunc(a.Items, func(a, b concern) int {
		return cmp.Or(a.Level.Rank()-b.Level.Rank(), b.Since.Compare(a.Since), cmp.Compare(a.Rollout.ID, b.Rollout.ID))
	})
	return a, nil
}

// workloadKey includes the cluster, since a cloned cluster has the same UIDs.
type workloadKey struct {
	cluster string
	uid     types.UID
}

func byWorkload(records []v1.RolloutRecord) map[workloadKey][]*v1.RolloutRecord {
	workloads := map[workloadKey][]*v1.RolloutRecord{}
	for i := range records {
		key := workloadKey{records[i].Spec.Cluster, records[i].Spec.Workload.UID}
		workloads[key] = append(workloads[key], &records[i])
	}
	return workloads
}

// concernOf takes a workload's current records, newest first, and returns nil if all is well.
func concernOf(current []*v1.RolloutRecord) *concern {
	latest, template := current[0], current[len(current)-1]
	level := severity.Of(latest)
	switch {
	case latest.Status.WorkloadDeletedAt != nil:
		return nil
	case level == severity.Level(v1.StateFailed):
		return concernAbout(latest, level)
	// Scaling does not mend a template, unless its pods then came up.
	case severity.Of(template) == severity.Level(v1.StateFailed) && !timeline.RanPods(latest):
		found := concernAbout(template, severity.Of(template))
		found.Message, found.Pods = found.Message+"; it has been scaled since, in rollout "+latest.Name, nil
		return found
	case level == severity.Unhealthy:
		problem := *latest.Status.Unhealthy
		// Scales come and go, so the one to open is the rollout that brought the template.
		return &concern{Rollout: briefOf(template), Level: level, Since: problem.Since.Time, Message: "it had rolled out, and then its pods began to fail", Problems: []v1.Problem{problem}}
	case !latest.Status.State.Final():
		return concernAbout(latest, severity.Level(latest.Status.State))
	}
	return nil
}

func concernAbout(r *v1.RolloutRecord, level severity.Level) *concern {
	found := &concern{
		Rollout: briefOf(r), Level: level, Since: cmp.Or(r.Status.FinishedAt, &r.Spec.StartedAt).Time, Message: r.Status.Message, Pods: r.Status.Pods,
		Problems: slices.DeleteFunc(slices.Clone(r.Status.Problems), verdict.MerelyWaiting),
	}
	if found.Message == "" && len(found.Problems) == 0 && len(r.Status.Problems) > 0 {
		found.Message = r.Status.Problems[0].Message // what it is waiting for
	}
	if r.Status.State == v1.StateFailed && len(found.Problems) > 0 {
		found.Message = wording.BriefFailure(r.Status.Reason, r.Status.Message)
	}
	return found
}
