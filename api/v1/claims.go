package v1

import (
	"fmt"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RolloutClaims is created on rolloutrecords/claims, to say which job made a rollout.
// Only the rollout's own actor may do so, and no claim is ever overwritten.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RolloutClaims struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Claims are added to those that the record has.
	Claims Claims `json:"claims"`
}

// Claims are what an actor says about its own rollout. Nothing checks that they are true.
type Claims map[string]string

// The claims that the CLI takes from a CI job's environment.
const (
	ClaimJobURL = "job-url"
	ClaimRunID  = "run-id"
	ClaimCommit = "commit"
)

const (
	maxClaims          = 16
	maxClaimValueBytes = 512
)

var claimKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,62}$`)

// Validate checks the limits on one record's claims.
func (c Claims) Validate() error {
	if len(c) > maxClaims {
		return fmt.Errorf("a rollout takes at most %d claims", maxClaims)
	}
	for key, value := range c {
		if !claimKey.MatchString(key) {
			return fmt.Errorf("the claim key %.80q is not 1 to 63 letters, digits and ._/- that start with a letter or digit", key)
		}
		if value == "" || len(value) > maxClaimValueBytes {
			return fmt.Errorf("the claim %s needs a value of 1 to %d bytes", key, maxClaimValueBytes)
		}
	}
	return nil
}
