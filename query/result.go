package query

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// Result is the outcome of one rollout, or its current state if it is still open.
type Result struct {
	// Record is the rollout's record. For a write that the recorder missed, it is a placeholder in state Unknown, which may have no name.
	Record *v1.RolloutRecord
	// ExitCode is what to act on. It can differ from the record's state: see Overruled and Aside.
	ExitCode ExitCode
	// Heading is the result in a word or two, such as "Succeeded" or "Gave up", and Message says why.
	Heading, Message string
	// Problems are what is wrong with the pods, and Remarks whatever else is worth saying.
	Problems []v1.Problem
	Remarks  []string

	// Completed is true if the pods rolled out. A failed rollout that has recovered counts too, unless it was looked up by ID.
	Completed bool
	// Overruled is true if the client's result differs from the record's state, as when pods crash within [WaitOptions.Settle].
	Overruled bool
	// Aside is true if a later rollout decides the outcome instead of this one, or if the [Deploy] deleted the workload.
	// It is also true for a Job or a CronJob that is only named: see [WaitOptions.Jobs]. ExitCode is then ExitSucceeded.
	Aside bool
	// Changed is true if a write of a [Deploy] changed the spec.
	Changed bool
	// Config is the configuration of the rollout's cluster, for reading logs and events. It is nil for a backup or a database.
	Config *rest.Config

	answer *answer
}

// ResultOf returns the result for a record, without sending a request. Unlike [Client.Status], it does not check that the record is current.
func ResultOf(record *v1.RolloutRecord) Result { return (&answer{record: record}).resultAt(time.Now()) }

// String says in one sentence what happened. Text from the cluster is not escaped, so it can contain control characters.
func (r Result) String() string {
	return fmt.Sprintf("%s: %s: %s.", r.Heading, wording.WorkloadName(r.Record), wording.Details(r.Message, r.Problems, r.Remarks, false))
}

// Results is a list of results in which each rollout appears once.
type Results []Result

// ExitCode returns the results' code with the highest [ExitCode.Precedence].
// With no results, as after an error, it is ExitNoAnswer.
func (all Results) ExitCode() ExitCode {
	if len(all) == 0 {
		return ExitNoAnswer
	}
	code := ExitSucceeded
	for _, r := range all {
		if r.ExitCode.Precedence() > code.Precedence() {
			code = r.ExitCode
		}
	}
	return code
}

// Untried is for [Results.Accept]. It stands for a rollout that is Held only because its workload has zero replicas.
const Untried = v1.State(v1.ReasonUntried)

// Accept returns a copy of the results in which those with the exit code of one of the given states have ExitSucceeded.
// It implements the flag --ok.
func (all Results) Accept(states ...v1.State) Results {
	all = slices.Clone(all)
	for i, r := range all {
		if slices.ContainsFunc(states, func(state v1.State) bool {
			return stateCodes[state] == r.ExitCode || (state == Untried && !r.Overruled && r.Record.Status.Reason == v1.ReasonUntried)
		}) {
			all[i].ExitCode = ExitSucceeded
		}
	}
	return all
}

func (all answers) results() (results Results) {
	for _, a := range all {
		results = append(results, a.result())
	}
	return results
}

func (a *answer) result() Result {
	r := a.resultAt(a.client.clock.Now())
	r.Config, _ = a.client.source.kubeconfig() // only a cluster has one
	r.answer = a
	return r
}

func (a *answer) resultAt(now time.Time) Result {
	return Result{
		Record: a.record, ExitCode: a.code(), Heading: a.heading(), Message: strings.Join(a.ending(now), "; "),
		Problems: a.problems(), Remarks: append(a.afterwards(), a.remarks...),
		Completed: a.completed(), Overruled: a.override != nil, Aside: a.aside, Changed: a.wrote,
	}
}

// heading is the answer in a word or two.
func (a *answer) heading() string {
	switch {
	case a.override != nil:
		return a.override.heading
	case a.record.Status.RecoveredAt != nil && !a.byID:
		return "Recovered"
	case a.record.Spec.Cause == v1.CauseSync && a.record.Status.State == v1.StateSucceeded:
		return "Synced" // its rollouts say whether it succeeded
	}
	return string(a.record.Status.State)
}

// presentFor is how long a success is described in the present tense.
const presentFor = 5 * time.Second

// ending says how the rollout ended or stands, without its problems.
func (a *answer) ending(now time.Time) []string {
	status := a.record.Status
	switch {
	case a.override != nil:
		return []string{a.override.reason}
	case a.record.Spec.Cause.IsGitOps():
		return []string{status.Message}
	case status.RecoveredAt != nil:
		return []string{fmt.Sprintf("it failed at %s (%s), and completed after all at %s", wording.MicroTime(status.FinishedAt), status.Message, wording.MicroTime(status.RecoveredAt))}
	case status.State == v1.StateFailed:
		return []string{wording.BriefFailure(status.Reason, status.Message)}
	case status.State == v1.StateProgressing:
		said := []string{"it has not ended yet"}
		if step := timeline.Step(a.record); step != "" {
			said = append(said, "it is at "+step)
		}
		if status.Pods != nil {
			said = append(said, wording.Pods(status.Pods))
		}
		return said
	case status.State != v1.StateSucceeded || status.Pods == nil || status.Reason != v1.ReasonComplete:
		return []string{status.Message}
	}
	outcome, leaving, _ := strings.Cut(status.Message, "; ")
	if status.DegradedAt != nil || a.scale != nil || now.Sub(status.FinishedAt.Time) > presentFor {
		outcome = fmt.Sprintf("%s updated and available at %s", wording.Count(int(status.Pods.Wanted), "pod was", "pods were"), wording.MicroTime(status.FinishedAt))
	}
	switch {
	case leaving == "":
		return []string{outcome}
	case status.DrainedAt != nil:
		return []string{outcome, "the old pods are gone"}
	}
	return []string{outcome, leaving}
}

// afterwards says what became of the workload once the rollout had ended.
func (a *answer) afterwards() (remarks []string) {
	status := a.record.Status
	if a.override != nil {
		return nil
	}
	if status.DegradedAt != nil {
		remarks = append(remarks, fmt.Sprintf("warning: a pod went wrong later, at %s (%s)", wording.MicroTime(status.DegradedAt), timeline.Degradation(a.record).Message))
	}
	if status.WorkloadDeletedAt != nil && status.State != v1.StateDeleted {
		remarks = append(remarks, "the workload was deleted at "+wording.MicroTime(status.WorkloadDeletedAt))
	}
	if status.WorkloadDeletedBy != nil {
		remarks = append(remarks, status.WorkloadDeletedBy.Username+" deleted it")
	}
	return remarks
}
