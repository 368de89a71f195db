package cases

import (
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var statefulSetCases = map[string]func(*harness.Space){
	"a StatefulSet rolls with partition 0": func(s *harness.Space) {
		set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2)), Partition: new(int32(0))}
		s.Roll(set)
		set.Image = s.Image(2)
		s.Wait(s.Apply(set)).Ends(v1.StateSucceeded)
		require.Equal(s, s.Image(2)+" "+s.Image(2), s.Kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.containers[0].image}"))
	},
	"a StatefulSet gets a broken image, and its stuck pod then blocks a good one": func(s *harness.Space) {
		set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2))}
		s.Roll(set)
		set.Image = harness.Broken
		r := s.FailOn("problem: ", set, s.Apply(set))
		require.Equal(s, v1.ProblemImagePull, r.Status.Problems[0].Type)

		set.Image = s.Image(2)
		waiter := s.Wait(s.Apply(set)).Says("the old pod web-1 is not ready and blocks the update")
		s.Kubectl("delete", "pod", "web-1", "--wait=false")
		waiter.Ends(v1.StateSucceeded)
	},
	"an OnDelete StatefulSet gets a new image": func(s *harness.Space) {
		set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2)), OnDelete: true}
		s.Roll(set)
		set.Image = s.Image(2)
		reply := s.Apply(set)
		require.Equal(s, v1.ReasonOnDelete, s.Wait(reply).Ends(v1.StateHeld).Status.Reason)
		s.Kubectl("delete", "pods", "web-0", "web-1", "--wait=false")
		s.Wait(reply, "--wait-held").Ends(v1.StateSucceeded)
	},
}
