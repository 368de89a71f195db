package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/ci"
	"github.com/rollstamp/rollstamp/internal/query"
)

var acceptable = []v1.State{v1.StateSuperseded, v1.StateHeld, v1.StateDeleted}

// reporter ends a command that gives verdicts.
type reporter struct {
	*app
	printer  printer
	ok       []string
	junit    string
	accepted []v1.State
	// gates is true for a command that a pipeline waits on. Those explain a failure, and report to the CI system.
	gates bool
}

// outcome is what there is to report.
type outcome struct {
	answers answers
	// err is why there is no answer. Any answers beside it are only shown.
	err error
	// failure is how the command under `run` failed, if it did.
	failure string
	// notes go after the sentences.
	notes []string
}

func (r *reporter) addFlags(cmd *cobra.Command) {
	r.printer.addFlags(cmd)
	cmd.Flags().StringSliceVar(&r.ok, "ok", nil, "states that exit 0 too: superseded, held, deleted")
	cmd.Flags().StringVar(&r.junit, "junit", "", "also write a JUnit report to this file")
	completeFlag(cmd, "ok", "superseded", "held", "deleted")
}

func (r *reporter) validate() error {
	for _, name := range r.ok {
		state, known := parseWord(name, acceptable)
		if !known {
			return fmt.Errorf("--ok takes superseded, held or deleted, not %q", name)
		}
		r.accepted = append(r.accepted, state)
	}
	if err := r.printer.validate(); err != nil || r.junit == "" {
		return err
	}
	// Writing it now finds a bad path before the deploy, and leaves no earlier run's report in place.
	err := ci.WriteJUnit(r.junit, ci.Report{Error: "rollstamp did not finish"})
	if err != nil {
		r.junit = ""
	}
	return err
}

func (r *reporter) code(o outcome) exitCode {
	switch {
	case o.failure != "":
		return exitCommandFailed
	case o.err != nil:
		return exitNoAnswer
	}
	code := exitSucceeded
	for _, a := range o.answers {
		if other := a.code(r.accepted); other.rank() > code.rank() {
			code = other
		}
	}
	return code
}

// finish prints the records, then a sentence on each with the deciding one last, and returns the exit code.
func (r *reporter) finish(ctx context.Context, o outcome) error {
	if o.err != nil && ctx.Err() != nil {
		o.err = errInterrupted
	}
	code := r.code(o)
	if r.gates {
		for _, a := range o.answers {
			r.explain(ctx, a)
		}
	}
	r.tellCI(o, code)

	out := r.ErrOut
	if len(o.answers) > 0 || (o.err == nil && r.printer.structured != nil) {
		records := make([]v1.RolloutRecord, len(o.answers))
		for i, a := range o.answers {
			records[i] = *a.record
		}
		several := slices.ContainsFunc(records, func(record v1.RolloutRecord) bool { return record.Namespace != records[0].Namespace })
		if err := r.printer.print(r.Out, records, several, r.now()); err != nil && code == exitSucceeded {
			return err
		}
		if r.printer.forPeople() {
			out = r.Out
			fmt.Fprintln(out)
		}
	}
	weight := func(a *answer) int {
		if a.aside {
			return -1
		}
		return a.code(r.accepted).rank()
	}
	for _, a := range slices.SortedStableFunc(slices.Values(o.answers), func(a, b *answer) int { return weight(a) - weight(b) }) {
		fmt.Fprintln(out, printable(a.sentence()))
	}
	for _, note := range o.notes {
		fmt.Fprintln(out, printable(note))
	}
	if o.err != nil {
		r.printError(o.err)
	}
	if o.failure != "" {
		r.printError(errors.New(o.failure))
	}
	return code
}

// tellCI only warns if it fails: the verdict stands.
func (r *reporter) tellCI(o outcome, code exitCode) {
	report := ci.Report{ExitCode: int(code), State: code.word(), Error: printable(o.failure)}
	if o.err != nil && o.failure == "" {
		report.Error = printable(o.err.Error())
	}
	for _, a := range o.answers {
		record := a.record
		rollout := ci.Rollout{
			ID: record.Name, Namespace: record.Namespace, Workload: query.WorkloadName(record), State: a.heading(),
			Images: printable(imageList(record)), Actor: printable(query.ActorName(record.Spec.Actor)),
			Sentence: printable(a.sentence()), Passed: a.code(r.accepted) == exitSucceeded, Aside: a.aside,
		}
		if end := record.Status.FinishedAt; end != nil {
			rollout.Took = end.Sub(record.Spec.StartedAt.Time)
		}
		report.Rollouts = append(report.Rollouts, rollout)
	}
	var errs []error
	if r.junit != "" {
		errs = append(errs, ci.WriteJUnit(r.junit, report))
	}
	if r.gates {
		errs = append(errs, ci.TellGitHub(os.Getenv, r.ErrOut, report))
	}
	if err := errors.Join(errs...); err != nil {
		r.display.say("warning: %v", err)
	}
}
