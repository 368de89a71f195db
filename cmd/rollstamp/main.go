// Command rollstamp says how a change to a Kubernetes workload ended.
package main

import (
	"context"
	"os"
	"os/signal"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/cli"
	_ "github.com/rollstamp/rollstamp/cmd/rollstamp/internal/gcpercent"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), cli.Signals()...)
	os.Exit(cli.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
