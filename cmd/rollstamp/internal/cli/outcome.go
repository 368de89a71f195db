package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/ci"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

var acceptable = []v1.State{v1.StateSuperseded, v1.StateHeld, v1.StateDeleted, query.Untried}

// reporter prints the results of a command that gives verdicts, and chooses its exit code.
type reporter struct {
	*app
	printer  printer
	ok       []string
	junit    string
	accepted []v1.State
	// gates is true for the commands that gate a pipeline: run, wait and undo. They explain failures, and report to the CI system.
	gates bool
	// settles is true if the command has --settle.
	settles bool
	// explained are the rollouts whose problems have been shown, and shownLogs the logs that were shown with them.
	explained, shownLogs []string
}

// outcome is what there is to report.
type outcome struct {
	results query.Results
	// err is why there is no answer. Any results beside it are only shown.
	err error
	// failure is how the command under `run` failed, if it did.
	failure string
	// notes go after the sentences.
	notes []string
}

func (r *reporter) addFlags(cmd *cobra.Command) {
	r.printer.addFlags(cmd)
	cmd.Flags().StringSliceVar(&r.ok, "ok", nil, "states that exit 0 too: superseded, held, deleted, or untried for a template that waits at zero replicas")
	cmd.Flags().StringVar(&r.junit, "junit", "", "also write a JUnit report to this file")
	completeFlag(cmd, "ok", "superseded", "held", "deleted", "untried")
}

func (r *reporter) validate() error {
	for _, name := range r.ok {
		state, known := parseWord(name, acceptable)
		if !known {
			return fmt.Errorf("--ok takes superseded, held, deleted or untried, not %q", name)
		}
		r.accepted = append(r.accepted, state)
	}
	if err := r.printer.validate(); err != nil || r.junit == "" {
		return err
	}
	// Writing the report first detects a bad path before the deploy, and overwrites any earlier run's report.
	err := ci.WriteJUnit(r.junit, ci.Report{Error: "rollstamp did not finish"})
	if err != nil {
		r.junit = ""
	}
	return err
}

func (r *reporter) code(o outcome) query.ExitCode {
	switch {
	case o.failure != "":
		return query.ExitCommandFailed
	case o.err != nil:
		return query.ExitNoAnswer
	case len(o.results) == 0:
		return query.ExitSucceeded // run has checked --allow-none
	}
	return o.results.Accept(r.accepted...).ExitCode()
}

// finish prints the records, a sentence on each and a short last line, and returns the exit code.
func (r *reporter) finish(ctx context.Context, o outcome) error {
	if o.err != nil && ctx.Err() != nil {
		o.err = errInterrupted
	}
	code := r.code(o)
	o.results = o.results.Accept(r.accepted...)
	if r.gates {
		r.explain(ctx, o)
	}
	r.tellCI(o, code)

	out := r.ErrOut
	if len(o.results) > 0 || (o.err == nil && r.printer.structured != nil) {
		var records []v1.RolloutRecord
		for _, a := range o.results {
			// A sync that went well is no rollout, and gets only its sentence.
			if !a.Record.Spec.Cause.IsGitOps() || a.ExitCode != query.ExitSucceeded {
				records = append(records, *a.Record)
			}
		}
		several := slices.ContainsFunc(records, func(record v1.RolloutRecord) bool { return record.Namespace != records[0].Namespace })
		if err := r.printer.print(r.Out, records, several, r.now()); err != nil && code == query.ExitSucceeded {
			return err
		}
		if r.printer.forPeople() {
			out = r.Out
			fmt.Fprintln(out)
		}
	}
	weight := func(a query.Result) int {
		if a.Aside {
			return -1
		}
		return a.ExitCode.Precedence()
	}
	sorted := slices.SortedStableFunc(slices.Values(o.results), func(a, b query.Result) int { return weight(a) - weight(b) })
	lines := slices.Concat(commitLinks(sorted), sentences(sorted, r.explained), o.notes)
	if note := probeNote(sorted); r.gates && !r.settles && o.failure == "" && note != "" {
		lines = append(lines, note)
	}
	deciding := slices.DeleteFunc(sorted, func(a query.Result) bool { return weight(a) != code.Precedence() })
	if r.gates && o.err == nil && o.failure == "" && len(deciding) > 0 {
		lines = append(lines, lastLine(deciding, code))
	}
	for _, line := range lines {
		fmt.Fprintln(out, printable(line))
	}
	if o.err != nil {
		r.printError(o.err)
	}
	if o.failure != "" {
		r.printError(errors.New(o.failure))
	}
	return exit(code)
}

// tellCI writes the JUnit and GitHub reports. A failure is only a warning, and does not change the exit code.
func (r *reporter) tellCI(o outcome, code query.ExitCode) {
	report := ci.Report{ExitCode: int(code), State: code.String(), Error: printable(o.failure)}
	if o.err != nil && o.failure == "" {
		report.Error = printable(o.err.Error())
	}
	told := map[string]bool{}
	for _, a := range o.results {
		record := a.Record
		rollout := ci.Rollout{
			ID: record.Name, Namespace: record.Namespace, Workload: wording.WorkloadName(record), State: a.Heading,
			Images: printable(wording.Images(record)), Actor: printable(wording.ActorName(record.Spec.Actor)),
			Sentence: printable(sentence(query.Results{a}, false)), Brief: printable(sentence(query.Results{a}, slices.Contains(r.explained, record.Name) && told[causesOf(a)])),
			Passed: a.ExitCode == query.ExitSucceeded, Aside: a.Aside,
		}
		if record.Spec.Cause.IsGitOps() {
			rollout.ID = "" // the IDs are those of rollouts
		}
		commit := commits.Shown(record)
		rollout.Commit, rollout.CommitURL = commit.Commit, commit.URL
		if end := record.Status.FinishedAt; end != nil {
			rollout.Took = end.Sub(record.Spec.StartedAt.Time)
		}
		report.Rollouts, told[causesOf(a)] = append(report.Rollouts, rollout), true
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
