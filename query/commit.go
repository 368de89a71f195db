package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query/internal/checkout"
)

// commitInterval is how often the applications are looked at while a commit has yet to be synced.
const commitInterval = 500 * time.Millisecond

// Commit names a Git commit that Argo CD or Flux deploys to the client's namespace, or that a rollout there claims.
type Commit struct {
	// SHA is the whole SHA, or at least its first four digits.
	SHA string
	// App, as in argocd/shop, is the one application that counts. If it is empty, all count that deploy to the namespace from the commit's repository.
	App string
	// Checkout is a folder in a clone of that repository. Missing commits are fetched into it, and no branch or file is changed.
	// Without one, a commit that was skipped looks like one that has yet to be fetched.
	Checkout string
	// Hub, if set, is the cluster that has the Argo CD Application App, which is read with these credentials.
	Hub *rest.Config
}

// WaitCommit waits until a commit has been synced, and then for the rollouts that its syncs made. It implements `rollstamp wait --commit`.
// Beside those rollouts, the results have one for each application, whose record has the cause [v1.CauseSync].
func (c *Client) WaitCommit(ctx context.Context, options WaitOptions, commit Commit) (Results, error) {
	options.Jobs = true
	w, lookup, deadline := (*waiter)(&options), ctx, time.Now().Add(options.Timeout)
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		lookup, cancel = context.WithDeadline(ctx, deadline.Add(finalReadTimeout))
		defer cancel()
	}
	q, err := c.patiently().askAbout(lookup, commit, options.Follow)
	if err != nil {
		return nil, err
	}
	for {
		view, err := q.look(lookup)
		if err != nil {
			return nil, err
		}
		for _, a := range view.rollouts {
			if !a.aside && !a.record.Status.State.Final() {
				tell(w.OnUpdate, a)
			}
		}
		timedOut := options.Timeout > 0 && time.Now().After(deadline)
		if pending := view.pending(w); !pending || timedOut || view.isDecided(w) {
			remaining := *w
			if options.Timeout > 0 {
				remaining.Timeout = max(time.Until(deadline), time.Nanosecond)
			}
			results, err := view.results(ctx, w, func(rollouts answers) (Results, error) {
				return remaining.wait(ctx, func(context.Context) (answers, error) { return rollouts, nil })
			})
			// A rollout that had seemed to decide may have got over its problem.
			if err != nil || !pending || timedOut || results.ExitCode() != ExitSucceeded {
				return results, err
			}
		}
		if !clock.Pause(ctx, commitInterval) {
			return nil, ctx.Err()
		}
	}
}

// StatusOfCommit is [Client.WaitCommit] without waiting. It implements `rollstamp status --commit`.
func (c *Client) StatusOfCommit(ctx context.Context, commit Commit) (Results, error) {
	q, err := c.askAbout(ctx, commit, false)
	if err != nil {
		return nil, err
	}
	view, err := q.look(ctx)
	if err != nil {
		return nil, err
	}
	return view.results(ctx, new(waiter), func(rollouts answers) (Results, error) { return statusOf(ctx, rollouts) })
}

// commitQuestion is what is kept from one look at a commit to the next.
type commitQuestion struct {
	*Client
	// sha is whole once Git or a record has said which commit it is.
	sha, app string
	follow   bool
	syncs    syncSource
	// git is nil without a checkout that has the commit, and noGit then says why.
	git   *checkout.Checkout
	noGit string
	// made is when the commit was made, if Git says. began is when the first look was.
	made, began time.Time
	// said is the last notice about each application. ended has the rollouts that need not be read again.
	said  map[string]string
	ended map[string]*v1.RolloutRecord
}

func (c *Client) askAbout(ctx context.Context, commit Commit, follow bool) (q *commitQuestion, err error) {
	q = &commitQuestion{
		Client: c, sha: strings.ToLower(strings.TrimSpace(commit.SHA)), app: strings.TrimSpace(commit.App), follow: follow,
		noGit: "there is no Git checkout", said: map[string]string{}, ended: map[string]*v1.RolloutRecord{},
	}
	if err := c.requireServer("a verdict by commit"); err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(q.app, "/")
	switch {
	case !commits.IsSHA(q.sha):
		return nil, fmt.Errorf("a commit is named by its SHA or the first 4 or more digits of that, not %q; try: git rev-parse HEAD", commit.SHA)
	case (q.app != "" || commit.Hub != nil) && (namespace == "" || name == "" || strings.Contains(name, "/")):
		return nil, fmt.Errorf("an application is named as NAMESPACE/NAME, such as argocd/shop, not %q", q.app)
	}
	if err := c.source.requireOneCluster(Target{Kind: "commit", Name: q.sha}); err != nil {
		return nil, err
	}
	if q.syncs = (recordedSyncs{c}); commit.Hub != nil {
		if q.syncs, err = c.onHub(commit.Hub, namespace, name); err != nil {
			return nil, err
		}
	}
	if commit.Checkout == "" {
		return q, nil
	}
	git, err := checkout.Open(ctx, commit.Checkout)
	if err != nil {
		q.noGit = fmt.Sprintf("there is no Git checkout (%v)", err)
		return q, nil
	}
	whole, err := git.Resolve(ctx, q.sha)
	if q.noGit = "neither the Git checkout nor its remotes have that commit"; whole != "" {
		q.sha, q.git, q.made = whole, git, git.Time(ctx, whole)
	} else if errors.Is(err, checkout.ErrAmbiguous) {
		return nil, q.errAmbiguous()
	}
	return q, nil
}

