package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/running"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// customWorkload matches TYPE/NAME, and no zone such as Europe/Paris.
var customWorkload = lazyregexp.New(`^[a-zA-Z][-.a-zA-Z0-9]*/[a-z0-9][-.a-z0-9]*$`)

type atOptions struct {
	selection
	printer printer
	moment  running.Moment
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
		return verdict.KnownKinds.Parse(kind) != nil || customWorkload().MatchString(arg)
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
	var err error
	o.moment, err = running.ParseMoment(strings.Join(words, " "), o.now())
	return rest, err
}

func (o *atOptions) run(ctx context.Context, c *cluster) error {
	if o.printer.structured == nil {
		o.omitTimelines()
	}
	all, err := running.At(ctx, o.moment, o.request(c))
	switch {
	case err != nil:
		return err
	case len(all.Items) == 0 && o.printer.structured == nil:
		o.notice("Nothing is recorded as running%s at %s.", o.where(c), o.moment.Label)
	case o.printer.forPeople():
		o.notice("Running%s at %s:", o.where(c), o.moment.Label)
	}
	return o.printer.printList(o.Out, all, o.table, o.namespace(c) == "")
}

// table has a row for each image.
func (o *atOptions) table(records []v1.RolloutRecord) *metav1.Table {
	table := &metav1.Table{}
	for _, name := range []string{"Workload", "Image", "Digest", "Rollout", "Actor", "Started", "Outcome", "Note"} {
		table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: name, Type: "string"})
	}
	table.ColumnDefinitions = append(table.ColumnDefinitions, metav1.TableColumnDefinition{Name: "Commit", Type: "string", Priority: 1})
	digest := running.ShortDigest
	if o.printer.format == formatWide {
		digest = strings.Clone
	}
	for _, row := range running.Rows(records, o.image, digest) {
		started, commit := formatCell(row.Record.Spec.StartedAt.Time), commits.Short(commits.Shown(row.Record).Commit)
		if row.Inherited {
			started, commit = wording.Unknown, ""
		}
		table.Rows = append(table.Rows, metav1.TableRow{
			Object: runtime.RawExtension{Object: row.Record},
			Cells:  []any{row.Workload, row.Image, row.Digest, row.Rollout, row.Actor, started, row.Outcome, row.Note, commit},
		})
	}
	return table
}
