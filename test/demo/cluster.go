package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// cluster is a second copy of this program, so that it can outlive the first.
type cluster struct {
	dir string
	cmd *exec.Cmd
}

func launch(ctx context.Context, detached bool) (*cluster, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rollstamp-demo-")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "demo.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	c := &cluster{dir: dir, cmd: exec.CommandContext(context.WithoutCancel(ctx), self, "-serve", dir)}
	c.cmd.Stderr, c.cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if !detached {
		c.cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	}
	ready, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = c.cmd.Process.Signal(syscall.SIGTERM) })()
	if !bufio.NewScanner(ready).Scan() {
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("the cluster did not start (%w): %s", c.cmd.Wait(), said)
	}
	return c, nil
}

func (c *cluster) stop() {
	if c.cmd.Process.Signal(syscall.SIGTERM) == nil {
		_ = c.cmd.Wait() // whatever it ends with, it has ended
	}
}

// serve runs the cluster until the context ends. Only a failure to start leaves the folder, for its logs.
func serve(ctx context.Context, set programs.Set, dir string) error {
	c, err := controlplane.Start(ctx, set, dir)
	if err == nil {
		if _, err = c.Install(ctx, filepath.Join(set.Root, "bin", "rollstamp-server"), controlplane.Wiring{}); err == nil {
			fmt.Println("ready")
			<-ctx.Done()
		}
		c.Stop()
	}
	if ctx.Err() != nil {
		return os.RemoveAll(dir)
	}
	return err
}
