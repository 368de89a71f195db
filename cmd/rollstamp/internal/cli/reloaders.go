package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

// kindsThatUseConfigs returns the kinds that a cluster judges. Jobs are left out, since none is ever restarted.
func (o *runOptions) kindsThatUseConfigs(ctx context.Context, config *rest.Config) []workload.Kind {
	kinds := verdict.BuiltinKinds
	if in, err := o.installationOf(ctx, proxy.Reply{Config: config}); err == nil {
		kinds = in.kinds
	}
	return slices.DeleteFunc(slices.Clone(kinds), func(kind workload.Kind) bool { return kind.Resource() == verdict.Job.Resource() })
}

// awaitReloaders waits for the restarts that reloaders are set to make, and adds them to the summary, to be judged like the command's own writes.
// It returns what is left of --timeout.
func (o *runOptions) awaitReloaders(ctx context.Context, summary *proxy.Summary, impacts []*configs.Impact) time.Duration {
	began, waiting := time.Now(), ctx
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	for _, impact := range impacts {
		for _, user := range impact.Users {
			if user.Reloader == "" {
				continue
			}
			touched := touchedBy(summary, user.Workload)
			if touched != nil && (touched.Deleted || o.pushedAfter(ctx, touched, impact.Change)) {
				user.Reloader = ""
				continue
			}
			o.display.say("%s: waiting for %s to restart it, since %s has changed", wording.Workload(user.Reference()), user.Reloader, impact)
			if err := o.configs.AwaitRestart(waiting, impact.Change, user); err != nil {
				reason := fmt.Sprintf("it changed %s, and whether %s restarts %s for that is not known, since %v", impact, user.Reloader, wording.Workload(user.Reference()), err)
				summary.Unconfirmed, user.Reloader = append(summary.Unconfirmed, proxy.Unconfirmed{Reason: reason}), ""
			} else if user.Restart != nil {
				o.addRestart(summary, touched, impact, user.Restart)
			}
		}
	}
	if o.Timeout == 0 {
		return 0
	}
	return max(o.Timeout-time.Since(began), time.Nanosecond)
}

func touchedBy(summary *proxy.Summary, w *workload.Workload) *proxy.Touched {
	if i := slices.IndexFunc(summary.Workloads, func(t *proxy.Touched) bool { return t.Latest.UID == w.UID }); i >= 0 {
		return summary.Workloads[i]
	}
	return nil
}

// pushedAfter reports whether the command itself gave a workload another template after a change, so that its pods need no restart.
func (o *runOptions) pushedAfter(ctx context.Context, t *proxy.Touched, change configs.Change) bool {
	for _, s := range t.Changes {
		if s.Reload != nil || !change.Precedes(s.ResourceVersion) {
			continue
		}
		s.Kind, _, _ = o.kindOf(ctx, s)
		if s.Kind == nil {
			return true // the wait after this meets the error, and reports it
		}
		write, _ := o.writeOf(s) // kindOf has used the same client
		found, err := query.Deploy{Workloads: []query.WorkloadWrites{{Writes: []query.Write{write}}}}.Find(ctx, nil)
		if err != nil || (found[0].Record.Spec.Generation == s.Generation && found[0].Record.Spec.Cause != v1.CauseScale) {
			return true
		}
	}
	return false
}

// addRestart puts a reloader's write among the command's own changes of a workload, which may be nil.
func (o *runOptions) addRestart(summary *proxy.Summary, t *proxy.Touched, impact *configs.Impact, restart *workload.Workload) {
	s := proxy.Reply{
		Config: impact.Config, Kind: restart.Kind, Namespace: restart.Namespace, Name: restart.Name, UID: restart.UID,
		Generation: restart.Generation, ResourceVersion: restart.ResourceVersion, ID: restart.ID,
		Reload: &query.Reload{Of: impact.String(), TakenBack: impact.TakenBack, Stands: func(ctx context.Context) bool { return o.configs.Stands(ctx, impact.Change) }},
	}
	if t == nil {
		t = &proxy.Touched{}
		summary.Workloads = append(summary.Workloads, t)
	}
	// An earlier restart lacks this change, or is the same one.
	t.Changes = slices.DeleteFunc(t.Changes, func(earlier proxy.Reply) bool {
		return earlier.Reload != nil && !earlier.Reload.TakenBack && earlier.Generation <= s.Generation
	})
	t.Changes = append(t.Changes, s)
	slices.SortStableFunc(t.Changes, func(a, b proxy.Reply) int { return cmp.Compare(a.Generation, b.Generation) })
	t.Latest, t.Applied = t.Changes[len(t.Changes)-1], true
	summary.Others = slices.DeleteFunc(summary.Others, func(other string) bool { return other == impact.Kind.Resource()+"/"+impact.Name })
}
