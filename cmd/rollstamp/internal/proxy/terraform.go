package proxy

import (
	"net/http"
	"regexp"
	"slices"
	"sync"
)

var (
	// terraformAgent matches the providers of Terraform and OpenTofu, which read each resource and send nothing if it is already as asked.
	terraformAgent = regexp.MustCompile(`\b(Terraform|OpenTofu)/|^terraform-provider-`)
	// notApplyingFlag matches what makes an apply bring no workload up to date.
	notApplyingFlag = regexp.MustCompile(`^--?(refresh-only|destroy)(=true)?$`)
)

// terraforms tells the reads of an apply from those of a plan.
type terraforms struct {
	command []string

	mu sync.Mutex
	// applying goes by the connection's address.
	applying map[string]bool
}

// applies reports whether a read comes from an apply.
func (t *terraforms) applies(r *http.Request) bool {
	if !terraformAgent.MatchString(r.UserAgent()) {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.applying[r.RemoteAddr]; !known {
		// The provider is a child of the program that was told what to do.
		arguments := t.command
		if provider, found := caller(r.RemoteAddr); found {
			if program, found := parentOf(provider); found {
				arguments = commandLine(program, t.command)
			}
		}
		t.applying[r.RemoteAddr] = slices.Contains(arguments, "apply") && !slices.ContainsFunc(arguments, notApplyingFlag.MatchString)
	}
	return t.applying[r.RemoteAddr]
}
