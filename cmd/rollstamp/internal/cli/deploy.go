package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

// anyKind stands for the kinds that an installation judges, which is not asked if the command wrote nothing.
const anyKind = "Deployment, StatefulSet or DaemonSet and no other workload"

// deployOf converts the proxy's summary to a [query.Deploy]. It leaves out workloads that the command only read, unless --expect names them.
// If the command failed, only its changes are kept. unjudged are the notes from [runOptions.sortOut].
func (o *runOptions) deployOf(ctx context.Context, summary *proxy.Summary, failed bool) (deploy query.Deploy, unjudged []string, err error) {
	deploy = query.Deploy{ChangedOthers: len(summary.Others) > 0, Failed: failed, AllowNone: o.allowNone}
	if unjudged, err = o.sortOut(ctx, summary); err != nil {
		return deploy, unjudged, err
	}
	for _, t := range summary.Workloads {
		replies := t.Changes
		expected := slices.ContainsFunc(o.Expect, func(expected query.Target) bool { return o.fulfils(t, expected) })
		if len(replies) == 0 && !failed && !t.Deleted && (t.Applied || expected) {
			replies = []proxy.Reply{t.Latest}
		}
		did := query.WorkloadWrites{Scale: t.Scale, Deleted: t.Deleted, DeletedAfterWait: t.DeletedAfterWait}
		for _, s := range replies {
			write, err := o.writeOf(s)
			if err != nil {
				return deploy, unjudged, err
			}
			did.Writes = append(did.Writes, write)
		}
		deploy.Workloads = append(deploy.Workloads, did)
	}
	return deploy, unjudged, nil
}

func (o *runOptions) clientOf(s proxy.Reply) (_ *query.Client, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.clients[s.Config] == nil {
		o.clients[s.Config], err = o.newClient(s.Config, s.Namespace)
	}
	return o.clients[s.Config], err
}

func (o *runOptions) writeOf(s proxy.Reply) (query.Write, error) {
	client, err := o.clientOf(s)
	return query.Write{
		Client: client, Namespace: s.Namespace, Workload: s.Reference(),
		Generation: s.Generation, ResourceVersion: s.ResourceVersion, ID: s.ID, Changed: s.Changed, RollsBack: s.RollsBack, AfterWait: s.AfterWait, Reload: s.Reload,
	}, err
}

// fulfils reports whether a workload is the one that --expect names. The namespace is compared only if -n was given.
func (o *runOptions) fulfils(t *proxy.Touched, expected query.Target) bool {
	s, namespace := t.Latest, o.kube.Context.Namespace
	return (!t.Deleted || s.Kind.Resource() == verdict.Job.Resource()) && s.Kind.String() == expected.Kind && s.Reference().Group == expected.Group && s.Name == expected.Name && (namespace == "" || s.Namespace == namespace)
}

// conclude checks a successful command for unconfirmed writes, and against --expect, --allow-none and --require-change.
// A failed rollout's exit code takes precedence over these errors, since pipelines act on it.
func (o *runOptions) conclude(summary *proxy.Summary, result *outcome, someUnjudged bool) {
	changed := slices.ContainsFunc(result.results, func(a query.Result) bool { return a.Changed })
	if len(summary.Others) > 0 && !changed && !someUnjudged {
		result.notes = append(result.notes, fmt.Sprintf("The command changed %s and no pod template, so no pods were replaced.", joinSome(summary.Others)))
	} else if len(summary.Others) > 0 {
		result.notes = append(result.notes, fmt.Sprintf("The command also changed %s, which Rollstamp does not judge.", joinSome(summary.Others)))
	}

	var err error
	missing := slices.IndexFunc(o.Expect, func(expected query.Target) bool {
		return !slices.ContainsFunc(summary.Workloads, func(t *proxy.Touched) bool { return o.fulfils(t, expected) })
	})
	gated := slices.ContainsFunc(result.results, func(a query.Result) bool { return !a.Aside })
	cronJob := slices.IndexFunc(result.results, func(a query.Result) bool {
		return a.Record.Spec.Workload.Kind == verdict.CronJob.String() && a.Record.Status.WorkloadDeletedAt == nil
	})
	switch {
	case len(summary.Unconfirmed) > 0:
		err = fmt.Errorf("the command exited 0, but %s; look at its output", summary.Unconfirmed[0].Reason)
	case missing >= 0:
		err = fmt.Errorf("the command neither wrote nor read %s, which --expect demands; check the name, and that the command uses $KUBECONFIG", o.Expect[missing])
	case !gated && !o.allowNone && cronJob >= 0:
		err = fmt.Errorf("the command applied only CronJobs, which are judged by their first run; pass --expect %s --wait-held to wait for that, or --allow-none", wording.WorkloadName(result.results[cronJob].Record))
	case !gated && !o.allowNone && someUnjudged:
		err = errors.New("the command applied nothing that Rollstamp judges; if that is intended, pass --allow-none")
	case !gated && !o.allowNone && len(onlyRead(summary)) > 0:
		read := onlyRead(summary)
		err = fmt.Errorf("the command applied no %s, and only read %s; if it reads what needs no change, pass --expect %s to have that judged", anyKind, joinSome(read), read[0])
	case !gated && !o.allowNone:
		err = fmt.Errorf("the command applied no %s through $KUBECONFIG (reads and dry runs do not count); if that is intended, pass --allow-none", anyKind)
	case !changed && o.requireChange:
		err = errors.New("the command changed no workload, and --require-change demands it; check that it deploys what you meant")
	}
	if err != nil && o.code(*result) == query.ExitFailed {
		result.notes = append(result.notes, "Also, "+err.Error()+".")
	} else {
		result.err = err
	}
}

func onlyRead(summary *proxy.Summary) (names []string) {
	for _, t := range summary.Workloads {
		if !t.Applied && !t.Deleted {
			names = append(names, wording.Workload(t.Latest.Reference()))
		}
	}
	return names
}
