package harness

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// exitCodes are the documented ones, spelled out again so that the product cannot drift from them.
var exitCodes = map[v1.State]int{
	v1.StateSucceeded: 0, v1.StateFailed: 10, v1.StateSuperseded: 11, v1.StateDeleted: 12,
	v1.StateHeld: 13, v1.StateProgressing: 14, v1.StateUnknown: 15,
}

// Rollstamp runs the CLI.
func (s *Space) Rollstamp(args ...string) Result {
	s.Helper()
	return s.Run("", s.Env.CLI, args...)
}

// Wait starts `rollstamp wait` on a reply.
func (s *Space) Wait(reply string, flags ...string) *Running {
	s.Helper()
	return s.Start(reply, s.Env.CLI, append([]string{"wait", "-f", "-", "-o", "json"}, flags...)...)
}

// Wrap starts `rollstamp run` with flags, a -- and a command.
func (s *Space) Wrap(stdin string, args ...string) *Running {
	s.Helper()
	return s.Start(stdin, s.Env.CLI, append([]string{"run", "-o", "json"}, args...)...)
}

// WrapScript starts `rollstamp run` on a script for sh, which stops at the first error.
func (s *Space) WrapScript(script string, flags ...string) *Running {
	s.Helper()
	return s.Wrap("", append(flags, "--", "sh", "-ec", script)...)
}

// WrapApply starts `rollstamp run` on kubectl apply.
func (s *Space) WrapApply(manifests string, flags ...string) *Running {
	s.Helper()
	return s.Wrap(manifests, append(flags, "--", s.Env.Kubectl, "apply", "-f", "-")...)
}

// ServePage starts `rollstamp ui`, and returns it with the address that it prints.
func (s *Space) ServePage(flags ...string) (*Running, string) {
	s.Helper()
	page := s.Start("", s.Env.CLI, append([]string{"ui", "--open=false"}, flags...)...).Says("If no page opens")
	// The two streams are separate pipes, so what was written first can arrive last.
	s.Eventually("the page's address", func() bool { return strings.HasSuffix(page.Stdout(), "\n") })
	return page, strings.TrimSpace(page.Stdout())
}

// Exits requires an exit code, and returns the records and all that was said beside them.
func (r *Running) Exits(code int) ([]v1.RolloutRecord, string) {
	r.space.Helper()
	result := r.Result()
	require.Equal(r.space, code, result.Code, result.Stderr)
	if result.Stdout == "" {
		return nil, result.Stderr
	}
	return r.space.Records(result.Stdout), result.Stderr
}

// Ends requires the CLI to end with a state and its exit code, and returns the record.
func (r *Running) Ends(state v1.State) v1.RolloutRecord {
	r.space.Helper()
	return r.space.verdict(r.Result(), state)
}

// Status requires `rollstamp status` to give a state and its exit code, and returns the record.
func (s *Space) Status(state v1.State, args ...string) v1.RolloutRecord {
	s.Helper()
	return s.verdict(s.Rollstamp(append([]string{"status", "-o", "json"}, args...)...), state)
}

func (s *Space) verdict(result Result, state v1.State) v1.RolloutRecord {
	s.Helper()
	require.Equal(s, exitCodes[state], result.Code, "want %s, got:\n%s", state, result.Stderr)
	records := s.Records(result.Stdout)
	require.Len(s, records, 1)
	require.Equal(s, state, records[0].Status.State)
	return records[0]
}

// StillTells requires a record to be as it was, but for what its pods have started or stopped running since.
func (s *Space) StillTells(was v1.RolloutRecord, args ...string) {
	s.Helper()
	told := func(r v1.RolloutRecord) v1.RolloutRecord {
		r.ResourceVersion, r.Status.Running, r.Status.Ran = "", nil, nil
		r.Status.Timeline = slices.DeleteFunc(slices.Clone(r.Status.Timeline), func(e v1.Event) bool { return e.Type == v1.EventRunning })
		return r
	}
	if len(args) == 0 {
		args = []string{was.Name}
	}
	require.Equal(s, told(was), told(s.Status(was.Status.State, args...)))
}

// Roll applies an app and requires it to succeed.
func (s *Space) Roll(app App) v1.RolloutRecord {
	s.Helper()
	return s.Wait(s.Apply(app), "--for=drained").Ends(v1.StateSucceeded)
}

// FailOn waits for a problem, and only then lets the deadline pass, so that a slow machine cannot reorder the two.
func (s *Space) FailOn(problem string, app App, reply string) v1.RolloutRecord {
	s.Helper()
	return s.ExpireDeadline(app, s.Wait(reply, "--wait-held").Says(problem))
}

// ExpireDeadline has the deadline pass now, for the rollout that a waiter follows.
func (s *Space) ExpireDeadline(app App, waiter *Running) v1.RolloutRecord {
	s.Helper()
	s.Kubectl("annotate", app.Ref(), v1.AnnotationProgressDeadline+"=1s")
	record := waiter.Ends(v1.StateFailed)
	s.Kubectl("annotate", app.Ref(), v1.AnnotationProgressDeadline+"-")
	return record
}

// History returns a workload's records, oldest first.
func (s *Space) History(app App) []v1.RolloutRecord {
	s.Helper()
	records := s.Records(s.Must(s.Rollstamp("history", app.Ref(), "-o", "json")))
	slices.Reverse(records)
	return records
}

// Records reads the output of -o json.
func (s *Space) Records(output string) []v1.RolloutRecord {
	s.Helper()
	var list v1.RolloutRecordList
	require.NoError(s, json.Unmarshal([]byte(output), &list), output)
	return list.Items
}

// Meta reads the metadata of a reply.
func (s *Space) Meta(reply string) metav1.ObjectMeta {
	s.Helper()
	var object metav1.PartialObjectMetadata
	require.NoError(s, json.Unmarshal([]byte(reply), &object), reply)
	return object.ObjectMeta
}

// ID is the rollout ID in a reply.
func (s *Space) ID(reply string) string {
	s.Helper()
	id := s.Meta(reply).Annotations[v1.AnnotationID]
	require.NotEmpty(s, id, "the write was not stamped")
	return id
}

// Events returns a record's events of one type.
func Events(r v1.RolloutRecord, kind v1.EventType) []v1.Event {
	return slices.DeleteFunc(slices.Clone(r.Status.Timeline), func(e v1.Event) bool { return e.Type != kind })
}
