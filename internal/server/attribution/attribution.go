// Package attribution finds who made a change that carries no stamp: a delete, a write to /scale, or one that is only observed.
//
// The validating webhook sees attempts, of which any may yet be refused or lose a race.
// The recorder sees what was committed, but not by whom. The API server commits an attempt only
// onto the very version that it was admitted against, so that version joins the two.
package attribution

import (
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Path is where the recorder takes attempts.
const Path = "/attempts"

// Change is what became, or would become, of one version of a workload.
type Change struct {
	Workload types.UID `json:"workload"`
	// From is the resource version that it replaces. A create has none.
	From string `json:"from"`
	// Spec is the digest that a write to the workload itself gives it.
	Spec string `json:"spec,omitempty"`
	// Without a Spec, it is a Delete, or a write to /scale that asks for Replicas.
	Delete   bool  `json:"delete,omitempty"`
	Replicas int32 `json:"replicas,omitempty"`
}

// Attempt is a change that was admitted.
type Attempt struct {
	Change
	Actor v1.Actor `json:"actor"`
}
