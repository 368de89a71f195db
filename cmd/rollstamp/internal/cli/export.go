package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	formatCSV   = "csv"
	formatLines = "jsonl"
)

type exportOptions struct {
	selection
	format  string
	journal bool
}

func newExportCommand(a *app) *cobra.Command {
	o := &exportOptions{selection: selection{app: a}}
	cmd := &cobra.Command{
		Use:   "export [TYPE/NAME]",
		Short: "Write records as CSV or JSON Lines, or the signed journal itself",
		Long: "Write records to standard output, newest first, with the filters of history.\n\n" +
			"With --journal, write the chained entries that verify checks: those of the namespace\nthat -n names, else all that you may read.",
		Example: `  rollstamp export -A --since 2026-01-01 --until 2026-03-31 > q1.csv
  rollstamp export deploy/web -o jsonl | jq .spec.actor
  rollstamp export --journal > journal.jsonl`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(o.validate(cmd, args), o.read(cmd, args)); err != nil {
				return err
			}
			c, err := o.connect(cmd.Context())
			if err != nil {
				return err
			}
			if o.journal {
				return o.inScope(c, o.allNamespaces, func(namespace string) error { return o.exportJournal(cmd.Context(), c, namespace) })
			}
			return o.exportRecords(cmd.Context(), c)
		},
	}
	o.addHistoryFlags(cmd)
	cmd.Flags().StringVarP(&o.format, "output", "o", formatCSV, "csv or jsonl")
	cmd.Flags().BoolVar(&o.journal, "journal", false, "write the hash-chained entries, as JSON Lines")
	completeFlag(cmd, "output", formatCSV, formatLines)
	return cmd
}

func (o *exportOptions) validate(cmd *cobra.Command, args []string) error {
	if o.format = strings.ToLower(o.format); o.format != formatCSV && o.format != formatLines {
		return fmt.Errorf("-o takes csv or jsonl, not %q; export writes to standard output", o.format)
	}
	filtered := len(args) > 0
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		filtered = filtered || (flag.Changed && !slices.Contains([]string{"journal", "all-namespaces", "db", "cluster", "output"}, flag.Name))
	})
	if o.journal && (filtered || (cmd.Flags().Changed("output") && o.format != formatLines)) {
		return errors.New("a journal verifies only whole and as JSON Lines, so --journal takes no filter but -n, and no other format")
	}
	return nil
}

func (o *exportOptions) exportRecords(ctx context.Context, c *cluster) error {
	out, meter, written := bufio.NewWriter(o.Out), o.newMeter(true), 0
	write := func(r *v1.RolloutRecord) error {
		r.SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecord"))
		return json.NewEncoder(out).Encode(r)
	}
	if o.format == formatCSV {
		write = newCSV(out)
		o.omitTimelines()
	}
	_, err := o.list(ctx, c, func(page *v1.RolloutRecordList) error {
		for i := range page.Items {
			if err := write(&page.Items[i]); err != nil {
				return err
			}
			written++
			meter.show("Exported %d rollouts, back to %s", written, wording.MicroTime(&page.Items[i].Spec.StartedAt))
		}
		return out.Flush()
	})
	if meter.clear(); err != nil && written > 0 {
		return fmt.Errorf("the export stops short after %d rollouts: %w", written, err)
	} else if err == nil {
		o.notice("Exported %s%s.", wording.Count(written, "rollout", "rollouts"), o.where(c))
	}
	return err
}

func (o *exportOptions) exportJournal(ctx context.Context, c *cluster, namespace string) error {
	meter, lines, chain := o.newMeter(true), 0, ""
	err := c.Journal(ctx, namespace, "", func(page *v1.RolloutJournal) error {
		lines, chain = lines+strings.Count(page.Lines, "\n"), page.Chain
		meter.show("Exported %d entries, %d%%", lines, page.Percent)
		_, err := io.WriteString(o.Out, page.Lines)
		return err
	})
	if meter.clear(); err == nil {
		o.notice("Exported %s of %s, and its signed checkpoint.", wording.Count(lines-1, "entry", "entries"), describeScope(chain))
	}
	return err
}
