package controlplane

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const startTimeout = 2 * time.Minute

// Process is a server that can be killed and started again.
type Process struct {
	// Log is the file that holds its output.
	Log  string
	args []string
	cmd  *exec.Cmd
}

func (c *Cluster) spawn(name string, args ...string) (*Process, error) {
	p := &Process{Log: filepath.Join(c.Dir, name+".log"), args: args}
	c.processes = append(c.processes, p)
	return p, p.Start()
}

// Start runs the process, which ends at the latest when this one does.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), p.args[0], p.args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Dir(p.Log), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	return nil
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		_ = p.cmd.Wait()
		p.cmd = nil
	}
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

// freePorts finds distinct ports on loopback.
func freePorts(ctx context.Context, n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
