package gitops

import (
	"path"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Trust says whose word counts. A tenant may be able to make an application, point it at any namespace and write its status.
// Each entry may have * for any text.
type Trust struct {
	// Namespaces are those whose applications count for any namespace that they name.
	Namespaces []string
	// Accounts are the users that the tools write as.
	Accounts []string
}

// UsualTrust has the namespaces and accounts that the tools are installed with. The chart's defaults have to agree, which a test checks.
var UsualTrust = Trust{
	Namespaces: []string{"argocd", "openshift-gitops", "flux-system"},
	Accounts: []string{
		"system:serviceaccount:argocd:*argocd-application-controller",
		"system:serviceaccount:openshift-gitops:openshift-gitops-argocd-application-controller",
		"system:serviceaccount:kube-system:argocd-manager",
		"system:serviceaccount:flux-system:kustomize-controller",
		"system:serviceaccount:flux-system:helm-controller",
	},
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	})
}

// IsController reports whether an actor is the controller of an application.
func (t Trust) IsController(actor *v1.Actor, app *Application) bool {
	return actor != nil && (matchesAny(t.Accounts, actor.Username) || actor.Username == app.Account)
}
