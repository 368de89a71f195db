package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/diff"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

func newDescribeCommand(a *app) *cobra.Command {
	q := &question{app: a}
	var commit string
	cmd := &cobra.Command{
		Use:   "describe (ID | TYPE/NAME | --commit SHA)",
		Short: "Show one rollout, its timeline and its diff",
		Long:  "Show one rollout, its timeline, and how it changed the template. For a workload, that is its latest rollout.\nThe exit code is 0 whatever the rollout's state.",
		Example: `  rollstamp describe 01kd9x3v7q8m2n4p6r8t0w2y4z
  rollstamp describe deploy/web`,
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if q.targets, err = query.ParseTargets(args...); err != nil {
				return err
			}
			if cmd.Flags().Changed("commit") && len(args) == 0 {
				return a.describeCommit(cmd.Context(), commit)
			} else if len(q.targets) != 1 || commit != "" {
				return errors.New("describe takes one rollout ID, or one workload such as deploy/web")
			}
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			record, err := c.Get(cmd.Context(), q.targets[0])
			if err != nil {
				return err
			}
			before, after, err := c.Neighbours(cmd.Context(), record)
			if err != nil {
				return err
			}
			if err := describe(a.Out, record, before, after); err != nil || !replacesTemplate(record) {
				return err
			}
			fmt.Fprintln(a.Out, "\nDiff:")
			newDiffPrinter(a.Out, "  ").printHunks(diff.Of(cmd.Context(), c.Client, record, before, diff.DefaultContext))
			return nil
		},
	}
	cmd.Flags().StringVar(&commit, "commit", "", "show the syncs of this commit, and the rollouts that were made for it or claim it")
	a.addDBFlag(cmd)
	return cmd
}

// gitOpsAccounts are the service accounts that Argo CD and Flux write as, and gitOpsTools the names that they give themselves under any other.
var (
	gitOpsAccounts = []string{"argocd-application-controller", "argocd-manager", "kustomize-controller", "helm-controller"}
	gitOpsTools    = []string{"argocd-controller", "kustomize-controller", "helm-controller"}
)

func isGitOps(actor *v1.Actor) bool {
	name, isAccount := strings.CutPrefix(actor.Username, "system:serviceaccount:")
	return isAccount && (slices.Contains(gitOpsTools, actor.FieldManager) ||
		slices.ContainsFunc(gitOpsAccounts, func(account string) bool { return strings.HasSuffix(name, account) }))
}

func describeOwners(owners []v1.Owner) []string {
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Kind+" "+owner.Name)
	}
	return names
}

func describeNeighbour(r *v1.RolloutRecord) string {
	if r.Spec.Cause.IsGitOps() {
		return fmt.Sprintf("%s: %s at %s, %s", r.Name, wording.Images(r), wording.MicroTime(&r.Spec.StartedAt), r.Status.State)
	}
	return fmt.Sprintf("%s: %s by %s at %s, %s", r.Name, r.Spec.Cause, wording.ActorName(r.Spec.Actor), wording.MicroTime(&r.Spec.StartedAt), wording.StateLabel(r))
}

func replacesTemplate(r *v1.RolloutRecord) bool {
	return slices.Contains([]v1.Cause{v1.CauseTemplate, v1.CauseRestart, v1.CauseRollback}, r.Spec.Cause)
}

func describe(out io.Writer, r, before, after *v1.RolloutRecord) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%s:\t%s\n", label, printable(value))
		}
	}
	list := func(label string, values []string) {
		for i, value := range values {
			if i == 0 {
				field(label, value)
			} else {
				fmt.Fprintf(w, "\t%s\n", printable(value))
			}
		}
	}
	moment := func(label string, t *metav1.MicroTime) {
		if t != nil {
			field(label, wording.MicroTime(t))
		}
	}
	spec, status := r.Spec, r.Status

	field("ID", r.Name)
	field("Cluster", spec.Cluster)
	field("Namespace", r.Namespace)
	if spec.Workload.Name != "" {
		field("Workload", fmt.Sprintf("%s (UID %s)", wording.WorkloadName(r), spec.Workload.UID))
		field("Cause", string(spec.Cause))
	}
	isRollout := !spec.Cause.IsGitOps()
	if isRollout && spec.Workload.Name != "" {
		field("Generation", fmt.Sprint(spec.Generation))
	}
	field("Labels", labels.Set(spec.Labels).String())
	list("Managed by", describeOwners(spec.Owners))
	if isRollout {
		field("Images", wording.Images(r))
	}
	if isRollout && slices.Equal(spec.PreviousImages, spec.Images) && spec.Previous != "" {
		field("  Before", "the same")
	} else {
		field("  Before", joinList(spec.PreviousImages))
	}
	var ran []string
	for _, image := range status.Ran {
		ran = append(ran, describeImage(image))
	}
	list("  Ran", ran)
	list("Changed", spec.ChangedPaths)
	if len(spec.ChangedPaths) == 0 && replacesTemplate(r) {
		field("Changed", "not known, since the recorder did not see the version before")
	}
	if timeline.InheritsChangeCause(r, before) {
		field("Change cause", spec.ChangeCause+" (as for the rollout before)")
	} else {
		field("Change cause", spec.ChangeCause)
	}
	for _, event := range status.Timeline {
		if event.Reason == v1.ReasonChangeCause {
			field("Change cause", event.Message+" (set at "+wording.MicroTime(&event.Time)+")")
		}
	}
	if isRollout {
		field("Actor", wording.ActorName(spec.Actor))
	}
	if actor := spec.Actor; actor != nil {
		field("  Groups", strings.Join(actor.Groups, ", "))
		field("  Credential", actor.CredentialID)
		field("  Tool", actor.FieldManager)
		if isGitOps(actor) && status.Source == nil {
			field("  Note", "this is a GitOps controller; who changed its source is not known here")
		}
	}
	if source := status.Source; source != nil {
		field("Source", fmt.Sprintf("%s %s %s", source.Tool, source.Kind, source.Application))
		field("  Applied by", source.Parent)
		for _, revision := range source.Revisions() {
			field("  Commit", revision.Commit)
			field("  Repository", strings.TrimSpace(revision.Repository+" "+revision.Ref))
			field("  Link", revision.URL)
		}
		field("  Sync", source.Sync)
	} else {
		field("Commit link", commits.Shown(r).URL)
	}
	list("Rollouts", status.Rollouts)
	list("Claimed", describeClaims(status.Claims))
	field("State", wording.StateLabel(r))
	field("  Reason", status.Reason)
	field("  Message", status.Message)
	field("Superseded by", status.SupersededBy)
	if status.Pods != nil {
		field("Pods", wording.Pods(status.Pods))
	}
	for _, problem := range status.Problems {
		if verdict.MerelyWaiting(problem) {
			field("Waiting", wording.Problem(problem))
		} else {
			field("Problem", wording.Problem(problem))
		}
	}
	if status.Unhealthy != nil {
		field("Unhealthy", wording.Problem(*status.Unhealthy))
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
	if before != nil {
		field("Previous", describeNeighbour(before))
	} else if spec.Previous != "" {
		field("Previous", spec.Previous+", which is older than the history")
	}
	if after != nil {
		field("Next", describeNeighbour(after))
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
		offset := max(0, event.Time.Sub(spec.StartedAt.Time)).Round(100 * time.Millisecond)
		fmt.Fprintf(w, "  +%s\t%s\n", offset, printable(describeEvent(event)))
	}
	return w.Flush()
}
