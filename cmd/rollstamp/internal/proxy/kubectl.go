package proxy

import (
	"net/http"
	"regexp"
	"slices"
	"sync"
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
		arguments := k.command
		if process, found := caller(r.RemoteAddr); found {
			arguments = commandLine(process, k.command)
		}
		k.dryRuns[session] = slices.ContainsFunc(arguments, func(argument string) bool {
			return readOnlyFlag.MatchString(argument) && !undoneFlag.MatchString(argument)
		})
	}
	return !k.dryRuns[session]
}
