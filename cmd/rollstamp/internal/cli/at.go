package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/when"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// customWorkload matches TYPE/NAME, and no zone such as Europe/Paris.
var customWorkload = regexp.MustCompile(`^[a-zA-Z][-.a-zA-Z0-9]*/[a-z0-9][-.a-z0-9]*$`)

type atOptions struct {
	selection
	printer printer
}

func newAtCommand(a *app) *cobra.Command {
	o := &atOptions{selection: selection{app: a}}
	cmd := &cobra.Command{
		Use:   "at TIME [TYPE/NAME]",
		Short: "Show which images were running at a time, and who put them there",
		Example: `  rollstamp at "2026-03-01 14:05"
  rollstamp at 90m deploy/web
  rollstamp at now -A --image shop/web
  rollstamp at now --image shop/web --db postgres://auditor@db.example.com/rollstamp`,
		RunE: func(cmd *cobra.Command, args []string) error {
			args, err := o.readTime(args)
			if err == nil {
				err = errors.Join(o.printer.validate(), o.read(cmd, args))
			}
			if err != nil {
				return err
			}
			c, err := o.connect(cmd.Context())
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), c)
		},
	}
	o.printer.addFlags(cmd)
	o.addFlags(cmd)
	return cmd
}

// readTime parses the time from the arguments, and returns the rest. The time may span several arguments, so it needs no quotes.
func (o *atOptions) readTime(args []string) ([]string, error) {
	isWorkload := func(arg string) bool {
		kind, _, _ := strings.Cut(arg, "/")
		return verdict.KnownKinds.Parse(kind) != nil || customWorkload.MatchString(arg)
	}
	words, rest := args, []string(nil)
	if i := slices.IndexFunc(args, isWorkload); i > 0 {
		words, rest = args[:i], args[i:]
	} else if i == 0 && strings.Contains(args[0], "/") {
		words, rest = args[1:], args[:1]
	}
	if len(words) == 0 {
		return nil, errors.New(`at takes a time, such as now, 90m or "2026-03-01 14:05"`)
	}
	now := o.now()
	span, err := when.Parse(strings.Join(words, " "), now)
	if err == nil && span.First.After(now.Add(time.Minute)) {
		err = fmt.Errorf("%s is in the future; check the zone", wording.Time(span.First))
	}
	o.from, o.to = span.First, span.First
	o.terms = append(o.terms, timeTerm(v1.FieldRunningAt, span.First))
	return rest, err
}

func (o *atOptions) run(ctx context.Context, c *cluster) error {
	var all v1.RolloutRecordList
	if o.printer.structured == nil {
		o.omitTimelines()
	}
	if _, err := o.list(ctx, c, func(page *v1.RolloutRecordList) error {
		all.Coverage, all.Items = cmp.Or(all.Coverage, page.Coverage), append(all.Items, page.Items...)
		return nil
	}); err != nil {
		return err
	}
	slices.SortStableFunc(all.Items, func(a, b v1.RolloutRecord) int {
		return cmp.Or(cmp.Compare(a.Spec.Cluster, b.Spec.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(wording.WorkloadName(&a), wording.WorkloadName(&b)))
	})
	switch {
	case len(all.Items) == 0 && o.printer.structured == nil:
		o.notice("Nothing is recorded as running%s at %s.", o.where(c), wording.Time(o.to))
	case o.printer.forPeople():
		o.notice("Running%s at %s:", o.where(c), wording.Time(o.to))
	}
	return o.printer.printList(o.Out, &all, o.table, o.namespace(c) == "")
}

// table has a row for each image.
func (o *atOptions) table(records []v1.RolloutRecord) *metav1.Table {
	table := &metav1.Table{}
	for _, name := range []string{"Workload", "Image", "Digest", "Rollout", "Actor", "Started", "Outcome", "Note"} {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: "Commit", Type: "string", Priority: 1})
	digest, sought := shortDigest, images.Search(strings.TrimSpace(o.image))
	if o.printer.format == formatWide {
		digest = strings.Clone
	}
	for i := range records {
		r := &records[i]
		for _, image := range r.Status.Running {
			if o.image != "" && !sought(image) {
				continue
			}
			id, actor, started, outcome := r.Name, wording.ActorName(r.Spec.Actor), formatCell(r.Spec.StartedAt.Time), wording.StateLabel(r)
			var notes []string
			commit := commits.Short(commits.Shown(r).Commit)
			if image.Inherited {
				id, actor, started, outcome, commit = unknown, unknown, unknown, unknown, ""
				notes = append(notes, "left from before rollout "+r.Name)
			}
			if image.Added {
				actor, notes = unknown, append(notes, "not in the template")
			}
			if image.FormerDigest != "" {
				notes = append(notes, "the tag was "+digest(image.FormerDigest)+" before")
			}
			if r.Status.RunningUncertain {
				notes = append(notes, "may have been scaled to zero")
			}
			table.Rows = append(table.Rows, metav1.TableRow{
				Object: runtime.RawExtension{Object: r},
				Cells:  []any{wording.WorkloadName(r), image.Image, cmp.Or(digest(image.Digest), unknown), id, actor, started, outcome, strings.Join(notes, "; "), commit},
			})
		}
	}
	return table
}
