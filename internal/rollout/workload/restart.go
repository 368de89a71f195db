package workload

import (
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// restartMark matches the template paths that tools change only to restart pods: kubectl's and HashiCorp Vault's
// restartedAt, Reloader's annotation and variables, and the annotations of Rancher, Wave, 1Password, Doppler and
// Infisical.
var restartMark = lazyregexp.New(`^spec\.(initC|c)ontainers\[[^]]+\]\.env\[STAKATER_[^]]+\](\.value)?$` +
	`|^metadata\.annotations[.[](.*/)?(?i:(last-?)?(restarted|reloaded)(-?at|-from)?)\]?$` +
	`|^metadata\.annotations\[(cattle\.io/timestamp|wave\.pusher\.com/config-hash|secrets\.(doppler|infisical)\.com/[^]]+)\]$`)

// OnlyRestarts reports whether a rollout asked for new pods and changed nothing else about them.
func OnlyRestarts(spec *v1.RolloutRecordSpec) bool {
	changesMore := func(path string) bool { return !restartMark().MatchString(path) }
	return spec.Cause == v1.CauseRestart ||
		(spec.Cause == v1.CauseTemplate && len(spec.ChangedPaths) > 0 && !slices.ContainsFunc(spec.ChangedPaths, changesMore))
}
