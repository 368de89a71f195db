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

// Change identifies a write or a delete by the workload version that it replaces and by its result.
type Change struct {
	Workload types.UID `json:"workload"`
	// From is the resource version that the change replaces. It is empty for a create.
	From string `json:"from"`
	// Spec is the digest of the new spec, for a write to the workload itself.
	Spec string `json:"spec,omitempty"`
	// If Spec is empty, the change is either a Delete or a write to /scale that asks for Replicas.
	Delete   bool  `json:"delete,omitempty"`
	Replicas int32 `json:"replicas,omitempty"`
}

// Attempt is a change that was admitted.
type Attempt struct {
	Change
	Actor v1.Actor `json:"actor"`
}
