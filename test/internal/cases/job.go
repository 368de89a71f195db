package cases

import (
	"fmt"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var jobCases = map[string]func(*harness.Space){
	"a Job's verdict outlasts its time to live": func(s *harness.Space) {
		for code, state := range []v1.State{v1.StateSucceeded, v1.StateFailed} {
			job := app{Kind: "Job", Image: s.Image(1), Exit: &code, TTL: new(int32(0))}
			reply := s.Apply(job)
			s.Eventually("the Job to go", func() bool { return s.Kubectl("get", "jobs", "-o", "name") == "" })
			r := s.Wait(reply).Ends(state)
			require.Equal(s, s.ID(reply), r.Name)
			require.Equal(s, "batch", r.Spec.Workload.Group)
			require.NotNil(s, r.Spec.Actor)
			require.Equal(s, r.Name, s.Status(state, "job/web").Name)
			if state == v1.StateFailed {
				require.Contains(s, r.Status.Message, "exited with code 1")
			}
		}
	},
	"a Job is held while suspended, and fails only when its retries are used up": func(s *harness.Space) {
		job := app{Kind: "Job", Image: s.Image(1), Exit: new(3), Retries: 1, Suspended: true}
		reply := s.Apply(job)
		require.Equal(s, v1.ReasonSuspended, s.Wait(reply).Ends(v1.StateHeld).Status.Reason)
		s.Kubectl("patch", job.Ref(), "-p", `{"spec": {"suspend": false}}`)
		r := s.Wait(reply, "--wait-held").Ends(v1.StateFailed)
		require.Contains(s, s.Kubectl("get", job.Ref(), "-o", "jsonpath={.status.conditions}"), "BackoffLimitExceeded")
		require.Equal(s, v1.ReasonJobFailed, r.Status.Reason)
		require.Len(s, s.History(job), 1)
	},
	"a Job's deadline covers only the time until a pod starts": func(s *harness.Space) {
		running := app{Kind: "Job", Name: "running", Image: s.Image(1)}
		id := s.ID(s.Apply(running))
		s.Eventually("its image to be on record", func() bool { return len(s.Status(v1.StateProgressing, id).Status.Running) > 0 })
		s.Kubectl("annotate", running.Ref(), v1.AnnotationProgressDeadline+"=1s")

		broken := app{Kind: "Job", Image: harness.Broken}
		r := s.FailOn("problem: ", broken, s.Apply(broken))
		require.Equal(s, v1.ProblemImagePull, r.Status.Problems[0].Type)
		s.Start("", s.Env.CLI, "wait", id, "--timeout=2s", "-o", "json").Ends(v1.StateProgressing)

		s.Kubectl("delete", running.Ref(), "--wait=false")
		s.Start("", s.Env.CLI, "wait", id, "-o", "json").Ends(v1.StateDeleted)
	},
	"a CronJob's template is judged by its first run": func(s *harness.Space) {
		push := func(image, code int) string {
			return s.Apply(app{Kind: "CronJob", Image: s.Image(image), Exit: &code})
		}
		ends := func(reply string, state v1.State) v1.RolloutRecord {
			return s.Wait(reply, "--expect=cronjob/web", "--wait-held").Ends(state)
		}
		neverRan := push(1, 0)
		require.Equal(s, v1.ReasonAwaitingRun, s.Wait(neverRan, "--expect=cronjob/web").Ends(v1.StateHeld).Status.Reason)
		for code, state := range []v1.State{v1.StateSucceeded, v1.StateFailed} {
			reply := push(2+code, code)
			s.Kubectl("create", "job", fmt.Sprint("run-", code), "--from=cronjob/web")
			require.Contains(s, ends(reply, state).Status.Message, fmt.Sprint("its first run, Job run-", code))
		}
		ends(neverRan, v1.StateSuperseded)
		// The runs that a template had before do not count for a return to it.
		s.Wait(push(2, 0), "--expect=cronjob/web").Ends(v1.StateHeld)
	},
}
