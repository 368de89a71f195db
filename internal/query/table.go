package query

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const wide = 1

var columns = []metav1.TableColumnDefinition{
	{Name: "ID", Type: "string", Format: "name", Description: "The rollout ID."},
	{Name: "Workload", Type: "string", Description: "The object that was written."},
	{Name: "Cause", Type: "string", Description: "What kind of write it was."},
	{Name: "State", Type: "string", Description: "How the rollout stands."},
	{Name: "Images", Type: "string", Description: "The images of its template."},
	{Name: "Actor", Type: "string", Description: "Who made the write."},
	{Name: "Age", Type: "string", Description: "How long ago it started."},
	{Name: "Generation", Type: "integer", Priority: wide, Description: "The workload's generation after the write."},
	{Name: "Took", Type: "string", Priority: wide, Description: "How long it took to end."},
	{Name: "Reason", Type: "string", Priority: wide, Description: "One word for why it stands so."},
	{Name: "Message", Type: "string", Priority: wide, Description: "The same in plain words."},
}

// Table is what kubectl and the CLI both print.
func Table(records []v1.RolloutRecord, now time.Time) *metav1.Table {
	table := &metav1.Table{ColumnDefinitions: columns, Rows: make([]metav1.TableRow, len(records))}
	for i := range records {
		r := &records[i]
		age, took := "<unknown>", ""
		if !r.Spec.StartedAt.IsZero() {
			age = duration.HumanDuration(now.Sub(r.Spec.StartedAt.Time))
		}
		if end := r.Status.FinishedAt; end != nil {
			took = duration.HumanDuration(end.Sub(r.Spec.StartedAt.Time))
		}
		table.Rows[i] = metav1.TableRow{
			Object: runtime.RawExtension{Object: r},
			Cells: []any{
				r.Name, WorkloadName(r), string(r.Spec.Cause), StateLabel(r), strings.Join(r.Spec.Images, ","), ActorName(r.Spec.Actor),
				age, r.Spec.Generation, took, r.Status.Reason, r.Status.Message,
			},
		}
	}
	return table
}

// WorkloadName is a record's workload as kubectl takes it, such as deployment/web.
func WorkloadName(r *v1.RolloutRecord) string {
	if r.Spec.Workload.Name == "" {
		return "<unknown>"
	}
	return strings.ToLower(r.Spec.Workload.Kind) + "/" + r.Spec.Workload.Name
}

// StateLabel is the state with what came of it later. It has no space, so that columns stay countable.
func StateLabel(r *v1.RolloutRecord) string {
	label := string(r.Status.State)
	if r.Status.RecoveredAt != nil {
		label += ",Recovered"
	}
	if r.Status.DegradedAt != nil {
		label += ",Degraded"
	}
	return label
}

// ActorName is an actor's user name, or a mark for a write that carried no valid stamp.
func ActorName(actor *v1.Actor) string {
	if actor == nil {
		return "<unknown>"
	}
	return actor.Username
}

// Stamped reports whether a rollout's own write carried a stamp. One that was observed, or went to /scale, has none, and may have an actor all the same.
func Stamped(r *v1.RolloutRecord) bool {
	return r.Spec.Actor != nil && !slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventAttributed && e.ID == r.Name })
}
