package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/report"
)

const defaultPeriod = "30d"

var (
	reportFormats = []string{"table", "json", "markdown", "html"}
	reportGroups  = []string{"namespace", "workload"}
)

type reportOptions struct {
	selection
	format, by string
	allKinds   bool
}

func newReportCommand(a *app) *cobra.Command {
	o := &reportOptions{selection: selection{app: a}}
	cmd := &cobra.Command{
		Use:   "report [TYPE/NAME]",
		Short: "Give delivery figures for a period",
		Long: "Give rollouts a day, the share that failed or was rolled back, the time to restore, durations,\n" +
			"collisions and the commonest problems. The period is the last 30 days, or all of a backup.",
		Example: `  rollstamp report -A
  rollstamp report --since 2026-01-01 --until 2026-03-31 -o html > q1.html`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.format = strings.ToLower(o.format); o.format == "md" {
				o.format = "markdown"
			}
			if !slices.Contains(reportFormats, o.format) || (o.by != "" && !slices.Contains(reportGroups, o.by)) {
				return errors.New("-o takes table, json, markdown or html, and --by takes namespace or workload")
			}
			if o.since == "" && o.until == "" {
				if o.until = "now"; !o.readsBackup() {
					o.since = defaultPeriod
				}
			}
			if err := o.read(cmd, args); err != nil {
				return err
			}
			c, err := o.connect(cmd.Context())
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), c, args)
		},
	}
	// There are no other filters: the figures need all of a workload's rollouts, since the next one shows whether a rollout was rolled back.
	o.addScopeFlags(cmd)
	o.addPeriodFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", reportFormats[0], "table, json, markdown or html")
	cmd.Flags().StringVar(&o.by, "by", "", "namespace or workload (default: workload, and namespace with -A)")
	cmd.Flags().BoolVar(&o.allKinds, "all-kinds", false, "also count Jobs, CronJobs, Argo Rollouts and custom kinds")
	completeFlag(cmd, "output", reportFormats...)
	completeFlag(cmd, "by", reportGroups...)
	return cmd
}

func (o *reportOptions) run(ctx context.Context, c *cluster, args []string) error {
	var builder *report.Builder
	var notes []string
	meter, read := o.newMeter(false), 0
	_, err := o.list(ctx, c, func(page *v1.RolloutRecordList) error {
		if builder == nil {
			builder, notes = o.begin(c, cmp.Or(page.Coverage, &v1.Coverage{})), coverage.Notes(page.Coverage, o.from, o.to, c.db)
		}
		for i := range page.Items {
			if r := &page.Items[i]; r.Spec.Workload.Group == "" || o.allKinds || o.workload != nil {
				builder.Add(r)
			}
		}
		read += len(page.Items)
		meter.show("Read %d rollouts", read)
		return nil
	})
	if meter.clear(); err != nil {
		return err
	}
	r := builder.Finish()
	r.Notes, r.Scope = notes, strings.TrimSpace(cmp.Or(o.where(c), "in all namespaces"))
	if of := slices.Concat(args, o.labels); len(of) > 0 {
		r.Scope = fmt.Sprintf("of %s %s", strings.Join(of, " "), r.Scope)
	}
	if clusters := c.Clusters(); clusters != nil {
		r.Scope += " of " + joinList(clusters)
	}
	switch o.format {
	case "json":
		encoder := json.NewEncoder(o.Out)
		encoder.SetIndent("", "    ")
		return encoder.Encode(r)
	case "markdown":
		return r.Markdown(o.Out, printable)
	case "html":
		return r.HTML(o.Out)
	}
	return r.Table(o.Out, printable)
}

func (o *reportOptions) begin(c *cluster, covered *v1.Coverage) *report.Builder {
	end := o.now()
	if c.db != "" {
		end = covered.Latest.Time
	}
	return report.NewBuilder(report.CoveredPeriod(o.from, o.to, end, covered), o.by == "workload" || (o.by == "" && o.namespace(c) != ""), covered.Gaps)
}
