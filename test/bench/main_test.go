//go:build integration

// Package bench measures the built programs on a real control plane, each figure beside its baseline.
// Each benchmark starts a cluster of its own. docs/performance.md has the method and the results.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// baselines run as this program under another first argument, so that each has a process of its own as Rollstamp does.
var baselines = map[string]func(args []string) error{"webhook": serveBaselineWebhook, "informers": runInformers}

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	if len(os.Args) > 1 && baselines[os.Args[1]] != nil {
		fmt.Fprintln(os.Stderr, baselines[os.Args[1]](os.Args[2:]))
		os.Exit(1)
	}
	m.Run()
}

// rig is a cluster, and a namespace in it.
type rig struct {
	*harness.Space
	*controlplane.Cluster
	*controlplane.Installation
	bin string
}

// newRig installs nothing yet. It takes the programs that `make build` has made.
func newRig(b *testing.B) *rig {
	set, err := programs.Find(b.Context(), os.Stderr)
	require.NoError(b, err)
	r := &rig{bin: filepath.Join(set.Root, "bin")}
	r.Cluster, err = controlplane.Start(b.Context(), set, b.TempDir())
	require.NoError(b, err)
	b.Cleanup(r.Stop)
	env := &harness.Env{
		Kubeconfig: r.Kubeconfig, Kubectl: filepath.Join(set.Folder, "kubectl"), Helm: filepath.Join(set.Folder, "helm"), CLI: filepath.Join(r.bin, "rollstamp"), Images: "localhost/app:v", Cache: b.TempDir(),
	}
	r.Space = env.NewSpace(b)
	return r
}

func (r *rig) install() *rig {
	var err error
	r.Installation, err = r.Install(r.Context(), filepath.Join(r.bin, "rollstamp-server"), controlplane.Wiring{})
	require.NoError(r, err)
	return r
}

func (r *rig) spawnBaseline(args ...string) *controlplane.Process {
	self, err := os.Executable()
	require.NoError(r, err)
	p, err := r.Spawn(args[0], append([]string{self}, args...)...)
	require.NoError(r, err)
	return p
}

func (r *rig) status(p *controlplane.Process) procfs.ProcStatus {
	process, err := procfs.NewProc(p.PID())
	require.NoError(r, err)
	status, err := process.NewStatus()
	require.NoError(r, err)
	return status
}

// traceGC has a Go program say at each collection how large its heap was, which no sampling could catch.
const traceGC = "gctrace=1"

var collection = regexp.MustCompile(`\d+->(\d+)->(\d+) MB`)

// heapIn returns the largest heap in such a trace, garbage included, and the last live one.
func heapIn(trace []byte) (peak, live float64) {
	for _, sizes := range collection.FindAllSubmatch(trace, -1) {
		size, _ := strconv.ParseFloat(string(sizes[1]), 64)
		live, _ = strconv.ParseFloat(string(sizes[2]), 64)
		peak = max(peak, size)
	}
	return peak * (1 << 20), live * (1 << 20)
}

// command is the CLI, with no limit on its time and its output thrown away.
func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), r.Env.CLI, args...)
	cmd.Env = r.Environment()
	return cmd
}
