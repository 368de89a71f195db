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

	// terraformAgent matches the providers of Terraform and OpenTofu, which read each resource and send nothing if it is already as asked.
	terraformAgent = regexp.MustCompile(`\b(Terraform|OpenTofu)/|^terraform-provider-`)
	// notApplyingFlag matches what makes an apply bring no workload up to date.
	notApplyingFlag = regexp.MustCompile(`^--?(refresh-only|destroy)(=true)?$`)
)

// appliers tells a read that stands for a write from one that does not. kubectl and Terraform read first, and send nothing
// if there is nothing to change. Nothing in a request gives a dry run or a plan away, so this looks at the sender's command line.
type appliers struct {
	// command stands in for a command line that cannot be read.
	command []string
	// known has the answer for each kubectl process, by its Kubectl-Session, and for each of Terraform's connections.
	known sync.Map
}

func (a *appliers) applies(r *http.Request) bool {
	isKubectl, key := isWritingKubectl(r), r.RemoteAddr
	if isKubectl {
		key = r.Header.Get("Kubectl-Session")
	} else if !terraformAgent.MatchString(r.UserAgent()) {
		return false
	}
	if applies, known := a.known.Load(key); known {
		return applies.(bool)
	}
	process, found := caller(r.RemoteAddr)
	if found && !isKubectl {
		process, found = parentOf(process) // the provider is a child of the program that was told what to do
	}
	arguments := a.command
	if found {
		arguments = commandLine(process, a.command)
	}
	applies := slices.Contains(arguments, "apply") && !slices.ContainsFunc(arguments, notApplyingFlag.MatchString)
	if isKubectl {
		applies = !slices.ContainsFunc(arguments, func(argument string) bool {
			return readOnlyFlag.MatchString(argument) && !undoneFlag.MatchString(argument)
		})
	}
	a.known.Store(key, applies)
	return applies
}

func isWritingKubectl(r *http.Request) bool {
	return writingCommand.MatchString(r.Header.Get("Kubectl-Command"))
}
