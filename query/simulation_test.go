package query

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/store"
)

const anID = "01arz3ndektsv4rrffq69g5fav"

// simulation is a real history in simulated time. A test plays the recorder of deployment/web, whose first rollout is anID.
type simulation struct {
	*testing.T
	protocol.Source
	history *store.File
	began   time.Time

	mu sync.Mutex
	// serving ends when the recorder goes down.
	serving context.Context
	stop    context.CancelFunc
	// behindSince, unless zero, is when the recorder was last up to date.
	behindSince time.Time
	// available is how many of the Deployment's pods are, out of one.
	available  int
	generation int64
}

// script says what happens at which second.
type script map[int]func(*simulation)

// waitCase is a command line, what happens meanwhile, and when and how the wait has to end.
type waitCase struct {
	line   string
	script script
	// askedAt and endsAt are seconds. A wait may take two more, to make sure that the recorder is current.
	askedAt, endsAt int
	code            ExitCode
	says            string
}

func runWaitCases(t *testing.T, cases map[string]waitCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSimulation(t)
				for second, step := range c.script {
					defer time.AfterFunc(time.Duration(second)*time.Second, func() { step(s) }).Stop()
				}
				time.Sleep(time.Duration(c.askedAt) * time.Second)
				synctest.Wait()
				code, said := s.wait(c.line)
				require.Equal(t, c.code, code, said)
				require.Contains(t, said, c.says)
				require.WithinRange(t, time.Now(), s.second(c.endsAt), s.second(c.endsAt).Add(lagPrecision+retryInterval), said)
			})
		})
	}
}

func newSimulation(t *testing.T) *simulation {
	history, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, history.Close()) })
	history.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	s := &simulation{T: t, Source: backend.Offline(&history.History), history: history, began: time.Now()}
	s.serving, s.stop = context.WithCancel(t.Context())
	s.start(anID, "first")
	return s
}

func (s *simulation) second(n int) time.Time { return s.began.Add(time.Duration(n) * time.Second) }

// wait is `rollstamp wait`, from its arguments to its exit code and last words.
func (s *simulation) wait(line string) (ExitCode, string) {
	var options WaitOptions
	flags := pflag.NewFlagSet("wait", pflag.ContinueOnError)
	flags.DurationVar(&options.Timeout, "timeout", 0, "")
	flags.DurationVar(&options.Settle, "settle", 0, "")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "")
	flags.BoolVar(&options.WaitHeld, "wait-held", false, "")
	until, generation := flags.String("for", "", ""), flags.Int64("generation", 0, "")
	require.NoError(s, flags.Parse(strings.Fields(line)))
	targets, err := ParseTargets(flags.Args()...)
	require.NoError(s, err)
	options.FailFastAfter, options.Drained, targets[0].Generation = 30*time.Second, *until == "drained", *generation
	// A wait that would never end fails the test instead.
	ctx, cancel := context.WithTimeout(s.Context(), time.Hour)
	defer cancel()
	all, err := clientFor(s, s).Wait(ctx, options, targets...)
	if err != nil {
		return ExitNoAnswer, err.Error()
	}
	return all.ExitCode(), all[len(all)-1].String()
}

func clientFor(records protocol.Source, kubernetes http.RoundTripper) *Client {
	absent := func(context.Context) (bool, error) { return false, nil }
	return newClient(&clusterSource{Source: records, absent: absent, config: &rest.Config{Transport: kubernetes}}, clock.Steady(), Options{Namespace: "shop"})
}

func (s *simulation) append(batch store.Batch) {
	refused, err := s.history.Append(batch)
	assert.NoError(s, errors.Join(append(refused, err)...))
}

func (s *simulation) record(id string, event v1.Event) {
	event.Time = metav1.NowMicro()
	s.append(store.Batch{Entries: []store.Entry{{Record: id, Event: event}}})
}

func (s *simulation) start(id, template string) {
	spec := &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web", UID: "web"}, TemplateDigest: template, StartedAt: metav1.NowMicro()}
	s.set(func() { s.generation++; spec.Generation = s.generation })
	s.append(store.Batch{Entries: []store.Entry{{
		Record: id, Namespace: "shop", Spec: spec, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing, Time: spec.StartedAt, Generation: spec.Generation},
	}}})
}

