// Package readahead reads the next page of a long list while the caller works on the last one.
package readahead

import (
	"context"
	"iter"
)

// Pages yields what read yields. If the caller stops early, it cancels the read that is under way and waits for it.
func Pages[P any](ctx context.Context, read func(context.Context) iter.Seq2[P, error]) iter.Seq2[P, error] {
	type result struct {
		page P
		err  error
	}
	return func(yield func(P, error) bool) {
		reading, stop := context.WithCancel(ctx)
		defer stop()
		results := make(chan result)
		go func() {
			defer close(results)
			for page, err := range read(reading) {
				results <- result{page, err}
			}
		}()
		wanted := true
		for r := range results {
			if wanted = wanted && yield(r.page, r.err); !wanted {
				stop()
			}
		}
	}
}
