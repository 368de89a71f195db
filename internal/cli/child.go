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

	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Signals are those that end a command.
var Signals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// bypasses are the arguments that take a program past the proxy. Those under "" do so for any.
var bypasses = map[string][]string{
	"":        {"--kubeconfig"},
	"env":     {"KUBECONFIG"},
	"kubectl": {"--server", "-s"},
	"oc":      {"--server", "-s"},
	"helm":    {"--kube-apiserver"},
}

// checkCommand refuses a command that would deploy unseen, before it has deployed.
func checkCommand(command []string) error {
	if len(command) == 0 {
		return errors.New("name the command to run, as in: rollstamp run -- helm upgrade web ./chart")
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
			return fmt.Errorf("with its own %s, the command would deploy where Rollstamp cannot see; pass --kubeconfig or --server to rollstamp instead, before the --", name)
		}
	}
	return nil
}

// runChild returns how the command failed, or an error if it could not be started.
func runChild(ctx context.Context, command, env []string, streams genericiooptions.IOStreams) (failure string, err error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.In, streams.Out, streams.ErrOut

	signals := make(chan os.Signal, len(Signals))
	signal.Notify(signals, Signals...)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("cannot start the command: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			if !fromKeyboard(received) {
				_ = cmd.Process.Signal(received) // it may have just ended
			}
		case err := <-exited:
			if err != nil {
				failure = fmt.Sprintf("the command failed: %s ended with %v", filepath.Base(command[0]), err)
			}
			return failure, nil
		}
	}
}

// fromKeyboard reports whether the terminal has sent a signal to the command as well. A second one makes some tools skip their clean-up.
func fromKeyboard(received os.Signal) bool {
	return (received == os.Interrupt || received == syscall.SIGQUIT) && term.IsTerminal(int(os.Stdin.Fd()))
}
