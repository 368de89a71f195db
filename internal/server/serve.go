package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"
)

const headerTimeout = 10 * time.Second

// Serve serves HTTP until the context ends.
// It does not drain connections, since every request is safe to repeat and clients retry.
func Serve(ctx context.Context, address string, handler http.Handler, secure *tls.Config) error {
	s := &http.Server{Addr: address, Handler: handler, TLSConfig: secure, ReadHeaderTimeout: headerTimeout}
	defer context.AfterFunc(ctx, func() { _ = s.Close() })()
	var err error
	if secure != nil {
		err = s.ListenAndServeTLS("", "")
	} else {
		err = s.ListenAndServe()
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
