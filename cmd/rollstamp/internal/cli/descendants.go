package cli

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
)

// cleanUpTimeout is how long the proxy stays up for a script's child processes after a signal has killed the script.
const cleanUpTimeout = 10 * time.Second

// descendants returns all descendants of a process, or none on a system without /proc.
// A process group would be simpler, but would cut the command off from the terminal.
func descendants(pid int) []procfs.Proc {
	all, _ := procfs.AllProcs()
	children := map[int][]procfs.Proc{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process)
		}
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}

func signalAll(processes []procfs.Proc, signal os.Signal) {
	for _, process := range processes {
		if p, err := os.FindProcess(process.PID); err == nil {
			_ = p.Signal(signal) // it may have just ended
		}
	}
}

func awaitExit(ctx context.Context, processes []procfs.Proc) {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	runs := func(process procfs.Proc) bool {
		stat, err := process.Stat()
		return err == nil && stat.State != "Z"
	}
	for slices.ContainsFunc(processes, runs) {
		if !clock.Pause(ctx, 20*time.Millisecond) {
			return
		}
	}
}