func (q *commitQuestion) errAmbiguous() error {
	return fmt.Errorf("several commits begin with %s; give more of the SHA", q.sha)
}

// commitView is how a commit stands at one moment.
type commitView struct {
	*commitQuestion
	// standings has an answer for each application.
	standings, rollouts answers
	// unknowable is set if it cannot be told whether an application has yet to fetch the commit or has skipped it.
	unknowable error
}

// pending reports whether an application has yet to end its sync, or none is known.
func (v *commitView) pending(w *waiter) bool {
	return len(v.standings)+len(v.rollouts) == 0 || slices.ContainsFunc(v.standings, func(a *answer) bool {
		return !a.aside && (a.code() == ExitProgressing || (a.code() == ExitHeld && w.WaitHeld))
	})
}

// isDecided reports whether there is no point in waiting for the syncs. Argo CD, for one, waits for a broken wave for ever.
func (v *commitView) isDecided(w *waiter) bool {
	return slices.ContainsFunc(v.standings, func(a *answer) bool { return a.code() == ExitFailed }) || slices.ContainsFunc(v.rollouts, func(a *answer) bool {
		done, due := w.assess(a)
		if a.aside || a.completed() || a.isOf(verdict.CronJob) {
			return false
		}
		return (!due.IsZero() && due.Before(v.clock.Now())) || (done && (a.code() == ExitHeld || (a.code() == ExitFailed && !a.unawaited)))
	})
}

// results judges the rollouts, and adds the applications' own answers.
func (v *commitView) results(ctx context.Context, w *waiter, judge func(answers) (Results, error)) (results Results, err error) {
	decided, pending := v.isDecided(w), v.pending(w)
	if pending && !decided {
		// A sync that a lagging recorder shows as open may have ended long ago.
		look, cancel := context.WithTimeout(ctx, outagePatience)
		defer cancel()
		if _, err := v.current(look); err != nil {
			return nil, v.explain(ctx, err, v.namespace)
		} else if v.unknowable != nil {
			return nil, v.unknowable
		}
	}
	if pending || decided {
		v.setAsideUndecided(w)
	}
	for _, a := range v.rollouts {
		a.unawaited = false
	}
	if len(v.rollouts) > 0 {
		(&waiter{Jobs: true}).markUnawaited(v.rollouts, true)
		if results, err = judge(v.rollouts); err != nil {
			return nil, err
		}
	}
	v.nameSuccessors(ctx, results)
	gated := slices.ContainsFunc(results, func(r Result) bool { return !r.Aside })
	for _, a := range v.standings {
		a.aside = a.aside || (gated && a.code() == ExitSucceeded) || (decided && a.code() == ExitProgressing)
	}
	return append(v.standings.results(), results...), nil
}

// setAsideUndecided keeps a failure from waiting for the rollouts that are still open, and a hook that will run again from deciding.
func (v *commitView) setAsideUndecided(w *waiter) {
	failed := slices.ContainsFunc(v.standings, func(a *answer) bool { return a.code() == ExitFailed })
	for _, a := range v.rollouts {
		done, due := w.assess(&answer{record: a.record, client: a.client})
		overdue := !due.IsZero() && due.Before(v.clock.Now())
		a.aside = a.aside || (!done && !overdue) || (a.unawaited && !failed && a.record.Status.State.Final())
	}
}

// nameSuccessors says which commit overtook a rollout.
func (q *commitQuestion) nameSuccessors(ctx context.Context, results Results) {
	for i, r := range results {
		if id := r.Record.Status.SupersededBy; id != "" {
			if next, err := q.source.Get(ctx, r.Record.Namespace, id); err == nil && commits.Shown(next).Commit != "" {
				results[i].Remarks = append(results[i].Remarks, "that was for "+wording.Commit(commits.Shown(next).Commit))
			}
		}
	}
}

// addRollouts reads the rollouts of a sync. Unless that has succeeded or is under way, they are only shown.
func (v *commitView) addRollouts(ctx context.Context, sync *v1.RolloutRecord) (err error) {
	state := sync.Status.State
	for _, id := range sync.Status.Rollouts {
		record := v.ended[id]
		if record == nil || state.Final() {
			if record, err = v.byID(ctx, id); err != nil {
				return err
			}
		}
		if record.Status.State == v1.StateSucceeded {
			v.ended[id] = record
		}
		a := &answer{record: record, client: v.Client, aside: state.Final() && state != v1.StateSucceeded && record.Status.State != v1.StateFailed}
		// The tool may run a failed hook again, or roll back and try anew, so it has the last word on those.
		a.unawaited = !state.Final() && a.isOf(verdict.Job) && record.Status.State.Final()
		a.aside = a.aside || (!state.Final() && record.Status.State == v1.StateSuperseded)
		v.rollouts.add(a)
	}
	return nil
}

// notice says what is new of an application.
func (q *commitQuestion) notice(subject, text string) {
	if q.said[subject] != text && q.patient {
		q.said[subject] = text
		q.say("%s: %s", cmp.Or(subject, wording.Commit(q.sha)), text)
	}
}
