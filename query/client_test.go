package query

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAQuestionThatNamesNothingClearlyIsNoPass(t *testing.T) {
	s := newSimulation(t)
	succeeds(s)
	c := clientFor(s, s)
	results, err := c.Wait(t.Context(), WaitOptions{})
	require.Error(t, err)
	require.Equal(t, ExitNoAnswer, results.ExitCode())
	for _, target := range []Target{
		{}, {ID: "web"}, {Kind: "Deployment"}, {Kind: "Pod", Name: "web"}, {ID: anID, Kind: "Deployment", Name: "api"}, {ID: anID, Generation: 2},
		{Kind: "Deployment", Name: "web", Image: "a", Generation: 1}, {Kind: "Deployment", Name: "web", Generation: -1},
	} {
		_, err := c.Status(t.Context(), target)
		require.Error(t, err, "%#v", target)
	}
	for _, target := range []Target{{ID: "01ARZ3NDEKTSV4RRFFQ69G5FAV"}, {Kind: "deploy", Name: "web"}} {
		record, err := c.Get(t.Context(), target)
		require.NoError(t, err)
		require.Equal(t, anID, record.Name)
	}
}

func TestAWaitTellsOfEachVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t)
		time.AfterFunc(time.Second, func() { problemAppears(v1.ProblemCrash)(s) })
		time.AfterFunc(time.Minute, func() { becomes(v1.StateFailed)(s) })
		var told []Result
		tell := func(r Result) { told = append(told, r) }
		results, err := clientFor(s, s).Wait(t.Context(), WaitOptions{OnFound: tell, OnUpdate: tell}, Target{ID: anID})
		require.NoError(t, err)
		require.Equal(t, ExitFailed, results.ExitCode())
		require.Equal(t, ExitFailed, results.Accept(v1.StateHeld, Untried).ExitCode())
		require.Len(t, told, 4)
		require.Empty(t, told[1].Problems)
		require.Len(t, told[2].Problems, 1)
		require.Equal(t, []ExitCode{ExitProgressing, ExitFailed}, []ExitCode{told[2].ExitCode, told[3].ExitCode})
	})
}

func TestAnErrorKeepsItsCause(t *testing.T) {
	s := newSimulation(t)
	goesDown(s)
	_, err := clientFor(s, s).Page(t.Context(), "shop", metav1.ListOptions{})
	require.ErrorContains(t, err, "rollstamp doctor")
	require.True(t, apierrors.IsServiceUnavailable(err))
}

func TestABackupUndoesNothing(t *testing.T) {
	s := newSimulation(t)
	becomes(v1.StateFailed)(s)
	_, err := FromFile(s.history, Options{}).Undo(t.Context(), WaitOptions{}, anID, false)
	require.ErrorContains(t, err, "ask its cluster")
}

func TestNoWaitOnABackupGoesOnForEver(t *testing.T) {
	s := newSimulation(t)
	c := FromFile(s.history, Options{})
	_, err := c.Wait(t.Context(), WaitOptions{}, Target{ID: anID})
	require.ErrorContains(t, err, "nothing to wait for")
	becomes(v1.StateUnknown)(s)
	results, err := c.Wait(t.Context(), WaitOptions{}, Target{ID: anID})
	require.NoError(t, err)
	require.Equal(t, ExitUnknown, results.ExitCode())
	require.Equal(t, ExitSucceeded, results.Accept(v1.StateUnknown).ExitCode())
}

// silent is a source to which the recorder has stopped writing.
type silent struct{ source }

func (silent) requireCurrent(*v1.RolloutRecord) error { return errors.New("no heartbeat") }

func TestNothingIsDecidedFromADatabaseWithNoHeartbeat(t *testing.T) {
	for _, c := range []struct {
		options WaitOptions
		step    func(*simulation)
	}{
		{WaitOptions{Timeout: time.Minute}, catchesUp},
		{WaitOptions{FailFast: true}, problemAppears(v1.ProblemCrash)},
		{WaitOptions{Settle: time.Minute}, succeeds},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t)
			c.step(s)
			client := clientFor(s, s)
			client.source = silent{client.source}
			_, err := client.Wait(t.Context(), c.options, Target{ID: anID})
			require.ErrorContains(t, err, "no heartbeat")
		})
	}
}

func TestAnOutageDoesNotHoldAnUndoPastItsTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t)
		becomes(v1.StateFailed)(s)
		results, err := clientFor(s, s).Wait(t.Context(), WaitOptions{}, Target{ID: anID})
		require.NoError(t, err)
		results[0].answer.own = true
		goesDown(s)
		results, err = results.UndoFailures(t.Context(), WaitOptions{Timeout: time.Minute}, false)
		require.NoError(t, err)
		require.Equal(t, ExitFailed, results.ExitCode())
		require.Contains(t, results[0].String(), "it was not undone: no answer from Rollstamp")
		require.Equal(t, s.second(60), time.Now())
	})
}
