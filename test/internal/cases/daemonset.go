package cases

import (
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var daemonSetCases = map[string]func(*harness.Space){
	"a DaemonSet gets a good image, then a broken one, then is undone": func(s *harness.Space) {
		s.Roll(app{Kind: "DaemonSet", Image: s.Image(1)})
		s.Roll(app{Kind: "DaemonSet", Image: s.Image(2)})
		broken := app{Kind: "DaemonSet", Image: harness.Broken}
		r := s.FailOn("problem: ", broken, s.Apply(broken))
		require.Equal(s, v1.ProblemImagePull, r.Status.Problems[0].Type)

		s.Kubectl("rollout", "undo", "ds/web")
		undone := s.Start("", s.Env.CLI, "wait", "ds/web", "-o", "json").Ends(v1.StateSucceeded)
		require.Equal(s, v1.CauseRollback, undone.Spec.Cause)
		require.Equal(s, []string{s.Image(2)}, undone.Spec.Images)
	},
	"a DaemonSet's new node selector matches no node": func(s *harness.Space) {
		s.Roll(app{Kind: "DaemonSet", Image: s.Image(1)})
		nowhere := app{Kind: "DaemonSet", Image: s.Image(1), NodeSelector: map[string]string{"pool": "none"}}
		require.Equal(s, v1.ReasonNoNodes, s.Wait(s.Apply(nowhere)).Ends(v1.StateHeld).Status.Reason)

		// A further push finds no pods, but only because they were taken away.
		s.Eventually("the pods to go", func() bool { return s.Kubectl("get", "pods", "-o", "name") == "" })
		nowhere.Image = s.Image(2)
		s.Wait(s.Apply(nowhere)).Ends(v1.StateHeld)
	},
}
