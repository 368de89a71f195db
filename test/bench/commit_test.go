//go:build integration

package bench

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
)

func commitOf(n int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n)))[:40] }

// BenchmarkLookupByCommit has histories of its own, in which each rollout has a commit.
func BenchmarkLookupByCommit(b *testing.B) {
	both := [2]history{plan(*rollouts), plan(10_000)}
	var stores [2]*store.File
	for i, h := range both {
		var err error
		stores[i], err = store.Open(filepath.Join(b.TempDir(), "history.db"))
		require.NoError(b, err)
		b.Cleanup(func() { require.NoError(b, stores[i].Close()) })
		h.fromCommits = true
		h.fill(b, &stores[i].History)
		readIntoPageCache(b, stores[i].String())
	}
	for _, digits := range []int{40, 7} {
		var took [2]measure.Series
		for range 5000 {
			for i, h := range both {
				n := rand.IntN(h.rollouts)
				namespace, _ := h.Workload(n)
				took[i].Time(func() {
					list, err := stores[i].List(store.Filter{Namespace: namespace, Commit: commitOf(n)[:digits]}, 0, "")
					require.NoError(b, err)
					require.NotEmpty(b, list.Items)
				})
			}
		}
		measure.Ratio(fmt.Sprintf("a lookup by %d digits of a commit%s", digits, sizes(both)), took[0], took[1], 50, 2)
	}
}
