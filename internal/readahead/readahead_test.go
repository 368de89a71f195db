package readahead

import (
	"context"
	"io"
	"iter"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheNextPageIsReadWhileTheCallerHasOne(t *testing.T) {
	askedForMore := make(chan struct{})
	var pages []int
	var errs []error
	for page, err := range Pages(t.Context(), func(context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			yield(1, nil)
			close(askedForMore)
			yield(0, io.ErrUnexpectedEOF)
		}
	}) {
		<-askedForMore
		pages, errs = append(pages, page), append(errs, err)
	}
	require.Equal(t, []int{1, 0}, pages)
	require.Equal(t, []error{nil, io.ErrUnexpectedEOF}, errs)
}

func TestStoppingEarlyEndsTheRead(t *testing.T) {
	ended := false
	for range Pages(t.Context(), func(ctx context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			yield(1, nil)
			<-ctx.Done()
			yield(0, ctx.Err())
			ended = true
		}
	}) {
		break
	}
	require.True(t, ended)
}
