package cli

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
)

// formula matches what a spreadsheet would compute, also one that splits cells at semicolons.
var formula = lazyregexp.New(`(^ *|;)([=+\-@])`)

type cell struct{ column, text string }

// cellsOf gives the columns in their order. Later versions add only at the end.
func cellsOf(r *v1.RolloutRecord) []cell {
	spec, status, actor := &r.Spec, &r.Status, ptr.Deref(r.Spec.Actor, v1.Actor{})
	moment := func(t *metav1.MicroTime) string {
		if t == nil {
			return ""
		}
		return t.UTC().Format("2006-01-02T15:04:05.000Z07:00")
	}
	commit, source := commits.Shown(r), ptr.Deref(status.Source, v1.Source{})
	var ran, problems []string
	for _, image := range status.Ran {
		if !image.Inherited && image.Digest != "" {
			ran = append(ran, images.Pinned(image))
		}
	}
	for _, problem := range status.Problems {
		problems = append(problems, problem.Reason)
	}
	return []cell{
		{"id", r.Name}, {"namespace", r.Namespace}, {"kind", spec.Workload.Kind}, {"name", spec.Workload.Name},
		{"started_at", moment(&spec.StartedAt)}, {"finished_at", moment(status.FinishedAt)},
		{"cause", string(spec.Cause)}, {"state", string(status.State)}, {"reason", status.Reason}, {"message", status.Message},
		{"actor", actor.Username}, {"groups", joinList(actor.Groups)}, {"credential_id", actor.CredentialID}, {"tool", actor.FieldManager},
		{"images", joinList(spec.Images)}, {"previous_images", joinList(spec.PreviousImages)}, {"digests", joinList(ran)},
		{"changed_paths", joinList(spec.ChangedPaths)}, {"change_cause", spec.ChangeCause}, {"owners", joinList(describeOwners(spec.Owners))},
		{"labels", labels.Set(spec.Labels).String()}, {"claims", joinList(describeClaims(status.Claims))}, {"problems", joinList(problems)},
		{"previous", spec.Previous}, {"superseded_by", status.SupersededBy},
		{"recovered_at", moment(status.RecoveredAt)}, {"degraded_at", moment(status.DegradedAt)},
		{"deleted_at", moment(status.WorkloadDeletedAt)}, {"deleted_by", ptr.Deref(status.WorkloadDeletedBy, v1.Actor{}).Username},
		{"generation", fmt.Sprint(spec.Generation)}, {"workload_uid", string(spec.Workload.UID)}, {"namespace_uid", string(spec.Workload.NamespaceUID)},
		{"cluster", spec.Cluster}, {"group", spec.Workload.Group},
		{"commit", commit.Commit}, {"commit_url", commit.URL}, {"repository", commit.Repository}, {"application", source.Application}, {"gitops_tool", source.Tool},
	}
}

// newCSV writes the header, and returns what writes a row. Errors show when out is flushed.
func newCSV(out *bufio.Writer) func(*v1.RolloutRecord) error {
	w := csv.NewWriter(out) // it writes through a bufio.Writer as it is
	var row []string
	for _, c := range cellsOf(&v1.RolloutRecord{}) {
		row = append(row, c.column)
	}
	_ = w.Write(row)
	return func(r *v1.RolloutRecord) error {
		for i, c := range cellsOf(r) {
			row[i] = asText(c.text)
		}
		return w.Write(row)
	}
}

func asText(text string) string {
	if text = printable(text); text == "" || (!strings.ContainsAny(text[:1], " =+-@") && !strings.Contains(text, ";")) {
		return text
	}
	return formula().ReplaceAllStringFunc(text, func(start string) string {
		if start[0] == ';' {
			return ";'" + start[1:]
		}
		return "'" + start
	})
}
