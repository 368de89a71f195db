package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Signals returns the signals that interrupt a command. SIGHUP is left out if it is ignored, as under nohup.
func Signals() []os.Signal {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// bypasses lists, by program, the arguments that would bypass the proxy or break its TLS. The key "" applies to every program.
var bypasses = map[string][]string{
	"":        {"--kubeconfig"},
	"env":     {"KUBECONFIG"},
	"kubectl": {"--server", "-s", "--certificate-authority", "--client-certificate"},
	"oc":      {"--server", "-s", "--certificate-authority", "--client-certificate"},
	"helm":    {"--kube-apiserver", "--kube-ca-file"},
}

// checkCommand refuses, before anything runs, a command whose writes would bypass the proxy.
func checkCommand(command []string) error {
	if len(command) == 0 {
		return errors.New("name the command to run, as in: rollstamp run -- helm upgrade web ./chart")
	}
	if _, err := time.ParseDuration(command[0]); err == nil {
		return fmt.Errorf("%s is not a command; a time for --fail-fast is written --fail-fast=%[1]s", command[0])
	}
	program := strings.TrimRight(strings.TrimSuffix(filepath.Base(command[0]), ".exe"), "0123456789")
	if program == "helm" && os.Getenv("HELM_KUBEAPISERVER") != "" {
		return errors.New("with HELM_KUBEAPISERVER set, Rollstamp would not see what helm writes; unset it, and pass --server to rollstamp")
	}
	for _, argument := range command[1:] {
		if argument == "--" {
			break
		}
		if name, _, _ := strings.Cut(argument, "="); slices.Contains(slices.Concat(bypasses[""], bypasses[program]), name) {
			return fmt.Errorf("with its own %s, the command cannot go through Rollstamp; pass that setting to rollstamp instead, before the --", name)
		}
	}
	return nil
}

// runChild returns how the command failed, or an error if it could not be started.
func runChild(ctx context.Context, command, env []string, streams genericiooptions.IOStreams) (failure string, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.In, streams.Out, streams.ErrOut

	signals := make(chan os.Signal, len(Signals()))
	signal.Notify(signals, Signals()...)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("cannot start the command: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	// A shell does not forward signals, and exits before its children have cleaned up. So descendants are signalled and waited for too.
	var below []procfs.Proc
	for first := true; ; first = false {
		select {
		case received := <-signals:
			current := descendants(cmd.Process.Pid)
			below = append(below, current...)
			if !first || !fromKeyboard(received) {
				_ = cmd.Process.Signal(received) // it may have just ended
				signalAll(current, received)
			}
		case err := <-exited:
			awaitExit(ctx, below)
			if err != nil {
				failure = fmt.Sprintf("the command failed: %s ended with %v", filepath.Base(command[0]), err)
			}
			return failure, nil
		}
	}
}

// fromKeyboard reports whether the terminal has probably sent the signal to the command as well.
// A second signal makes some tools skip their clean-up.
func fromKeyboard(received os.Signal) bool {
	return (received == os.Interrupt || received == syscall.SIGQUIT) && term.IsTerminal(int(os.Stdin.Fd()))
}
