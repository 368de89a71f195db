package proxy

import (
	"context"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var (
	// writingCommand matches the Kubectl-Command header of commands that read a workload first, and send no write if it is already up to date.
	writingCommand = lazyregexp.New(`^\S+ (apply|patch|replace|edit|label|annotate|scale|set \S+|rollout (restart|undo|pause|resume))$`)
	// readOnlyFlag matches the flags that make such a command write nothing. undoneFlag matches a value that turns one off, as in --dry-run=none.
	readOnlyFlag = lazyregexp.New(`^--(dry-run|list)(=|$)`)
	undoneFlag   = lazyregexp.New(`(?i)=(none|false|f|0)$`)

	// terraformAgent matches the providers of Terraform and OpenTofu, which read each resource and send nothing if it is already as asked.
	terraformAgent = lazyregexp.New(`\b(Terraform|OpenTofu)/|^terraform-provider-`)
	// notApplyingFlag matches the flags with which `terraform apply` brings no workload up to date.
	notApplyingFlag = lazyregexp.New(`^--?(refresh-only|destroy)(=true)?$`)
)

// appliers decides whether a read counts as applying a workload. kubectl and Terraform read first, and send no write if nothing has to change.
// The read of a dry run or a plan looks the same, so the sender's command line is checked.
type appliers struct {
	// command is the fallback for when the sender's command line cannot be read.
	command []string
	// known has the answer for each kubectl process, by its Kubectl-Session, and for each of Terraform's connections.
	known sync.Map
}

type connectionKey struct{}

// withConnection is for [http.Server.ConnContext]. A port does not tell connections apart, since a later process may get the same one.
func withConnection(ctx context.Context, connection net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, connection)
}

func (a *appliers) applies(r *http.Request) bool {
	isKubectl, key := isWritingKubectl(r), r.Context().Value(connectionKey{})
	if isKubectl {
		key = r.Header.Get("Kubectl-Session")
	} else if !terraformAgent().MatchString(r.UserAgent()) {
		return false
	}
	if applies, known := a.known.Load(key); known {
		return applies.(bool)
	}
	var process procfs.Proc
	found := false
	if !a.isSender(r) {
		process, found = caller(r)
	}
	if found && !isKubectl {
		process, found = parentOf(process) // the provider is a child of the program that was told what to do
	}
	arguments := a.command
	if found {
		arguments = commandLine(process, a.command)
	}
	applies := slices.Contains(arguments, "apply") && !slices.ContainsFunc(arguments, notApplyingFlag().MatchString)
	if isKubectl {
		applies = !slices.ContainsFunc(arguments, func(argument string) bool {
			return readOnlyFlag().MatchString(argument) && !undoneFlag().MatchString(argument)
		})
	}
	a.known.Store(key, applies)
	return applies
}

// isSender reports whether the command itself is the kubectl that made a request, which saves a search through /proc.
// A kubectl that starts another is a plugin, and no plugin can have the name of a built-in command.
func (a *appliers) isSender(r *http.Request) bool {
	words := strings.Fields(r.Header.Get("Kubectl-Command"))
	if len(words) < 2 || len(a.command) == 0 || filepath.Base(a.command[0]) != words[0] {
		return false
	}
	// kubectl takes the first argument for a plugin's name, unless that is a flag.
	return len(a.command) > 1 && (a.command[1] == words[1] || strings.HasPrefix(a.command[1], "-"))
}

func isWritingKubectl(r *http.Request) bool {
	return writingCommand().MatchString(r.Header.Get("Kubectl-Command"))
}