func (s *simulation) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// reach returns a context that ends with the next outage, or the error of the present one.
func (s *simulation) reach() (serving context.Context, err error) {
	if s.set(func() { serving = s.serving }); serving.Err() != nil {
		return nil, apierrors.NewServiceUnavailable("the recorder is not reachable")
	}
	return serving, nil
}

func (s *simulation) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	if _, err := s.reach(); err != nil {
		return nil, err
	}
	return s.Source.Get(ctx, namespace, id)
}

func (s *simulation) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	if _, err := s.reach(); err != nil {
		return nil, err
	}
	return s.Source.List(ctx, namespace, options)
}

func (s *simulation) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	serving, err := s.reach()
	if err != nil {
		return nil, err
	}
	watcher, err := s.Source.Watch(ctx, namespace, options)
	if err == nil {
		context.AfterFunc(serving, watcher.Stop)
	}
	return watcher, err
}

func (s *simulation) Status(ctx context.Context) (*v1.RollstampStatus, error) {
	if _, down := s.reach(); down != nil {
		return &v1.RollstampStatus{RecorderError: down.Error()}, nil //nolint:nilerr // the webhook answers for the recorder
	}
	status, err := s.Source.Status(ctx)
	s.set(func() {
		if !s.behindSince.IsZero() {
			status.Recorder.LagSeconds = int64(time.Since(s.behindSince).Seconds())
		}
	})
	return status, err
}

// RoundTrip answers the client's one question to Kubernetes itself, which is for the Deployment.
func (s *simulation) RoundTrip(*http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	s.set(func() {
		fmt.Fprintf(reply, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"uid": "web"},
			"spec": {"replicas": 1, "template": {}}, "status": {"availableReplicas": %d}}`, s.available)
	})
	return reply.Result(), nil
}

// These are the steps of a script.

func goesDown(s *simulation)    { s.set(func() { s.stop() }) }
func fallsBehind(s *simulation) { s.set(func() { s.behindSince = time.Now() }) }
func catchesUp(s *simulation)   { s.set(func() { s.behindSince = time.Time{} }) }

// comesBack ends an outage that began at some second, once the recorder has recorded what it found.
func comesBack(downSince int, found ...func(*simulation)) func(*simulation) {
	return func(s *simulation) {
		for _, step := range found {
			step(s)
		}
		s.append(store.Batch{Gap: &v1.Gap{Reason: v1.ReasonUnobserved, From: &metav1.Time{Time: s.second(downSince)}, To: metav1.Now()}})
		s.set(func() { s.serving, s.stop = context.WithCancel(s.Context()) })
	}
}

func happens(event v1.Event) func(*simulation) { return func(s *simulation) { s.record(anID, event) } }

func becomes(state v1.State) func(*simulation) {
	return happens(v1.Event{Type: v1.EventStateChanged, State: state})
}

func problemAppears(kind v1.ProblemType) func(*simulation) {
	return func(s *simulation) {
		s.record(anID, v1.Event{Type: v1.EventProblemAppeared, Problem: &v1.Problem{Type: kind, Since: metav1.NowMicro()}})
	}
}

func waitsFor(kind v1.ProblemType) func(*simulation) {
	return func(s *simulation) {
		s.record(anID, v1.Event{Type: v1.EventProblemAppeared, Problem: &v1.Problem{Type: kind, Message: "not yet", Waiting: true, Since: metav1.NowMicro()}})
	}
}

// crashes has a rollout's pods be unhealthy, by one crash or by a loop.
func crashes(id string, looping bool) func(*simulation) {
	return func(s *simulation) {
		s.record(id, v1.Event{Type: v1.EventUnhealthy, Problem: &v1.Problem{Type: v1.ProblemCrash, Message: "app exited", Waiting: !looping}})
	}
}

func problemClears(kind v1.ProblemType) func(*simulation) {
	return happens(v1.Event{Type: v1.EventProblemCleared, Problem: &v1.Problem{Type: kind}})
}

// degrades records a crash, which the pod's status dates to some second.
func degrades(id string, crashedAt int) func(*simulation) {
	return func(s *simulation) {
		s.record(id, v1.Event{Type: v1.EventDegraded, Problem: &v1.Problem{Type: v1.ProblemCrash, Message: "app exited", Since: metav1.NewMicroTime(s.second(crashedAt))}})
	}
}

// starts begins the rollout laterID.
func starts(template string) func(*simulation) {
	return func(s *simulation) { s.start(laterID, template) }
}
