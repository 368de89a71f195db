package postgres

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
)

// summary is a row of the table behind the view.
type summary struct {
	Start        uint64            `json:"start"`
	ID           string            `json:"id"`
	Namespace    string            `json:"namespace"`
	Kind         string            `json:"kind"`
	Name         string            `json:"name"`
	Cause        v1.Cause          `json:"cause"`
	Actor        string            `json:"actor,omitempty"`
	Images       []string          `json:"images"`
	Labels       map[string]string `json:"labels,omitempty"`
	StartedAt    metav1.MicroTime  `json:"started_at"`
	State        v1.State          `json:"state"`
	Reason       string            `json:"reason,omitempty"`
	Message      string            `json:"message,omitempty"`
	SupersededBy string            `json:"superseded_by,omitempty"`
	FinishedAt   *metav1.MicroTime `json:"finished_at,omitempty"`
	RecoveredAt  *metav1.MicroTime `json:"recovered_at,omitempty"`
	Running      []string          `json:"running"`
	Claims       v1.Claims         `json:"claims,omitempty"`
}

// Summarize implements [kv.Summarizer].
func (t *tx) Summarize(start uint64, r *v1.RolloutRecord) {
	if t.summaries[start] = nil; r == nil {
		return
	}
	spec, status := &r.Spec, &r.Status
	s := &summary{
		Start: start, ID: r.Name, Namespace: r.Namespace, Kind: spec.Workload.Kind, Name: spec.Workload.Name, Cause: spec.Cause,
		Images: append([]string{}, spec.Images...), Labels: spec.Labels, StartedAt: spec.StartedAt,
		State: status.State, Reason: status.Reason, Message: status.Message, SupersededBy: status.SupersededBy,
		FinishedAt: status.FinishedAt, RecoveredAt: status.RecoveredAt, Running: []string{}, Claims: status.Claims,
	}
	if spec.Actor != nil {
		s.Actor = spec.Actor.Username
	}
	for _, image := range status.Running {
		s.Running = append(s.Running, images.Pinned(image))
	}
	t.summaries[start] = s
}

// withoutZeros replaces NUL characters in JSON. PostgreSQL cannot store them as text, so one tenant's NUL would stop the recorder.
// The first pair skips escaped backslashes.
var withoutZeros = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)

func encodeSummaries(all map[uint64]*summary) (rows string, pruned []int64, err error) {
	kept := []*summary{}
	for start, s := range all {
		if s == nil {
			pruned = append(pruned, int64(start))
		} else {
			kept = append(kept, s)
		}
	}
	text, err := json.Marshal(kept)
	return withoutZeros.Replace(string(text)), pruned, err
}
