package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
)

func newDescribeCommand(a *app) *cobra.Command {
	q := &question{app: a}
	return &cobra.Command{
		Use:   "describe (ID | TYPE/NAME)",
		Short: "Show one rollout and its timeline",
		Long:  "Show one rollout and its timeline. For a workload, that is its latest rollout.\nThe exit code is 0 whatever the rollout's state.",
		Example: `  rollstamp describe 01kd9x3v7q8m2n4p6r8t0w2y4z
  rollstamp describe deploy/web`,
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if q.targets, err = parseTargets(args); err != nil {
				return err
			}
			if len(q.targets) != 1 {
				return errors.New("describe takes one rollout ID, or one workload such as deploy/web")
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			record, err := q.find(cmd.Context(), c, q.targets[0])
			if err != nil {
				return err
			}
			return describe(a.Out, record)
		},
	}
}

func describe(out io.Writer, r *v1.RolloutRecord) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%s:\t%s\n", label, printable(value))
		}
	}
	moment := func(label string, t *metav1.MicroTime) {
		if t != nil {
			field(label, formatTime(t))
		}
	}
	spec, status := r.Spec, r.Status

	field("ID", r.Name)
	field("Namespace", r.Namespace)
	if spec.Workload.Name != "" {
		field("Workload", fmt.Sprintf("%s (UID %s)", query.WorkloadName(r), spec.Workload.UID))
		field("Cause", string(spec.Cause))
		field("Generation", fmt.Sprint(spec.Generation))
	}
	field("Images", imageList(r))
	field("Actor", query.ActorName(spec.Actor))
	if actor := spec.Actor; actor != nil {
		field("  Groups", strings.Join(actor.Groups, ", "))
		field("  Credential", actor.CredentialID)
		field("  Tool", actor.FieldManager)
	}
	for _, claim := range describeClaims(status.Claims) {
		field("Claimed", claim)
	}
	field("State", query.StateLabel(r))
	field("  Reason", status.Reason)
	field("  Message", status.Message)
	field("Superseded by", status.SupersededBy)
	if status.Pods != nil {
		field("Pods", describePods(status.Pods))
	}
	for _, problem := range status.Problems {
		field("Problem", describeProblem(problem))
	}
	moment("Started", &spec.StartedAt)
	moment("Finished", status.FinishedAt)
	moment("Recovered", status.RecoveredAt)
	moment("Drained", status.DrainedAt)
	moment("Degraded", status.DegradedAt)
	moment("Deleted", status.WorkloadDeletedAt)
	if status.WorkloadDeletedBy != nil {
		field("  By", status.WorkloadDeletedBy.Username)
	}

	if len(status.Timeline) > 0 {
		fmt.Fprintln(w, "\nTimeline:")
	}
	var previous int64
	for _, event := range status.Timeline {
		if omitted := event.Sequence - previous - 1; omitted > 0 {
			fmt.Fprintf(w, "  ...\t(%d more)\n", omitted)
		}
		previous = event.Sequence
		after := max(0, event.Time.Sub(spec.StartedAt.Time)).Round(100 * time.Millisecond)
		fmt.Fprintf(w, "  +%s\t%s\n", after, printable(describeEvent(event)))
	}
	return w.Flush()
}
