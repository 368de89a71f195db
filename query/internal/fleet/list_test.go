package fleet

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/store"
)

func signingKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

func minute(n int) time.Time { return time.Unix(int64(1e9+60*n), 0) }

// record adds a rollout for each minute, whose ID is a prefix and that minute.
func record(t *testing.T, history *store.History, prefix string, minutes ...int) {
	var batch store.Batch
	for _, n := range minutes {
		batch.Entries = append(batch.Entries, store.Entry{
			Record: fmt.Sprint(prefix, n), Namespace: "shop", Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing},
			Spec: &v1.RolloutRecordSpec{StartedAt: metav1.NewMicroTime(minute(n))},
		})
	}
	refused, err := history.Append(batch)
	require.NoError(t, errors.Join(append(refused, err)...))
}

// inFile is a cluster that can only be listed, which needs no PostgreSQL.
func inFile(t *testing.T, name string, minutes ...int) member {
	file, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	file.SignWith(signingKey)
	record(t, &file.History, name, minutes...)
	return member{Source: backend.Offline(&file.History), name: name}
}

func TestPagesOfAnySizeMergeByStart(t *testing.T) {
	// The clock of us went back, and its own order still holds.
	f := of([]member{inFile(t, "asia"), inFile(t, "eu", 1, 2, 3, 8, 9), inFile(t, "us", 6, 4, 7)})
	for limit := range int64(10) {
		var ids, versions []string
		for options, more := (metav1.ListOptions{Limit: limit}), true; more; more = options.Continue != "" {
			page, err := f.List(t.Context(), "", options)
			require.NoError(t, err)
			require.LessOrEqual(t, int64(len(page.Items)), cmp.Or(limit, store.MaxPage))
			for _, r := range page.Items {
				require.Equal(t, r.Name[:2], r.Spec.Cluster)
				ids = append(ids, r.Name)
			}
			options.Continue, versions = page.Continue, append(versions, page.ResourceVersion)
		}
		require.Equal(t, "eu9 eu8 us7 us4 us6 eu3 eu2 eu1", strings.Join(ids, " "), "limit %d", limit)
		require.Len(t, slices.Compact(versions), 1)
		require.Len(t, strings.Split(versions[0], versionSeparator), 3)
	}
}

func TestAContinueTokenThatIsSpentOrForgottenIsAnError(t *testing.T) {
	f := of([]member{inFile(t, "eu", 1, 2, 3)})
	var tokens []string
	for range maxLists + 1 {
		page, err := f.List(t.Context(), "", metav1.ListOptions{Limit: 1})
		require.NoError(t, err)
		tokens = append(tokens, page.Continue)
	}
	resume := func(token string) error {
		_, err := f.List(t.Context(), "", metav1.ListOptions{Limit: 1, Continue: token})
		return err
	}
	require.ErrorContains(t, resume(tokens[0]), "ask again")
	require.NoError(t, resume(tokens[1]))
	require.ErrorContains(t, resume(tokens[1]), "ask again")
}

func TestAJournalIsOfOneCluster(t *testing.T) {
	f := of([]member{inFile(t, "eu", 1), inFile(t, "us", 2)})
	_, err := f.Journal(t.Context(), "", v1.FirstPage, "")
	require.ErrorContains(t, err, "pick one with --cluster: eu, us")
	page, err := of(f.members[1:1+1]).Journal(t.Context(), "", v1.FirstPage, "")
	require.NoError(t, err)
	require.Contains(t, page.Lines, `"us2"`)
	require.NotContains(t, page.Lines, `"eu1"`)
}
