package cases

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var auditCases = map[string]func(*harness.Space){"what ran at each moment": whatRanWhen}

// whatRanWhen asks afterwards, about a workload that is gone by then.
func whatRanWhen(s *harness.Space) {
	answers := map[string]string{}
	at := func(moment string) string {
		return s.Must(s.Rollstamp("at", moment, "-o", "jsonpath={range .items[*]}{.metadata.name} {.status.running[*].image} {end}"))
	}
	runs := func(want ...string) {
		s.Helper()
		s.Eventually(strings.Join(want, " "), func() bool { return strings.TrimSpace(at("now")) == strings.Join(want, " ") })
		answers[time.Now().Format(time.RFC3339Nano)] = at("now")
	}
	first := s.Roll(harness.App{Image: s.Image(1)})
	runs(first.Name, s.Image(1))
	s.FailOn("problem: ", harness.App{}, s.Apply(harness.App{Image: harness.Broken}))
	runs(first.Name, s.Image(1))
	stuck := s.ID(s.Apply(harness.App{Image: s.Image(2), NeverReady: true}))
	runs(stuck, s.Image(2), first.Name, s.Image(1))
	last := s.Roll(harness.App{Image: s.Image(3)})
	runs(last.Name, s.Image(3))
	require.Contains(s, s.Kubectl("get", "pods", "-o", "jsonpath={..imageID}"), s.Status(v1.StateSucceeded, last.Name).Status.Ran[0].Digest)
	require.Regexp(s, "Ran: +"+s.Image(3)+" as sha256:[0-9a-f]{64}\n", s.Must(s.Rollstamp("describe", last.Name)))
	s.Kubectl("delete", "deploy/web")
	runs()

	for moment, want := range answers {
		require.Equal(s, want, at(moment), moment)
	}
	require.Contains(s, s.Rollstamp("at", "2020-01-01").Stderr, "is before the install")
}
