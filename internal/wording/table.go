package wording

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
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
	{Name: "Commit", Type: "string", Priority: wide, Description: "The commit that it was made for, or claims."},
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
				age, r.Spec.Generation, took, r.Status.Reason, r.Status.Message, commits.Short(commits.Shown(r).Commit),
			},
		}
	}
	return table
}
