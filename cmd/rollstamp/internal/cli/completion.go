package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	completionTimeout = 2 * time.Second
	completionRecords = 100
)

func completeFlag[S ~string](cmd *cobra.Command, flag string, values ...S) {
	choices := make([]string, len(values))
	for i, value := range values {
		choices[i] = string(value)
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func (a *app) completeWorkloads(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return workloadChoices(a.recent(cmd.Context()), typed), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeTargets(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	records := a.recent(cmd.Context())
	choices := workloadChoices(records, typed)
	for _, r := range records {
		if strings.HasPrefix(r.Name, typed) {
			choices = append(choices, cobra.CompletionWithDesc(r.Name, wording.WorkloadName(&r)+" "+wording.StateLabel(&r)))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// workloadChoices keeps the spelling of the kind, once one has been typed.
func workloadChoices(records []v1.RolloutRecord, typed string) []string {
	spelling, _, _ := strings.Cut(typed, "/")
	var choices []string
	for _, r := range records {
		choice := wording.WorkloadName(&r)
		if kind, _ := verdict.KnownKinds.Of(r.Spec.Workload); strings.Contains(typed, "/") && kind != nil && verdict.KnownKinds.Parse(spelling) == kind {
			choice = spelling + "/" + r.Spec.Workload.Name
		}
		if strings.HasPrefix(choice, typed) && !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return choices
}

// recent returns the latest records for shell completion. It returns nil on any error, since completion cannot show errors.
func (a *app) recent(ctx context.Context) []v1.RolloutRecord {
	c, err := a.connect(ctx)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	page, err := c.Page(ctx, c.namespace, metav1.ListOptions{Limit: completionRecords})
	if err != nil {
		return nil
	}
	return page.Items
}
