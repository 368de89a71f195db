//go:build integration

package fleet

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store"
)

// database is a real PostgreSQL with the clusters eu and us.
type database struct {
	*pgtest.Server
	pool   *store.Database
	eu, us *store.Postgres
}

func TestTwoClustersInOneDatabase(t *testing.T) {
	server, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	defer server.Stop()
	d := database{Server: server}
	d.pool, err = store.Connect(func() (string, error) { return server.URL(pgtest.Admin), nil })
	require.NoError(t, err)
	defer d.pool.Close()
	_, err = Open(t.Context(), d.pool, nil)
	require.ErrorContains(t, err, "has no history")

	d.eu, d.us = d.lead(t, "eu"), d.lead(t, "us")
	record(t, &d.eu.History, "eu", 1)
	record(t, &d.us.History, "us", 2)
	t.Run("clusters are picked by name", d.testNames)
	t.Run("an ID is found in its cluster", d.testIDs)
	t.Run("a silent recorder and its gaps are named", d.testSilence)
	t.Run("a watch goes on from a list in every cluster", d.testWatch)
}

func (d database) lead(t *testing.T, cluster string) *store.Postgres {
	history, err := store.OpenPostgres(t.Context(), d.pool, cluster)
	require.NoError(t, err)
	_, err = history.Lead(t.Context(), cluster)
	require.NoError(t, err)
	history.SignWith(signingKey)
	return history
}

func (d database) open(t *testing.T, names ...string) *Fleet {
	f, err := Open(t.Context(), d.pool, names)
	require.NoError(t, err)
	return f
}

// setCurrent has a cluster's recorder count as up to date for the rest of the test, however long that takes.
func (d database) setCurrent(t *testing.T, cluster string) {
	require.NoError(t, d.Exec(t.Context(), "UPDATE rollstamp_"+cluster+".state SET current_at = now() + interval '1 hour'"))
}

func (d database) testNames(t *testing.T) {
	require.Equal(t, []string{"eu", "us"}, d.open(t).Names())
	require.Equal(t, []string{"us"}, d.open(t, "us").Names())
	_, err := Open(t.Context(), d.pool, []string{"eu", "asia"})
	require.ErrorContains(t, err, `no cluster "asia"; it has eu, us`)
}

func (d database) testIDs(t *testing.T) {
	f := d.open(t)
	namespace, errLocate := f.Locate(t.Context(), "us2")
	found, err := f.Get(t.Context(), namespace, "us2")
	require.NoError(t, cmp.Or(errLocate, err))
	require.Equal(t, "us", found.Spec.Cluster)
	_, err = f.Get(t.Context(), "bank", "us2")
	require.True(t, apierrors.IsNotFound(err), err)
	_, err = d.open(t, "eu").Locate(t.Context(), "us2")
	require.True(t, apierrors.IsNotFound(err), err)
	require.ErrorIs(t, f.Claim(t.Context(), "shop", "us2", "ann", v1.Claims{"a": "b"}), errReadOnly)

	record(t, &d.eu.History, "cloned", 3)
	record(t, &d.us.History, "cloned", 3)
	_, err = f.Locate(t.Context(), "cloned3")
	require.ErrorContains(t, err, "both eu and us have a rollout cloned3")
}

func (d database) testSilence(t *testing.T) {
	d.setCurrent(t, "eu")
	_, err := d.us.Append(store.Batch{Gap: &v1.Gap{Reason: v1.ReasonUnobserved, From: &metav1.Time{Time: minute(4)}, To: metav1.NewTime(minute(5))}})
	require.NoError(t, err)
	f := d.open(t)
	require.NoError(t, f.RequireCurrent("eu"))
	require.ErrorContains(t, f.RequireCurrent("us"), "no recorder of cluster us has been heard of")

	status, err := f.Status(t.Context())
	require.NoError(t, err)
	require.Equal(t, "none has been heard of lately in us", status.Recorder.WriteError)
	list, err := f.List(t.Context(), "", metav1.ListOptions{FieldSelector: v1.FieldSince + "=" + minute(0).UTC().Format(time.RFC3339)})
	require.NoError(t, err)
	require.True(t, list.Coverage.Clusters[0].Current)
	require.False(t, list.Coverage.Clusters[1].Current)
	for _, gaps := range [][]v1.Gap{status.Recorder.Gaps, list.Coverage.Gaps} {
		require.Len(t, gaps, 1)
		require.Equal(t, "us", gaps[0].Cluster)
	}
}

func (d database) testWatch(t *testing.T) {
	f := d.open(t)
	list, err := f.List(t.Context(), "", metav1.ListOptions{})
	require.NoError(t, err)
	record(t, &d.eu.History, "between", 6)
	watcher, err := f.Watch(t.Context(), "", metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	require.NoError(t, err)
	defer watcher.Stop()
	record(t, &d.us.History, "after", 7)
	var told []string
	for range 2 {
		r := (<-watcher.ResultChan()).Object.(*v1.RolloutRecord)
		told = append(told, r.Spec.Cluster+" "+r.Name)
	}
	require.ElementsMatch(t, []string{"eu between6", "us after7"}, told)

	// The list's coverage no longer holds, so the watch ends and its reader lists again.
	d.setCurrent(t, "us")
	_, open := <-watcher.ResultChan()
	require.False(t, open)
}
