package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/workload"
)

const questionUsage = "(ID... | TYPE/NAME... [--image REF | --generation N] | -f FILE)"

var acceptable = []v1.State{v1.StateSuperseded, v1.StateHeld, v1.StateDeleted}

// question is the part of the command line that wait and status share: which rollouts, and how to report on them.
type question struct {
	*app
	printer    printer
	files      []string
	image      string
	generation int64
	ok         []string

	targets  []target
	replies  []*workload.Workload
	accepted []v1.State
}

func (q *question) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&q.files, "filename", "f", nil, "the API server's reply to a write, as JSON or YAML; - for standard input")
	flags.StringVar(&q.image, "image", "", "the workload's rollout that has this image")
	flags.Int64Var(&q.generation, "generation", 0, "the workload's rollout that this generation belongs to")
	flags.StringSliceVar(&q.ok, "ok", nil, "states that exit 0 too: superseded, held, deleted")
	q.printer.addFlags(cmd)
	cmd.ValidArgsFunction = q.completeTargets
	completeFlag(cmd, "ok", "superseded", "held", "deleted")
}

// read checks the command line and reads the files, before anything is asked of the cluster.
func (q *question) read(cmd *cobra.Command, args []string) (err error) {
	if err := q.printer.validate(); err != nil {
		return err
	}
	for _, name := range q.ok {
		state, known := parseState(name, acceptable)
		if !known {
			return fmt.Errorf("--ok takes superseded, held or deleted, not %q", name)
		}
		q.accepted = append(q.accepted, state)
	}
	if q.targets, err = parseTargets(args); err != nil {
		return err
	}
	byImage, byGeneration := cmd.Flags().Changed("image"), cmd.Flags().Changed("generation")
	q.image = strings.TrimSpace(q.image)
	switch {
	case len(args) == 0 && len(q.files) == 0:
		return fmt.Errorf("name a rollout ID, a workload such as deploy/web, or a reply with -f; see %s --help", cmd.CommandPath())
	case byImage && byGeneration:
		return errors.New("--image and --generation each pick a rollout; pass one of them")
	case (byImage || byGeneration) && (len(q.files) > 0 || slices.ContainsFunc(q.targets, func(t target) bool { return t.id != "" })):
		return errors.New("--image and --generation go with a workload such as deploy/web; an ID or a reply already names its rollout")
	case byImage && q.image == "":
		return errors.New("--image is empty; check the variable that it came from")
	case byGeneration && (q.generation < 1 || len(q.targets) > 1):
		return errors.New("--generation takes a number from 1, and one workload")
	}
	for _, path := range q.files {
		replies, err := readReplies(path, q.In)
		if err != nil {
			return err
		}
		q.replies = append(q.replies, replies...)
	}
	return nil
}

func parseState(name string, among []v1.State) (v1.State, bool) {
	i := slices.IndexFunc(among, func(state v1.State) bool { return strings.EqualFold(string(state), strings.TrimSpace(name)) })
	if i < 0 {
		return "", false
	}
	return among[i], true
}

// resolve finds every rollout that was asked about, each once.
func (q *question) resolve(ctx context.Context, c *cluster) ([]answer, error) {
	var answers []answer
	add := func(record *v1.RolloutRecord, byID bool) {
		i := slices.IndexFunc(answers, func(a answer) bool { return a.record.Name == record.Name && record.Name != "" })
		if i < 0 {
			answers = append(answers, answer{record: record, byID: byID})
		} else if byID {
			answers[i].byID = true
		}
	}
	for _, t := range q.targets {
		record, err := q.find(ctx, c, t)
		if err != nil {
			return nil, err
		}
		if t.id != "" && t.id != record.Name {
			c.notices.say("%s started no rollout of its own; it joined %s", t.id, record.Name)
		}
		add(record, t.id != "")
	}
	for _, w := range q.replies {
		record, err := c.byReply(ctx, w)
		if err != nil {
			return nil, err
		}
		if w.Observed() && record.Name != "" {
			c.notices.say("%s: the input shows no new change, so this is about the rollout that it already had", targetOf(w))
		}
		add(record, false)
	}
	return answers, nil
}

func (q *question) find(ctx context.Context, c *cluster, t target) (*v1.RolloutRecord, error) {
	switch {
	case t.id != "":
		return c.byID(ctx, t.id)
	case q.image != "":
		return c.byImage(ctx, t, q.image, q.now)
	}
	return c.byWorkload(ctx, t, q.generation)
}

// report prints the records, then a sentence on each with the deciding one last, and returns the exit code.
func (q *question) report(answers []answer) error {
	records := make([]v1.RolloutRecord, len(answers))
	for i, a := range answers {
		records[i] = *a.record
	}
	if err := q.printer.print(q.Out, records, false, q.now()); err != nil {
		return err
	}
	out := q.ErrOut
	if q.printer.forPeople() {
		out = q.Out
		fmt.Fprintln(out)
	}
	slices.SortStableFunc(answers, func(a, b answer) int { return a.code(q.accepted).rank() - b.code(q.accepted).rank() })
	for _, a := range answers {
		fmt.Fprintln(out, printable(a.sentence()))
	}
	if code := answers[len(answers)-1].code(q.accepted); code != exitSucceeded {
		return code
	}
	return nil
}
