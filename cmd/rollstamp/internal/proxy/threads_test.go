package proxy

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheThreadLimitHoldsOnlyWhileABusyCommandRuns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	threadsAfter := func(l *threadLimit, requests int) int {
		for range requests {
			l.countRequest()
		}
		return runtime.GOMAXPROCS(0)
	}
	var busy, brief threadLimit
	require.Equal(t, 3, threadsAfter(&busy, manyRequests-1))
	require.Equal(t, 1, threadsAfter(&busy, manyRequests+1))
	busy.lift()
	require.Equal(t, 3, runtime.GOMAXPROCS(0))

	brief.lift()
	require.Equal(t, 3, threadsAfter(&brief, manyRequests), "a request that outlives the command must set no limit")
}
