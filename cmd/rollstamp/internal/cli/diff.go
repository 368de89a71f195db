package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/diff"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

// The terminal's codes for the colours that git uses.
const (
	bold  = "1"
	red   = "31"
	green = "32"
	cyan  = "36"
)

var markColours = map[diff.Mark]string{diff.Removed: red, diff.Added: green}

func newDiffCommand(a *app) *cobra.Command {
	var contextLines int
	cmd := &cobra.Command{
		Use:   "diff (ID | TYPE/NAME) [ID | TYPE/NAME]",
		Short: "Show how a rollout changed the pod template",
		Long: "Show how a rollout changed the pod template, or how the templates of two rollouts differ.\n" +
			"A workload stands for the rollout that brought its template. The templates are read from\n" +
			"the cluster with your permissions. The exit code is 0 whether or not they differ.",
		Example: `  rollstamp diff 01kd9x3v7q8m2n4p6r8t0w2y4z
  rollstamp diff deploy/web
  rollstamp diff 01kd9x3v7q8m2n4p6r8t0w2y4z deploy/web`,
		ValidArgsFunction: a.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := query.ParseTargets(args...)
			switch {
			case err != nil:
				return err
			case len(targets) == 0 || len(targets) > 2:
				return errors.New("diff takes one rollout ID or two, or a workload such as deploy/web in place of either")
			case contextLines < 0:
				return errors.New("--unified cannot be negative")
			}
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			d, err := compareTargets(cmd.Context(), c.Client, targets, contextLines)
			if err == nil {
				newDiffPrinter(a.Out, "").printWithHeader(d)
			}
			return err
		},
	}
	cmd.Flags().IntVarP(&contextLines, "unified", "U", diff.DefaultContext, "how many unchanged lines to show around each change")
	a.addDBFlag(cmd)
	return cmd
}

func compareTargets(ctx context.Context, client *query.Client, targets []query.Target, contextLines int) (*diff.Diff, error) {
	var records []*v1.RolloutRecord
	for _, t := range targets {
		r, err := client.Get(ctx, t)
		for t.ID == "" && err == nil && r.Spec.Cause == v1.CauseScale {
			var before *v1.RolloutRecord
			if before, _, err = client.Neighbours(ctx, r); before == nil {
				break
			}
			r = before
		}
		switch {
		case err != nil:
			return nil, err
		case r.Spec.Cause.IsGitOps():
			return nil, fmt.Errorf("%s is of %s, and has no template; for its rollouts, run: rollstamp describe %[1]s", r.Name, wording.WorkloadName(r))
		case r.Spec.Workload.Name == "":
			return nil, fmt.Errorf("rollout %s cannot be compared: %s", r.Name, r.Status.Message)
		}
		records = append(records, r)
	}
	if len(records) == 2 {
		return diff.Between(ctx, client, records[0], records[1], contextLines), nil
	}
	before, _, err := client.Neighbours(ctx, records[0])
	if err != nil {
		return nil, err
	}
	return diff.Of(ctx, client, records[0], before, contextLines), nil
}

// diffPrinter writes a unified diff, in colour on a terminal.
type diffPrinter struct {
	out      io.Writer
	indent   string
	coloured bool
}

func newDiffPrinter(out io.Writer, indent string) diffPrinter {
	return diffPrinter{out: out, indent: indent, coloured: terminalSize(out) != nil}
}

func (p diffPrinter) line(colour, text string) {
	if text = printable(text); p.coloured && colour != "" {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(p.out, p.indent+text)
}

func (p diffPrinter) printWithHeader(d *diff.Diff) {
	side := func(r *v1.RolloutRecord) string {
		return fmt.Sprintf("%s/%s %s", r.Namespace, wording.WorkloadName(r), describeNeighbour(r))
	}
	switch {
	case d.From != nil:
		p.line(bold, "--- "+side(d.From))
	case d.To.Spec.Cause == v1.CauseCreate:
		p.line(bold, "--- nothing, since the workload is new")
	default:
		p.line(bold, "--- a template that is not recorded")
	}
	p.line(bold, "+++ "+side(d.To))
	p.printHunks(d)
	if d.Unavailable == "" {
		return
	}
	for _, path := range d.Paths {
		p.line("", "changed: "+path)
	}
	if d.Paths == nil && d.To.Spec.Cause != v1.CauseCreate {
		p.line("", "changed: the paths are not known")
	}
	for _, image := range d.Removed {
		p.line(red, "-image: "+image)
	}
	for _, image := range d.Added {
		p.line(green, "+image: "+image)
	}
	if len(d.Removed)+len(d.Added) == 0 {
		p.line("", " image: "+wording.Images(d.To)+", as before")
	}
}

// printHunks prints the hunks, or why there are none.
func (p diffPrinter) printHunks(d *diff.Diff) {
	if summary := d.Summary(); summary != "" {
		p.line("", summary)
	}
	for _, hunk := range d.Hunks {
		p.line(cyan, strings.TrimSpace("@@ "+hunk.Range+" @@ "+hunk.Path))
		for _, line := range hunk.Lines {
			p.line(markColours[line.Mark], string(line.Mark)+line.Text)
		}
	}
}
