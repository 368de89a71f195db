package store

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// The limit is on the file's own size, so removing the reserve does not help here.
func TestAFileThatCannotGrowIsPruned(t *testing.T) {
	for workloads, limit := range map[int]int{1: 1 << 19, 7: 1 << 19, 50: 1 << 20} {
		t.Run(fmt.Sprint(workloads, " workloads"), func(t *testing.T) { testPruningWithin(t, limit, workloads) })
	}
}

func testPruningWithin(t *testing.T, limit, workloads int) {
	path := filepath.Join(t.TempDir(), "history.db")
	s := must(Open(path))(t)
	defer func() { require.NoError(t, s.Close()) }()
	signWith(&s.History, 1)
	require.NoError(t, s.Reserve(64<<10))
	require.EqualValues(t, 64<<10, must(os.Stat(path+reserveSuffix))(t).Size())
	s.file.MaxSize, s.file.NoSync = limit, true

	recorded := 0
	record := func() error {
		id := fmt.Sprint("id", recorded)
		recorded++
		_, err := s.Append(Batch{Entries: []Entry{started(id, "shop", fmt.Sprint("app", recorded%workloads)), became(id, v1.StateSucceeded)}})
		return err
	}
	for record() == nil {
		require.Less(t, recorded, 10_000)
	}
	pruned, err := s.Prune(t.Context(), Retention{Since: minute(1e8), AsOf: math.MaxUint64})
	require.NoError(t, err)
	require.Equal(t, recorded-1, pruned)
	require.Greater(t, s.ReusableBytes(), int64(limit/2))
	for range 100 {
		require.NoError(t, record())
	}
	require.NoError(t, s.Check())
}
