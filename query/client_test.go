package query

import (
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
	_, err := c.Wait(t.Context(), WaitOptions{})
	require.Error(t, err)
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
