package webhook

import (
	"context"
	"net/http"
)

// closeConnectionsAfter has each caller drop its connection once ctx has ended.
// The API server would otherwise keep one until the replica exits. It does not retry a review that meets that moment, so the write would go unstamped.
func closeConnectionsAfter(ctx context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
