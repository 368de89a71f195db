package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

type logging struct {
	format    string
	verbosity int
}

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "json", "json or text")
	flags.IntVarP(&l.verbosity, "v", "v", 0, "how much more to log, from 0")
}

// start routes slog, klog and controller-runtime through one handler, so that all logs have the same format.
func (l *logging) start() error {
	options := &slog.HandlerOptions{Level: slog.Level(-l.verbosity)}
	handler, known := map[string]slog.Handler{"json": slog.NewJSONHandler(os.Stderr, options), "text": slog.NewTextHandler(os.Stderr, options)}[l.format]
	if !known {
		return fmt.Errorf("--log-format takes json or text, not %q", l.format)
	}
	slog.SetDefault(slog.New(handler))
	klog.SetSlogLogger(slog.Default())
	ctrllog.SetLogger(logr.FromSlogHandler(handler))
	// klog checks its own level before it passes a line on.
	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	return flags.Set("v", strconv.Itoa(l.verbosity))
}
