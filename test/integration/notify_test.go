//go:build integration

package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestEachStartAndEndIsOneEventOnTheWorkload(t *testing.T) {
	s := parallel(t)
	good := s.Roll(app{Image: s.Image(1)})
	bad := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken}))
	events := func() string {
		return s.Kubectl("get", "events", "--field-selector=source=rollstamp,involvedObject.uid="+string(good.Spec.Workload.UID), "-o",
			`jsonpath={range .items[*]}{.type} {.reason} {.message}{"\n"}{end}`)
	}
	s.Eventually("the last event", func() bool { return strings.Contains(events(), "RolloutFailed") })
	require.Regexp(t, "^Normal RolloutSucceeded Rollout "+good.Name+": 1 pod .*\nNormal RolloutStarted Rollout "+good.Name+": Create by admin, with "+s.Image(1)+
		"\nWarning RolloutFailed Rollout "+bad.Name+": no progress .*\nNormal RolloutStarted Rollout "+bad.Name+": .*\n$", events())
}

func TestASinkGetsEachVerdictThroughACrash(t *testing.T) {
	s := env.NewSpace(t)
	var mu sync.Mutex
	got, up := "", false
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body, _ := io.ReadAll(r.Body); up {
			got += string(body) + "\n"
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	restart := func(flags ...string) {
		installation.Recorder.Kill()
		require.NoError(t, installation.Recorder.Start(flags...))
		require.NoError(t, installation.Await(t.Context()))
	}
	defer restart()
	flags := []string{`--sinks=[{name: ops, type: slack, namespaces: [` + s.Namespace + `]}]`, "--sink-secrets=" + s.WriteFiles(map[string]string{"ops/url": receiver.URL + "/hunter2"})}
	past := s.Roll(app{Image: s.Image(1)})
	restart(flags...)
	first := s.Wait(s.Apply(app{Image: s.Image(2)}), "--claim", v1.ClaimJobURL+"=https://ci.example/7").Ends(v1.StateSucceeded)
	second := s.Roll(app{Image: s.Image(3)})
	s.Eventually("the metric", func() bool { return s.Metric(installation.Recorder.Metrics, "rollstamp_sink_failing", "ops") == 1 })
	restart(flags...)
	mu.Lock()
	up = true
	mu.Unlock()
	s.Eventually("both", func() bool {
		return s.Metric(installation.Recorder.Metrics, "rollstamp_notifications_total", "ops", "delivered") == 2
	})
	mu.Lock()
	defer mu.Unlock()
	require.Regexp(t, "^.*"+first.Name+".*https://ci.example/7.*\n.*"+second.Name+".*\n$", got)
	require.NotContains(t, got, past.Name)
	require.NotContains(t, read(t, installation.Recorder.Log), "hunter2")
}
