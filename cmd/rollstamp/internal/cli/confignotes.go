package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const (
	maxConfigNotes = 12
	maxUsersNamed  = 10
)

// configNotes says what the command's changes of ConfigMaps and Secrets mean for the workloads whose pods are not being replaced.
func configNotes(impacts []*configs.Impact, results query.Results) (notes []string) {
	replaced := func(a query.Result) bool { return a.Changed && a.Record.Spec.Cause != v1.CauseScale }
	for _, impact := range impacts {
		if impact.TakenBack {
			continue
		}
		var effects []string
		users := map[string][]*configs.User{}
		for _, user := range impact.Users {
			isReplaced := slices.ContainsFunc(results, func(a query.Result) bool { return replaced(a) && a.Record.Spec.Workload.UID == user.UID })
			if user.Restart != nil || (isReplaced && user.Reloader == "") {
				continue
			}
			effect := describeEffect(impact, user)
			if users[effect] == nil {
				effects = append(effects, effect)
			}
			users[effect] = append(users[effect], user)
		}
		for _, effect := range effects {
			notes = append(notes, describeUsers(impact, users[effect], effect))
		}
		switch {
		case impact.Unlisted != nil && !slices.ContainsFunc(results, replaced):
			notes = append(notes, fmt.Sprintf("Which workloads use %s is not fully known, since %v.", impact, impact.Unlisted))
		case len(impact.Users) == 0 && !impact.Deleted && !slices.ContainsFunc(results, replaced):
			notes = append(notes, fmt.Sprintf("No workload in namespace %q names %s in its pod template.", impact.Namespace, impact))
		}
	}
	if len(notes) > maxConfigNotes {
		notes = append(notes[:maxConfigNotes-1], fmt.Sprintf("%d more notes on ConfigMaps and Secrets are left out.", len(notes)-maxConfigNotes+1))
	}
	return notes
}

func describeUsers(impact *configs.Impact, users []*configs.User, effect string) string {
	var names, stale []string
	for _, user := range users {
		names = append(names, wording.Workload(user.Reference()))
		if keepsOldValue(impact, user) && workload.GroupOf(user.Kind) == "" {
			stale = append(stale, names[len(names)-1])
		}
	}
	note := fmt.Sprintf("%s is used by %s: %s.", impact, joinUpTo(names, maxUsersNamed), effect)
	if len(stale) > 0 && len(stale) <= maxUsersNamed {
		note += fmt.Sprintf(" To restart the pods: kubectl rollout restart %s -n %s", strings.Join(stale, " "), impact.Namespace)
	}
	return note
}

func keepsOldValue(impact *configs.Impact, user *configs.User) bool {
	return !impact.Deleted && !impact.Created && user.Kind != verdict.CronJob && len(readOnce(impact, user.Use)) > 0
}

// readOnce names the ways in which pods have read the object only as they started.
func readOnce(impact *configs.Impact, use configs.Use) (ways []string) {
	for _, way := range []struct {
		used bool
		name string
	}{
		{use.Variable, "a variable"}, {use.SubPath, "a subPath mount"}, {use.Init, "a file of an init container"}, {use.File && impact.Immutable, "a file of an immutable object"},
	} {
		if way.used {
			ways = append(ways, way.name)
		}
	}
	return ways
}

func describeEffect(impact *configs.Impact, user *configs.User) string {
	use, once := user.Use, strings.Join(readOnce(impact, user.Use), " and ")
	var effect string
	switch {
	case impact.Deleted:
		effect = "it has been deleted, so a new pod cannot start unless it takes it as optional"
	case user.Kind == verdict.CronJob:
		effect = "the next run will see the new value"
	case impact.Created && once != "":
		effect = "it is new, so pods that were waiting for it can start, and any that run without it need a restart, since they would have it in " + once
	case once != "" && use.File && !impact.Immutable:
		effect = "the pods will see the new value in a mounted file, but keep the old value in " + once + " until a restart"
	case once != "":
		effect = "the pods keep the old value until a restart, since they have it in " + once
	case use.File:
		effect = "the pods will see the new value in a mounted file within a minute or two, if the program reads that again"
	case use.PullSecret:
		effect = "the next pull of an image will see the new value"
	case use.Named:
		effect = "the pods use none of the keys that changed"
	default:
		effect = "the pod template does not name it"
	}
	if user.Reloader != "" {
		effect = fmt.Sprintf("%s is set to restart the pods, but no rollout began within %d seconds; %s", user.Reloader, user.Waited/time.Second, effect)
	}
	return effect
}
