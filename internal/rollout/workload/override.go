package workload

import "strings"

// maxOverrideBytes bounds what a stamp and a record keep of the annotation.
const maxOverrideBytes = 200

// Unseen is what an override names while the rollout has no ID that the webhook could know.
const Unseen = "unseen"

// Override is a user's leave to replace one rollout before it has ended.
type Override struct {
	Rollout string `json:"rollout"`
	Reason  string `json:"reason,omitempty"`
}

func parseOverride(annotation string) Override {
	id, reason, _ := strings.Cut(clip(strings.Join(strings.Fields(annotation), " "), maxOverrideBytes), " ")
	return Override{Rollout: strings.ToLower(strings.TrimRight(id, ":,")), Reason: reason}
}
