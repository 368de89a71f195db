// Package harness lets a test use Rollstamp as a user does: through kubectl, helm and the CLI.
package harness

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Patience is how long anything that should happen may take. It only bounds a failing test.
const Patience = 2 * time.Minute

const pollInterval = 200 * time.Millisecond

// Env is a cluster.
type Env struct {
	// Bare is true while it has no Rollstamp.
	Bare       bool
	Kubeconfig string
	// Kubectl, Helm and CLI are paths of programs.
	Kubectl, Helm, CLI string
	// Images starts the name of each good image. A number from 1 to 21 ends it.
	Images string
	// Cache is a folder for kubectl.
	Cache string
}

// Space is one test's namespace.
type Space struct {
	testing.TB
	Env       *Env
	Namespace string
	// Variables are added to each program's environment.
	Variables []string
}

// With returns the same space with more variables.
func (s *Space) With(variables ...string) *Space {
	with := *s
	with.Variables = slices.Concat(s.Variables, variables)
	return &with
}

// WriteFiles makes a folder with these files, by their paths in it.
func (s *Space) WriteFiles(files map[string]string) string {
	folder := s.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		require.NoError(s, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(s, os.WriteFile(path, []byte(content), 0o700))
	}
	return folder
}

// Chart makes a Helm chart with one template.
func (s *Space) Chart(template string) string {
	return s.WriteFiles(map[string]string{"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "templates/web.yaml": template})
}

// NewSpace makes a namespace that is deleted when the test ends.
func (e *Env) NewSpace(t testing.TB) *Space {
	t.Helper()
	s := &Space{TB: t, Env: e, Namespace: "test-" + strings.ToLower(rand.Text()[:8])}
	s.Kubectl("create", "namespace", s.Namespace)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.Run("", e.Kubectl, "get", "deploy,rs,sts,ds,cj,jobs,pods", "-o", "wide").Stdout, s.Run("", e.Kubectl, "get", "rolloutrecords", "-o", "wide").Stdout)
		}
		s.Kubectl("delete", "namespace", s.Namespace, "--wait=false", "--ignore-not-found")
	})
	return s
}

// Image is the nth good image.
func (s *Space) Image(n int) string { return fmt.Sprint(s.Env.Images, n) }

// Result is how a program ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Running is a program that has not been waited for.
type Running struct {
	space          *Space
	cmd            *exec.Cmd
	cancel         context.CancelFunc
	stdout, stderr syncBuffer
}

// Start runs a program in the background, with this namespace unless the arguments name another.
func (s *Space) Start(stdin, program string, args ...string) *Running {
	s.Helper()
	return s.Command(stdin, program, append([]string{"-n", s.Namespace}, args...)...)
}

// Script runs bash in a folder, with a kubeconfig whose namespace is this one.
func (s *Space) Script(folder, script string) Result {
	s.Helper()
	return s.With(s.KubeconfigOf(nil), "FOLDER="+folder).Command("", "bash", "-e", "-o", "pipefail", "-c", `cd "$FOLDER"; `+script).Result()
}

// Environment is what a program gets. It leaves out the CI job that runs these tests.
func (s *Space) Environment() []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GITHUB_") || strings.HasPrefix(variable, "GITLAB_") || strings.HasPrefix(variable, "CI_")
	})
	path := filepath.Dir(s.Env.CLI) + ":" + filepath.Dir(s.Env.Kubectl) + ":" + os.Getenv("PATH")
	return slices.Concat(own, []string{"PATH=" + path, "KUBECONFIG=" + s.Env.Kubeconfig, "KUBECACHEDIR=" + s.Env.Cache, "GORACE=atexit_sleep_ms=0"}, s.Variables)
}

// Command runs a program in the background, with just these arguments.
func (s *Space) Command(stdin, program string, args ...string) *Running {
	s.Helper()
	r := &Running{space: s}
	var ctx context.Context
	ctx, r.cancel = context.WithTimeout(context.Background(), Patience)
	s.Cleanup(r.cancel)
	r.cmd = exec.CommandContext(ctx, program, args...)
	r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr = strings.NewReader(stdin), &r.stdout, &r.stderr
	r.cmd.Env, r.cmd.WaitDelay = s.Environment(), time.Second
	require.NoError(s, r.cmd.Start())
	return r
}

// Run runs a program to its end.
func (s *Space) Run(stdin, program string, args ...string) Result {
	s.Helper()
	return s.Start(stdin, program, args...).Result()
}

// Result waits for the program.
func (r *Running) Result() Result {
	defer r.cancel()
	_ = r.cmd.Wait() // the exit code tells all
	return Result{Code: r.cmd.ProcessState.ExitCode(), Stdout: r.stdout.String(), Stderr: r.stderr.String()}
}

// Signal sends the program a signal.
func (r *Running) Signal(signal os.Signal) { require.NoError(r.space, r.cmd.Process.Signal(signal)) }

// Stdout is what the program has written there so far.
func (r *Running) Stdout() string { return r.stdout.String() }

// Stderr is what the program has written there so far.
func (r *Running) Stderr() string { return r.stderr.String() }

// Says waits until the program has written a text to standard error.
func (r *Running) Says(text string) *Running {
	r.space.Helper()
	require.EventuallyWithT(r.space, func(c *assert.CollectT) { assert.Contains(c, r.stderr.String(), text) }, Patience, 10*time.Millisecond)
	return r
}

// Must returns the output of a program that has to succeed.
func (s *Space) Must(result Result) string {
	s.Helper()
	require.Zero(s, result.Code, "%s%s", result.Stdout, result.Stderr)
	return result.Stdout
}

// Kubectl runs kubectl, which has to succeed.
func (s *Space) Kubectl(args ...string) string {
	s.Helper()
	return s.Must(s.Run("", s.Env.Kubectl, args...))
}

// Apply returns the API server's reply to kubectl apply.
func (s *Space) Apply(app App, flags ...string) string {
	s.Helper()
	return s.Must(s.Run(app.JSON(), s.Env.Kubectl, append([]string{"apply", "-f", "-", "-o", "json"}, flags...)...))
}

// Replace returns the reply to kubectl replace, which reads first and so can lose a race with a controller.
func (s *Space) Replace(manifest string) string {
	s.Helper()
	var result Result
	s.Eventually("a replace with no conflict", func() bool {
		result = s.Run(manifest, s.Env.Kubectl, "replace", "-f", "-", "-o", "json")
		return !strings.Contains(result.Stderr, "(Conflict)")
	})
	return s.Must(result)
}

// Eventually repeats a check until it holds.
func (s *Space) Eventually(what string, holds func() bool) {
	s.Helper()
	for began := time.Now(); !holds(); time.Sleep(pollInterval) {
		require.Less(s, time.Since(began), Patience, "waiting for %s", what)
	}
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
