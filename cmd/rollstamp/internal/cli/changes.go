package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/changes"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	// defaultChanges is the limit with no --since and no --limit. The feed is printed oldest first, so all of it has to be read before any is shown.
	defaultChanges = 200
	actorInterval  = 250 * time.Millisecond
)

type changesOptions struct {
	selection
	printer printer
	watch   bool
	types   []string
}

func newChangesCommand(a *app) *cobra.Command {
	o := &changesOptions{selection: selection{app: a, ofChanges: true}}
	cmd := &cobra.Command{
		Use:   "changes [TYPE/NAME]",
		Short: "Show what changed and who did it, oldest first",
		Long:  "Show what changed and who did it, oldest first: rollouts, scales, deletions and pauses,\nand the failures, recoveries and faults of pods that followed.",
		Example: `  rollstamp changes -A --since 1h
  rollstamp changes deploy/web --watch
  rollstamp changes --type scaled,deleted --actor alice`,
		ValidArgsFunction: a.completeWorkloads,
		RunE: func(cmd *cobra.Command, args []string) error {
			types, errTypes := parseWords("type", o.types, changes.Types)
			if err := errors.Join(o.printer.validate(), o.read(cmd, args), errTypes); err != nil {
				return err
			}
			if o.watch && o.db != "" {
				return errors.New("only a cluster can be watched; pass --watch or --db")
			}
			if !cmd.Flags().Changed("limit") && o.since == "" {
				o.limit = defaultChanges
			}
			c, err := o.connect(cmd.Context())
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), c, types, cmd.Flags().Changed("limit"))
		},
	}
	o.printer.addFlags(cmd)
	o.addHistoryFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&o.watch, "watch", "w", false, "go on, and print each change as it happens")
	flags.StringSliceVar(&o.types, "type", nil, "only changes of these types, such as scaled,deleted,failed")
	completeFlag(cmd, "type", changes.Types...)
	flags.Lookup("actor").Usage = "only what this user or service account did, and what came of their rollouts"
	flags.Lookup("since").Usage = `only changes from then on, such as 1h, 2026-03-01 or "2026-03-01 14:05"`
	flags.Lookup("until").Usage = "only changes up to then; a date includes its whole day"
	flags.Lookup("limit").Usage = fmt.Sprintf("only the newest this many, or 0 for all (default: all with --since, otherwise %d)", defaultChanges)
	return cmd
}

func (o *changesOptions) run(ctx context.Context, c *cluster, types []changes.Type, limitGiven bool) error {
	list := o.request(c)
	list.CheckRecorder(ctx)
	q := changes.Query{Namespace: o.namespace(c), Records: list.Options, Since: o.from, Until: o.to, Limit: o.limit, Keep: func(change *changes.Change) bool {
		return (types == nil || slices.Contains(types, change.Type)) && o.keeps(change)
	}}
	feed, err := changes.List(ctx, c.Client, q)
	for asked := c.Now(); err == nil && o.db == "" && feed.AwaitsActors(asked, c.Now()) && clock.Pause(ctx, actorInterval); {
		feed, err = changes.List(ctx, c.Client, q)
	}
	if err != nil {
		return err
	}
	list.NoteCoverage(feed.Coverage)
	switch {
	case len(feed.Changes) == 0 && o.printer.structured == nil:
		o.notice("No changes found%s.", o.where(c))
	case feed.More && !limitGiven:
		o.notice("These are the latest %d changes. For more, pass --since or --limit.", o.limit)
	}
	oldestFirst := slices.Clone(feed.Changes)
	slices.Reverse(oldestFirst)
	if err := o.print(c, oldestFirst, feed.Coverage); err != nil || !o.watch {
		return err
	}
	if err := changes.Watch(ctx, c.Client, q, feed, func(more []changes.Change) error { return o.print(c, more, nil) }); ctx.Err() == nil {
		return err
	}
	return nil
}

// keeps applies the filters that are about a change, or that the server does not know.
func (o *changesOptions) keeps(change *changes.Change) bool {
	actor, cause := strings.TrimSpace(o.actor), change.Record.Spec.Cause
	if change.Type == changes.Scaled {
		cause = v1.CauseScale
	}
	return change.IsBy(actor) &&
		(o.causesSought == nil || slices.Contains(o.causesSought, cause)) && !o.passesOver(*change.Record)
}

// changeList is the output of -o json.
type changeList struct {
	metav1.TypeMeta `json:",inline"`

	Coverage *v1.Coverage     `json:"coverage,omitempty"`
	Items    []changes.Change `json:"items"`
}

func (o *changesOptions) print(c *cluster, all []changes.Change, coverage *v1.Coverage) error {
	if o.printer.structured != nil {
		list, err := json.Marshal(changeList{
			TypeMeta: metav1.TypeMeta{APIVersion: v1.GroupVersion.String(), Kind: "ChangeList"}, Coverage: coverage, Items: append([]changes.Change{}, all...),
		})
		if err != nil {
			return err
		}
		return o.printer.structured.PrintObj(&runtime.Unknown{Raw: list}, o.Out)
	}
	var records v1.RolloutRecordList
	for _, change := range all {
		records.Items = append(records.Items, *change.Record)
	}
	return o.printer.printList(o.Out, &records, func([]v1.RolloutRecord) *metav1.Table { return changesTable(all) }, o.namespace(c) == "")
}

func changesTable(all []changes.Change) *metav1.Table {
	table := &metav1.Table{}
	for _, name := range []string{"Time", "Change", "Workload", "Actor", "Rollout", "Commit", "Tool", "Details"} {
		column := metav1.TableColumnDefinition{Name: name, Type: "string"}
		if name == "Commit" || name == "Tool" {
			column.Priority = 1
		}
		table.ColumnDefinitions = append(table.ColumnDefinitions, column)
	}
	for _, change := range all {
		tool := ""
		if change.Actor != nil {
			tool = change.Actor.FieldManager
		}
		table.Rows = append(table.Rows, metav1.TableRow{
			Object: runtime.RawExtension{Object: change.Record},
			Cells: []any{
				formatCell(change.Time.Time), string(change.Type), wording.WorkloadName(change.Record), wording.ActorName(change.Actor),
				change.Rollout, commits.Short(change.Commit), tool, change.Details(),
			},
		})
	}
	return table
}
