package workload

import "strings"

// maxOverrideBytes bounds what a stamp and a record keep of the annotation.
const maxOverrideBytes = 200

// Unseen stands in for the rollout ID in an override, when the webhook cannot know the real ID.
const Unseen = "unseen"

// Override is a user's permission to replace one rollout before it has ended.
type Override struct {
	Rollout string `json:"rollout"`
	Reason  string `json:"reason,omitempty"`
}

func parseOverride(annotation string) Override {
	id, reason, _ := strings.Cut(clip(strings.Join(strings.Fields(annotation), " "), maxOverrideBytes), " ")
	return Override{Rollout: strings.ToLower(strings.TrimRight(id, ":,")), Reason: reason}
}
