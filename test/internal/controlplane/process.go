package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
)

const startTimeout = 2 * time.Minute

// Process is a server that can be killed and started again.
type Process struct {
	// Log is the file that holds its output.
	Log  string
	args []string
	cmd  *exec.Cmd
	log  *os.File
}

// Spawn runs a program in the cluster's folder, until the cluster stops.
func (c *Cluster) Spawn(name string, args ...string) (*Process, error) {
	p := &Process{Log: filepath.Join(c.Dir, name+".log"), args: args}
	c.processes = append(c.processes, p)
	return p, p.Start()
}

func (p *Process) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(p.Log), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// Start runs the process, which ends at the latest when this one does. The flags hold for this run only.
func (p *Process) Start(flags ...string) error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	// Hiding the file gives the process a pipe, which it can write also while its disk is full.
	cmd, output := p.command(context.Background()), struct{ io.Writer }{log}
	cmd.Args, cmd.Stdout, cmd.Stderr = slices.Concat(cmd.Args, flags), output, output
	if err := cmd.Start(); err != nil {
		return errors.Join(err, log.Close())
	}
	p.cmd, p.log = cmd, log
	return nil
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		_, _ = p.cmd.Wait(), p.log.Close()
		p.cmd = nil
	}
}

// Stop ends the process as a kubelet would, and fails unless it exits with 0.
func (p *Process) Stop() error {
	err := errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), p.cmd.Wait(), p.log.Close())
	p.cmd = nil
	return err
}

// PID is that of the present run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// FillDisk has the kernel refuse the process's writes to any file, or take them again. It needs no root, and fills nothing.
func (p *Process) FillDisk(full bool) error {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if full {
		limit.Cur = 0
	}
	return unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil)
}

// Refusal runs another such process, which is expected to refuse to start, and returns what it said.
func (p *Process) Refusal(ctx context.Context, flags ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cmd := p.command(ctx)
	cmd.Args = slices.Concat(cmd.Args, flags)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		return "", errors.Join(fmt.Errorf("it did not exit with 1, and said: %s", said), err)
	}
	return string(said), nil
}

func (c *Cluster) await(ctx context.Context, what string, try func(context.Context) error) error {
	var last error
	if wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("%s did not come up; its log is in %s: %w", what, c.Dir, last)
	}
	return nil
}

func reservePorts(n int) (ports []int, err error) {
	ports = make([]int, n)
	for i := range ports {
		if ports[i], err = porttest.Reserve(); err != nil {
			return nil, err
		}
	}
	return ports, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
