package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"
)

const headerTimeout = 10 * time.Second

// Serve stops without draining: every request is safe to repeat, and its sender does.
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
