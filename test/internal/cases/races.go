package cases

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var raceCases = map[string]func(*harness.Space){
	"a broken push is overtaken by a good one": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		s.Grant("edit", "bob")
		a := s.Wait(s.Apply(app{Image: harness.Broken})).Says("problem: ")
		b := s.Wait(s.Apply(app{Image: s.Image(2)}, "--as=bob")).Ends(v1.StateSucceeded)
		r := a.Ends(v1.StateSuperseded)
		require.Equal(s, b.Name, r.Status.SupersededBy)
		require.Contains(s, r.Status.Message, "bob replaced it with "+s.Image(2))
		require.Equal(s, v1.ProblemImagePull, r.Status.Problems[0].Type)
	},
	"a slow good push is overtaken by a broken one": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		a := s.Wait(s.Apply(app{Image: s.Image(2), ReadyAfter: 300})).Says("1 of 1 updated")
		b := s.Wait(s.Apply(app{Image: harness.Broken, DeadlineSeconds: 3})).Ends(v1.StateFailed)
		require.Equal(s, b.Name, a.Ends(v1.StateSuperseded).Status.SupersededBy)
	},
	"a success is asked about after a later failure": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		reply := s.Apply(app{Image: s.Image(2)})
		a := s.Wait(reply).Ends(v1.StateSucceeded)
		s.Wait(s.Apply(app{Image: harness.Broken, DeadlineSeconds: 3})).Ends(v1.StateFailed)

		s.Status(v1.StateSucceeded, a.Name)
		s.Wait(reply).Ends(v1.StateSucceeded)
		s.Status(v1.StateSucceeded, "deploy/web", "--generation", fmt.Sprint(a.Spec.Generation))
		s.Status(v1.StateFailed, "deploy/web")
	},
	"a restart is overtaken by another": func(s *harness.Space) {
		// Running pods outlive their ConfigMap, and new ones wait for it.
		s.Kubectl("create", "configmap", "gate")
		s.Roll(app{Image: s.Image(1), ConfigMap: "gate"})
		s.Kubectl("delete", "configmap", "gate")
		restart := func() (reply string) {
			s.Eventually("kubectl to allow a restart, which it does once a second", func() bool {
				result := s.Run("", s.Env.Kubectl, "rollout", "restart", "deploy/web", "-o", "json")
				reply = result.Stdout
				return result.Code == 0
			})
			return reply
		}
		first := s.Wait(restart()).Says(`configmap "gate" not found`)
		second := s.Wait(restart())
		r := first.Ends(v1.StateSuperseded)
		s.Kubectl("create", "configmap", "gate")
		successor := second.Ends(v1.StateSucceeded)
		require.Equal(s, successor.Name, r.Status.SupersededBy)
		require.Equal(s, successor.Spec.Images, r.Spec.Images)
		require.Equal(s, v1.CauseRestart, r.Spec.Cause)
	},
	"twenty writers patch at once": twentyWriters,
}

func twentyWriters(s *harness.Space) {
	const writers = 20
	s.Roll(app{Image: s.Image(writers + 1)})
	names := make([]string, writers)
	for i := range names {
		names[i] = fmt.Sprint("writer-", i+1)
	}
	s.Grant("edit", names...)

	// No new pod can start before the ConfigMap is made.
	patches := make([]*harness.Running, writers)
	for i, name := range names {
		patch := fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q, "envFrom": [{"configMapRef": {"name": "gate"}}]}]}}}}`, s.Image(i+1))
		patches[i] = s.Start("", s.Env.Kubectl, "patch", "deploy/web", "-p", patch, "-o", "json", "--as", name)
	}
	replies, waiters := make([]string, writers), make([]*harness.Running, writers)
	for i := range patches {
		replies[i] = s.Must(patches[i].Result())
	}
	for i, name := range names {
		waiters[i] = s.Wait(replies[i], "--as", name, "--timeout", (2 * time.Minute).String())
	}
	s.Kubectl("create", "configmap", "gate")

	last := int64(0)
	for _, reply := range replies {
		last = max(last, s.Meta(reply).Generation)
	}
	for i, waiter := range waiters {
		want := v1.StateSuperseded
		if s.Meta(replies[i]).Generation == last {
			want = v1.StateSucceeded
		}
		r := waiter.Ends(want)
		require.Equal(s, s.ID(replies[i]), r.Name)
		require.Equal(s, []string{s.Image(i + 1)}, r.Spec.Images)
		require.Equal(s, names[i], r.Spec.Actor.Username)
	}
	history := s.History(app{})
	require.Len(s, history, writers+1, "an attempt that did not commit must leave no record")
	for i, r := range history[1:writers] {
		require.Equal(s, history[i+2].Name, r.Status.SupersededBy)
		require.Empty(s, harness.Events(r, v1.EventJoined))
	}
}
