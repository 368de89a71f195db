package workload

import "strings"

// maxOverrideBytes bounds what a stamp and a record keep of the annotation.
const maxOverrideBytes = 200

// Override is a user's leave to replace one rollout before it has ended.
type Override struct {
	Rollout string `json:"rollout"`
	Reason  string `json:"reason,omitempty"`
}

func parseOverride(annotation string) Override {
	text := strings.Join(strings.Fields(annotation), " ")
	id, reason, _ := strings.Cut(strings.ToValidUTF8(text[:min(len(text), maxOverrideBytes)], ""), " ")
	return Override{Rollout: strings.ToLower(strings.TrimRight(id, ":,")), Reason: reason}
}
