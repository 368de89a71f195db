package proxy

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// caller returns the process that sent a request over loopback, unless the system has no /proc or does not show it.
func caller(r *http.Request) (process procfs.Proc, found bool) {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	to, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if err != nil || !isTCP {
		return process, false
	}
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return process, false
	}
	sockets, _ := fs.NetTCP() //nolint:staticcheck // netlink is faster on a host with very many sockets, and is another dependency
	var names []string
	for _, socket := range sockets {
		// Connections to different ports can come from the same one.
		if socket.LocalPort == uint64(from.Port()) && socket.RemPort == uint64(to.Port) && socket.LocalAddr.IsLoopback() {
			names = append(names, "socket:["+strconv.FormatUint(socket.Inode, 10)+"]")
		}
	}
	processes, _ := fs.AllProcs()
	slices.SortFunc(processes, func(a, b procfs.Proc) int { return b.PID - a.PID }) // the caller is likely among the newest processes
	for _, candidate := range processes {
		files, _ := candidate.FileDescriptorTargets()
		if slices.ContainsFunc(files, func(file string) bool { return slices.Contains(names, file) }) {
			return candidate, true
		}
	}
	return process, false
}

func parentOf(process procfs.Proc) (parent procfs.Proc, found bool) {
	stat, err := process.Stat()
	if err != nil {
		return parent, false
	}
	parent, err = procfs.NewProc(stat.PPID)
	return parent, err == nil
}

func commandLine(process procfs.Proc, otherwise []string) []string {
	if arguments, err := process.CmdLine(); err == nil && len(arguments) > 0 {
		return arguments
	}
	return otherwise
}
