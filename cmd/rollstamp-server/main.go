// Command rollstamp-server runs Rollstamp's webhook or its recorder.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		slog.Error("Exiting", "err", err)
		os.Exit(1)
	}
}
