package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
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
			all.ResourceVersion, all.Coverage, o.began = page.ResourceVersion, page.Coverage, c.clock.Now()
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
	}
	if err != nil || !o.watch {
		return err
	}
	if err := o.follow(ctx, c, all.ResourceVersion); ctx.Err() == nil {
		return err
	}
	return nil
}

func (o *historyOptions) print(c *cluster, list *v1.RolloutRecordList) error {
	for i := range list.Items {
		if o.watch {
			o.shown[list.Items[i].Name] = query.StateLabel(&list.Items[i])
		}
	}
	return o.printer.printList(o.Out, list, func(records []v1.RolloutRecord) *metav1.Table {
		// An auditor needs the time, where kubectl would give the age.
		table := query.Table(records, o.now())
		table.ColumnDefinitions = slices.Clone(table.ColumnDefinitions)
		age := slices.IndexFunc(table.ColumnDefinitions, func(column metav1.TableColumnDefinition) bool { return column.Name == "Age" })
		table.ColumnDefinitions[age].Name = "Started"
		for i, row := range table.Rows {
			row.Cells[age] = formatCell(records[i].Spec.StartedAt.Time)
		}
		return table
	}, o.namespace(c) == "")
}

// printNews passes over a record that has only gained an entry, as an old one does when its last pod stops.
func (o *historyOptions) printNews(c *cluster, r *v1.RolloutRecord, added bool) error {
	was, known := o.shown[r.Name]
	recent := slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool {
		return e.Time.After(o.began) && (e.State != "" || e.Type == v1.EventRecovered || e.Type == v1.EventDegraded || e.Type == v1.EventClaimed)
	})
	if was == query.StateLabel(r) || o.passesOver(*r) || (!known && !added && !recent) {
		return nil
	}
	return o.print(c, &v1.RolloutRecordList{Items: []v1.RolloutRecord{*r}})
}

// follow rides out outages, until the context ends.
func (o *historyOptions) follow(ctx context.Context, c *cluster, version string) error {
	c.patient = true
	for options := o.options(); ; {
		// The watch outlives the attempt to open it.
		watcher, err := ask(ctx, c, func(context.Context) (watch.Interface, error) {
			return c.client.Watch(ctx, o.namespace(c), metav1.ListOptions{FieldSelector: options.FieldSelector, LabelSelector: options.LabelSelector, ResourceVersion: version})
		})
		switch {
		case apierrors.IsResourceExpired(err):
			version, err = o.catchUp(ctx, c)
		case err != nil:
			err = c.explain(ctx, err, o.namespace(c))
		default:
			version, err = o.printEvents(c, watcher, version)
		}
		if err != nil || !pause(ctx, retryInterval) {
			return err
		}
	}
}

func (o *historyOptions) printEvents(c *cluster, watcher watch.Interface, version string) (string, error) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		r, ok := event.Object.(*v1.RolloutRecord)
		if !ok {
			break
		}
		if version = r.ResourceVersion; event.Type == watch.Deleted && o.shown[r.Name] == "" {
			continue
		}
		if err := o.printNews(c, r, event.Type == watch.Added); err != nil {
			return version, err
		}
	}
	return version, nil
}

// catchUp lists again, for when a watch cannot resume.
func (o *historyOptions) catchUp(ctx context.Context, c *cluster) (version string, err error) {
	for page, err := range c.pages(ctx, o.namespace(c), o.options()) {
		if err != nil {
			return "", err
		}
		version = page.ResourceVersion
		for i := range slices.Backward(page.Items) {
			if err := o.printNews(c, &page.Items[i], false); err != nil {
				return "", err
			}
		}
	}
	return version, nil
}
