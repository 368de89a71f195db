package query

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

func TestAJumpOfTheClustersClockNeitherShortensNorStretchesAWait(t *testing.T) {
	for _, jump := range []time.Duration{0, time.Hour, -time.Hour} {
		at := metav1.NewMicroTime(time.Now().Add(jump))
		for _, status := range []v1.RolloutRecordStatus{
			{State: v1.StateProgressing, Problems: []v1.Problem{{Type: v1.ProblemCrash, Since: at}}},
			{State: v1.StateSucceeded, FinishedAt: &at},
		} {
			status.Timeline = []v1.Event{{Sequence: 1, Time: at}}
			a := &answer{record: &v1.RolloutRecord{}, client: clientFor(nil, nil)}
			w := &waiter{FailFast: true, FailFastAfter: 10 * time.Minute, Settle: 10 * time.Minute}
			w.update(a, &v1.RolloutRecord{Status: status})
			done, due := w.assess(a)
			require.False(t, done)
			require.WithinDuration(t, time.Now().Add(10*time.Minute), due, time.Minute, "%s, %s", jump, status.State)
		}
	}
}

func TestALostIDFromAClockThatWasAheadIsUnknown(t *testing.T) {
	now := time.Now()
	gaps := []v1.Gap{{Reason: v1.ReasonHistoryLost, To: metav1.NewTime(now), IssuedUntil: new(metav1.NewTime(now.Add(time.Hour)))}}
	require.Equal(t, v1.StateUnknown, unrecorded(gaps, now.Add(time.Minute)).Status.State)
	require.Nil(t, unrecorded(gaps, now.Add(2*time.Hour)))
}

func TestAnIDInBothAnOutageAndALossIsLost(t *testing.T) {
	now := time.Now()
	outage := v1.Gap{Reason: v1.ReasonUnobserved, From: new(metav1.NewTime(now.Add(-time.Minute))), To: metav1.NewTime(now)}
	loss := v1.Gap{Reason: v1.ReasonHistoryLost, To: metav1.NewTime(now.Add(time.Second))}
	for _, gaps := range [][]v1.Gap{{outage, loss}, {loss, outage}} {
		require.Equal(t, v1.ReasonHistoryLost, unrecorded(gaps, now.Add(-time.Second)).Status.Reason)
	}
	loss.To = *outage.From
	require.Equal(t, v1.ReasonUnobserved, unrecorded([]v1.Gap{loss, outage}, now.Add(-time.Second)).Status.Reason)
}

// lagging serves a record that only a list of its workload brings up to date, from a recorder that knows of no lag.
type lagging struct {
	protocol.Source
	record  v1.RolloutRecord
	refusal error
}

func (l *lagging) Get(context.Context, string, string) (*v1.RolloutRecord, error) {
	return l.record.DeepCopy(), nil
}

func (l *lagging) List(_ context.Context, _ string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	if name, _ := fields.ParseSelectorOrDie(options.FieldSelector).RequiresExactMatch(v1.FieldWorkloadName); name == "web" && l.refusal == nil {
		l.record.Status.State = v1.StateSucceeded
	}
	return &v1.RolloutRecordList{}, l.refusal
}

func (l *lagging) Status(context.Context) (*v1.RollstampStatus, error) {
	return &v1.RollstampStatus{Recorder: &v1.RecorderStatus{CaughtUp: true}}, nil
}

func TestAnOpenRolloutReflectsTheWritesBeforeTheQuestion(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", nil)
	for _, patient := range []bool{false, true} {
		for _, stale := range []v1.State{v1.StateHeld, v1.StateProgressing} {
			for refusal, want := range map[error]v1.State{nil: v1.StateSucceeded, forbidden: stale} {
				source := &lagging{refusal: refusal}
				source.record.Spec.Workload = v1.WorkloadReference{Kind: "Deployment", Name: "web"}
				source.record.Status.State = stale
				c := clientFor(source, nil)
				c.patient = patient
				got, err := c.confirm(t.Context(), Target{ID: anID}, source.record.DeepCopy())
				require.NoError(t, err)
				require.Equal(t, want, got.Status.State, "%s, patient: %t", stale, patient)
			}
		}
	}
}

func TestAClusterWhoseFirstAnswerHangsIsWaitedFor(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // returning would answer 200
	}))
	defer server.Close()
	c, err := New(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, Options{})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = c.get(ctx, "shop", anID) }()
	require.Eventually(t, c.reached.Load, time.Minute, time.Millisecond)
}
