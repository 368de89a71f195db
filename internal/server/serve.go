package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"
)

const headerTimeout = 10 * time.Second

// serve stops without draining: every request is safe to repeat, and its sender does.
func serve(ctx context.Context, address string, handler http.Handler, secure *tls.Config) error {
	server := &http.Server{Addr: address, Handler: handler, TLSConfig: secure, ReadHeaderTimeout: headerTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	var err error
	if secure != nil {
		err = server.ListenAndServeTLS("", "")
	} else {
		err = server.ListenAndServe()
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
