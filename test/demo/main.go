// Command demo starts a local cluster with Rollstamp, and races three pipelines on one Deployment. `make demo` runs it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/rollstamp/rollstamp/test/internal/programs"
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster running")
	serveIn := flag.String("serve", "", "be the cluster, in this folder")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep, *serveIn)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool, serveIn string) error {
	set, err := programs.Find(ctx, os.Stdout)
	if err != nil {
		return err
	}
	if serveIn != "" {
		return serve(ctx, set, serveIn)
	}

	fmt.Println("Starting a local control plane, and Rollstamp on it")
	c, err := launch(ctx, keep)
	if err != nil {
		return err
	}
	if err := race(ctx, shell{set: set, dir: c.dir}); err != nil || !keep {
		c.stop()
		return err
	}
	fmt.Printf(`
The cluster is still running. Try your own manifests:

  export KUBECONFIG=%s/admin.kubeconfig PATH=%s/bin:%s:$PATH
  kubectl apply -f your.yaml -o json | rollstamp wait -f -
  rollstamp history

Its nodes are simulated: every image runs, unless its name has "broken" in it.
To stop it and delete its files: kill %d
`, c.dir, set.Root, set.Folder, c.cmd.Process.Pid)
	return nil
}
