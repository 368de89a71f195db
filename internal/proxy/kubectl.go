package proxy

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/procfs"
)

var (
	// writingCommand matches the Kubectl-Command of those that read a workload, and send nothing if it is already as asked.
	writingCommand = regexp.MustCompile(`^\S+ (apply|patch|replace|edit|label|annotate|scale|set \S+|rollout (restart|undo|pause|resume))$`)
	// readOnlyFlag matches what makes one of those write nothing, and undoneFlag that same flag turned off.
	readOnlyFlag = regexp.MustCompile(`^--(dry-run|list)(=|$)`)
	undoneFlag   = regexp.MustCompile(`(?i)=(none|false|f|0)$`)
)

// kubectls tells a read that stands for a write from one that does not.
type kubectls struct {
	command []string

	mu sync.Mutex
	// dryRuns goes by Kubectl-Session, which is new for each kubectl process.
	dryRuns map[string]bool
}

// applies reports whether a read comes from a kubectl that will write unless there is nothing to change.
func (k *kubectls) applies(r *http.Request) bool {
	if !writingCommand.MatchString(r.Header.Get("Kubectl-Command")) {
		return false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	session := r.Header.Get("Kubectl-Session")
	if _, known := k.dryRuns[session]; !known {
		// Nothing in its requests gives a dry run away, so ask for its command line.
		arguments := callerArguments(r.RemoteAddr)
		if arguments == nil {
			arguments = k.command
		}
		k.dryRuns[session] = slices.ContainsFunc(arguments, func(argument string) bool {
			return readOnlyFlag.MatchString(argument) && !undoneFlag.MatchString(argument)
		})
	}
	return !k.dryRuns[session]
}

// callerArguments returns the command line of the process at the other end of a
// connection on loopback, or nil if the system has no /proc or does not show it.
func callerArguments(address string) []string {
	caller, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil
	}
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	sockets, _ := fs.NetTCP() //nolint:staticcheck // netlink is faster on a host with very many sockets, and is another dependency
	var names []string
	for _, socket := range sockets {
		if socket.LocalPort == uint64(caller.Port()) && socket.LocalAddr.IsLoopback() {
			names = append(names, "socket:["+strconv.FormatUint(socket.Inode, 10)+"]")
		}
	}
	processes, _ := fs.AllProcs()
	slices.SortFunc(processes, func(a, b procfs.Proc) int { return b.PID - a.PID }) // it is among the newest
	for _, process := range processes {
		files, _ := process.FileDescriptorTargets()
		if slices.ContainsFunc(files, func(file string) bool { return slices.Contains(names, file) }) {
			arguments, _ := process.CmdLine()
			return arguments
		}
	}
	return nil
}
