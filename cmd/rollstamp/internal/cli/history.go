package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

type historyOptions struct {
	selection
	printer printer
	watch   bool

	// shown has the state in which a watch last printed each rollout, and began is when that watch started.
	shown map[string]string
	began time.Time
}

func newHistoryCommand(a *app) *cobra.Command {
	o := &historyOptions{selection: selection{app: a}}
	cmd := &cobra.Command{
		Use:   "history [TYPE/NAME]",
		Short: "List rollouts, newest first",
		Example: `  rollstamp history deploy/web
  rollstamp history -A --state failed --since 7d
  rollstamp history -A --actor alice --since 2026-03-01 --until 2026-03-31
  rollstamp history --image shop/web -l team=shop --watch`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(o.printer.validate(), o.read(cmd, args)); err != nil {
				return err
			}
			if o.watch && o.db != "" {
				return errors.New("only a cluster can be watched; pass --watch or --db")
			}
			c, err := o.connect(cmd.Context())
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), c)
		},
	}
	o.printer.addFlags(cmd)
	o.addHistoryFlags(cmd)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "go on, and print each rollout that starts or changes its state")
	return cmd
}

func (o *historyOptions) run(ctx context.Context, c *cluster) error {
	var all v1.RolloutRecordList
	if o.watch {
		o.shown = map[string]string{}
	} else if o.printer.structured == nil {
		o.omitTimelines()
	}
	listed, err := o.list(ctx, c, func(page *v1.RolloutRecordList) error {
		if all.ResourceVersion == "" {
			all.ResourceVersion, all.Coverage, o.began = page.ResourceVersion, page.Coverage, c.Now()
		}
		if o.printer.structured != nil {
			all.Items = append(all.Items, page.Items...)
			return nil
		}
		return o.print(c, page)
	})
	switch {
	case err == nil && o.printer.structured != nil:
		err = o.print(c, &all)
	case err == nil && listed == 0:
		o.notice("No rollouts found%s.", o.where(c))
		if o.since != "" {
			o.notice("For scales, deletions and pauses too, run: rollstamp changes")
		}
	}
	if err != nil || !o.watch {
		return err
	}
	options := o.options()
	options.ResourceVersion = all.ResourceVersion
	if err := c.Follow(ctx, o.namespace(c), options, func(change watch.EventType, r *v1.RolloutRecord) error {
		return o.printChange(c, change, r)
	}); ctx.Err() == nil {
		return err
	}
	return nil
}

func (o *historyOptions) print(c *cluster, list *v1.RolloutRecordList) error {
	for i := range list.Items {
		if o.watch {
			o.shown[list.Items[i].Name] = wording.StateLabel(&list.Items[i])
		}
	}
	return o.printer.printList(o.Out, list, func(records []v1.RolloutRecord) *metav1.Table {
		// An auditor needs the time, where kubectl would give the age.
		table := wording.Table(records, o.now())
		table.ColumnDefinitions = slices.Clone(table.ColumnDefinitions)
		age := slices.IndexFunc(table.ColumnDefinitions, func(column metav1.TableColumnDefinition) bool { return column.Name == "Age" })
		table.ColumnDefinitions[age].Name = "Started"
		for i, row := range table.Rows {
			row.Cells[age] = formatCell(records[i].Spec.StartedAt.Time)
		}
		return table
	}, o.namespace(c) == "")
}

// printChange prints a record from the watch if it is new or its state has changed.
// It skips a record that has only gained an entry, as an old rollout does when its last pod stops.
func (o *historyOptions) printChange(c *cluster, change watch.EventType, r *v1.RolloutRecord) error {
	was, known := o.shown[r.Name]
	recent := slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool {
		return e.Time.After(o.began) && (e.State != "" || e.Type == v1.EventRecovered || e.Type == v1.EventDegraded || e.Type == v1.EventClaimed)
	})
	if was == wording.StateLabel(r) || o.passesOver(*r) || (!known && change != watch.Added && (!recent || change == watch.Deleted)) {
		return nil
	}
	return o.print(c, &v1.RolloutRecordList{Items: []v1.RolloutRecord{*r}})
}
