// Command chaos pushes to workloads on a real control plane while faults strike, and then checks
// what everyone was told against an account that it reads from etcd. docs/reliability.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

const faultsPerRound = 10

type options struct {
	seed           uint64
	pushes, faults int
	plant, store   string
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "picks each writer's actions and the order of the faults")
	flag.IntVar(&o.pushes, "pushes", 200, "how many new templates to push, at least")
	flag.IntVar(&o.faults, "faults", 0, "how many faults to inject; each kind comes once before any comes again (default: each once)")
	flag.StringVar(&o.store, "store", "bbolt", "where the history is: bbolt, or postgres with two recorders")
	flag.StringVar(&o.plant, "plant", "", "build the server with this bug in it, and require the check to find it: "+plantNames())
	flag.Parse()
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	own, known := map[string][]fault{"bbolt": fileFaults, "postgres": databaseFaults}[o.store]
	if !known {
		return errors.New("-store takes bbolt or postgres")
	}
	kinds := slices.Concat(faults, own)
	set, err := programs.Find(ctx, os.Stderr)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "rollstamp-chaos-")
	if err != nil {
		return err
	}
	bin := dir
	if o.plant == "" {
		bin, err = set.Build(ctx)
	} else {
		err = buildPlanted(ctx, set.Root, bin, o.plant)
	}
	if err != nil {
		return err
	}
	w, err := newWorld(ctx, set, bin, dir, o.store == "postgres")
	if err != nil {
		return err
	}
	defer w.stop()

	began, schedule := time.Now(), deal(kinds, o.seed, cmp.Or(o.faults, len(kinds)))
	rounds := slices.Collect(slices.Chunk(schedule, faultsPerRound))
	for n, faults := range rounds {
		r := newRound(w, o.seed, n)
		if err := r.play(ctx, faults, (o.pushes+len(rounds)-1)/len(rounds)); err != nil {
			return fmt.Errorf("round %d: %w; the logs are in %s", n, err, dir)
		}
		fmt.Printf("round %d of %d, at %s: %d violations so far\n", n+1, len(rounds), time.Since(began).Round(time.Second), len(w.report.violations))
		if o.plant != "" && w.report.has(plants[o.plant].found) {
			break
		}
	}
	w.cluster.Stop()
	w.checkRemains()
	w.report.print()

	switch {
	case o.plant != "" && !w.report.has(plants[o.plant].found):
		return errors.New("the planted bug was not found")
	case o.plant != "":
		fmt.Println("The planted bug was found.")
	case len(w.report.violations) > 0:
		return fmt.Errorf("seed %d broke a promise; the logs are in %s", o.seed, dir)
	}
	return os.RemoveAll(dir)
}
