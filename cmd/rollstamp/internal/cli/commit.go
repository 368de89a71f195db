package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/query"
)

// commitFlags ask about a commit.
type commitFlags struct {
	commit     query.Commit
	appContext string
}

func (f *commitFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.commit.SHA, "commit", "", "what Argo CD or Flux made of this commit in the namespace, or the rollouts that claim it")
	flags.StringVar(&f.commit.App, "app", "", "with --commit, the one Application, Kustomization or HelmRelease that counts, as NAMESPACE/NAME")
	flags.StringVar(&f.appContext, "app-context", "", "with --app, the kubeconfig context of the cluster in which Argo CD runs")
	flags.StringVar(&f.commit.Checkout, "repo", ".", "with --commit, a Git checkout that says which commits contain it")
}

// readCommit checks the flags. others is true if the command line also names rollouts in another way.
func (q *question) readCommit(cmd *cobra.Command, others bool) (err error) {
	flags := cmd.Flags()
	for _, name := range []string{"commit", "app", "app-context", "repo"} {
		switch value, _ := flags.GetString(name); {
		case !flags.Changed(name):
		case strings.TrimSpace(value) == "":
			return fmt.Errorf("--%s is empty; check the variable that it came from", name)
		case !flags.Changed("commit"):
			return fmt.Errorf("--%s goes with --commit", name)
		}
	}
	switch _, missing := os.Stat(q.commit.Checkout); {
	case q.commit.SHA == "":
	case others:
		return errors.New("--commit finds the rollouts by itself, so it goes with no ID, workload, image or file; to choose an application, pass --app")
	case missing != nil:
		return fmt.Errorf("--repo: %w", files.CannotRead(q.commit.Checkout, missing))
	case q.appContext != "" && q.commit.App == "":
		return errors.New("--app-context needs --app NAMESPACE/NAME, to say which Application to read there")
	case q.appContext != "":
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = q.kube.rules.ExplicitPath
		if q.commit.Hub, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: q.appContext}).ClientConfig(); err != nil {
			return fmt.Errorf("--app-context: %w", err)
		}
	}
	return nil
}

// describeCommit describes a commit's syncs, and then its rollouts.
func (a *app) describeCommit(ctx context.Context, sha string) error {
	if sha = strings.ToLower(strings.TrimSpace(sha)); !commits.IsSHA(sha) {
		return fmt.Errorf("--commit takes a SHA, or the first 4 or more digits of one, not %q", sha)
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	var records []v1.RolloutRecord
	for _, selected := range []fields.Set{{v1.FieldCommit: sha}, {v1.FieldCommit: sha, v1.FieldCause: string(v1.CauseSync)}} {
		for page, err := range c.Pages(ctx, c.namespace, metav1.ListOptions{FieldSelector: selected.String()}) {
			if err != nil {
				return err
			}
			records = append(records, page.Items...)
		}
	}
	if len(records) == 0 {
		return fmt.Errorf("nothing is recorded for commit %s in namespace %q; see why with: rollstamp status --commit %[1]s", sha, c.namespace)
	}
	for i, r := range slices.Backward(records) {
		before, after, err := c.Neighbours(ctx, &r)
		if err := errors.Join(err, describe(a.Out, &r, before, after)); err != nil {
			return err
		} else if i > 0 {
			fmt.Fprintln(a.Out)
		}
	}
	return nil
}

func hasSource(r v1.RolloutRecord) bool { return r.Status.Source != nil }

// showCommits shows the column Commit, which is otherwise only in a wide table.
func showCommits(table *metav1.Table) {
	table.ColumnDefinitions = slices.Clone(table.ColumnDefinitions)
	table.ColumnDefinitions[slices.IndexFunc(table.ColumnDefinitions, func(column metav1.TableColumnDefinition) bool { return column.Name == "Commit" })].Priority = 0
}

// commitLinks returns a line with the web page of each commit that a result has as its source.
func commitLinks(results query.Results) (lines []string) {
	for _, a := range results {
		if source := a.Record.Status.Source; source != nil && source.URL != "" {
			if line := "Commit " + commits.Short(source.Commit) + ": " + source.URL; !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
