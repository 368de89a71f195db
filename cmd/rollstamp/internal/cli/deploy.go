package cli

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/query"
)

// deployOf converts the proxy's summary to a [query.Deploy]. It leaves out workloads that the command only read, unless --expect names them.
// If the command failed, only its changes are kept.
func (o *runOptions) deployOf(summary *proxy.Summary, failed bool) (query.Deploy, error) {
	deploy := query.Deploy{ChangedOthers: len(summary.Others) > 0, Failed: failed}
	for _, t := range summary.Workloads {
		replies := t.Changes
		expected := slices.ContainsFunc(o.expected, func(expected query.Target) bool { return o.fulfils(t, expected) })
		if len(replies) == 0 && !failed && !t.Deleted && (t.Applied || expected) {
			replies = []proxy.Reply{t.Latest}
		}
		did := query.WorkloadWrites{Scale: t.Scale, Deleted: t.Deleted, DeletedAfterWait: t.DeletedAfterWait}
		for _, s := range replies {
			write, err := o.writeOf(s)
			if err != nil {
				return deploy, err
			}
			did.Writes = append(did.Writes, write)
		}
		deploy.Workloads = append(deploy.Workloads, did)
	}
	return deploy, nil
}

func (o *runOptions) writeOf(s proxy.Reply) (_ query.Write, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.clients[s.Config] == nil {
		o.clients[s.Config], err = o.newClient(s.Config, s.Namespace)
	}
	return query.Write{
		Client: o.clients[s.Config], Namespace: s.Namespace, Workload: v1.WorkloadReference{Kind: s.Kind.String(), Name: s.Name, UID: s.UID},
		Generation: s.Generation, ID: s.ID, Changed: s.Changed, RollsBack: s.RollsBack, AfterWait: s.AfterWait,
	}, err
}

// fulfils reports whether a workload is the one that --expect names. The namespace is compared only if -n was given.
func (o *runOptions) fulfils(t *proxy.Touched, expected query.Target) bool {
	s, namespace := t.Latest, *o.kube.Namespace
	return !t.Deleted && s.Kind.String() == expected.Kind && s.Name == expected.Name && (namespace == "" || s.Namespace == namespace)
}

// conclude checks a successful command for unconfirmed writes, and against --expect, --allow-none and --require-change.
// A failed rollout's exit code takes precedence over these errors, since pipelines act on it.
func (o *runOptions) conclude(summary *proxy.Summary, result *outcome) {
	changed := slices.ContainsFunc(result.results, func(a query.Result) bool { return a.Changed })
	if len(summary.Others) > 0 && !changed {
		result.notes = append(result.notes, fmt.Sprintf("The command changed %s and no pod template, so no pods were replaced.", joinSome(summary.Others)))
	} else if len(summary.Others) > 0 {
		result.notes = append(result.notes, fmt.Sprintf("The command also changed %s, which Rollstamp does not judge.", joinSome(summary.Others)))
	}

	var err error
	missing := slices.IndexFunc(o.expected, func(expected query.Target) bool {
		return !slices.ContainsFunc(summary.Workloads, func(t *proxy.Touched) bool { return o.fulfils(t, expected) })
	})
	gated := slices.ContainsFunc(result.results, func(a query.Result) bool { return !a.Aside })
	switch {
	case len(summary.Unconfirmed) > 0:
		err = fmt.Errorf("the command exited 0, but %s; look at its output", summary.Unconfirmed[0])
	case missing >= 0:
		err = fmt.Errorf("the command neither wrote nor read %s, which --expect demands; check the name, and that the command uses $KUBECONFIG", o.expected[missing])
	case !gated && !o.allowNone && len(onlyRead(summary)) > 0:
		read := onlyRead(summary)
		err = fmt.Errorf("the command applied no %s, and only read %s; if it reads what needs no change, pass --expect %s to have that judged", verdict.KindNames(), joinSome(read), read[0])
	case !gated && !o.allowNone:
		err = fmt.Errorf("the command applied no %s through $KUBECONFIG (reads and dry runs do not count); if that is intended, pass --allow-none", verdict.KindNames())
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
			names = append(names, query.Target{Kind: t.Latest.Kind.String(), Name: t.Latest.Name}.String())
		}
	}
	return names
}
