package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// newcomerAfter is how long after a commit's syncs an application may first appear, and still be waited for. The commit may have created it.
const newcomerAfter = 10 * time.Minute

// look finds out how the commit stands with each application that counts.
func (q *commitQuestion) look(ctx context.Context) (*commitView, error) {
	apps, err := q.syncs.applications(ctx)
	if err != nil {
		return nil, err
	}
	synced, err := q.syncs.syncsFor(ctx, q.sha)
	if apierrors.IsBadRequest(err) {
		return nil, errors.New("this installation of Rollstamp does not follow commits; upgrade its chart")
	} else if err != nil {
		return nil, err
	}
	claimed, err := q.claims(ctx, q.sha)
	if err := cmp.Or(err, q.completeSHA(slices.Concat(synced, claimed))); err != nil {
		return nil, err
	}
	q.began = cmp.Or(q.began, q.clock.Now())
	// The record of an application that was deleted can be pruned before its syncs.
	for _, sync := range synced {
		if !slices.ContainsFunc(apps, func(app *v1.RolloutRecord) bool { return sameApplication(app, sync) }) {
			apps = append(apps, sync)
		}
	}
	apps = slices.DeleteFunc(apps, func(app *v1.RolloutRecord) bool {
		hasSync := slices.ContainsFunc(synced, func(sync *v1.RolloutRecord) bool { return sameApplication(app, sync) })
		goneBefore := isGone(app) && !hasSync && (q.git == nil || app.Status.FinishedAt.Time.Before(q.made))
		return goneBefore || (q.app != "" && app.Status.Source.Application != q.app && app.Status.Source.Parent != q.app)
	})
	slices.SortStableFunc(apps, func(a, b *v1.RolloutRecord) int {
		return strings.Compare(wording.WorkloadName(a), wording.WorkloadName(b))
	})

	view := &commitView{commitQuestion: q}
	for _, app := range apps {
		// Without Git, an application is taken to be of the commit's repository only if nothing else could be meant.
		if err := view.addApplication(ctx, app, synced, q.app != "" || (len(apps) == 1 && len(claimed) == 0)); err != nil {
			return nil, err
		}
	}
	for _, r := range claimed {
		// Anyone who writes a workload can claim a commit, so where a tool deploys that commit, only the tool's word counts.
		if kind, _ := gitops.ManagerOf(r.Spec.Owners); q.app == "" && (kind == nil || len(view.standings) == 0) {
			if r, err = q.get(ctx, r.Namespace, r.Name); err != nil {
				return nil, q.explain(ctx, err, q.namespace)
			}
			view.rollouts.add(&answer{record: r, client: q.Client})
		}
	}
	if len(view.standings)+len(view.rollouts) == 0 {
		view.unknowable = q.errNothingKnown(len(apps))
		q.notice("", "waiting, since "+view.unknowable.Error())
	}
	return view, ctx.Err()
}

// isGone reports whether an application has been deleted, or no longer deploys to the namespace.
func isGone(app *v1.RolloutRecord) bool { return app.Status.State.Final() }

// completeSHA learns the whole SHA from the records that have it.
func (q *commitQuestion) completeSHA(records []*v1.RolloutRecord) error {
	whole := q.sha
	for _, r := range records {
		for _, sha := range commits.Of(r) {
			if commits.Same(sha, q.sha) && !commits.Same(sha, whole) {
				return q.errAmbiguous()
			} else if commits.Same(sha, whole) && len(sha) > len(whole) {
				whole = sha
			}
		}
	}
	q.sha = whole
	return nil
}

func (q *commitQuestion) errNothingKnown(apps int) error {
	switch {
	case q.app != "" && apps == 0:
		return fmt.Errorf("no application %s is known to deploy to namespace %q; check the name, and -n", q.app, q.namespace)
	case apps == 0:
		return fmt.Errorf("no application of Argo CD or Flux is known to deploy to namespace %q, and no rollout there claims %s; check -n, or pass --app-context if Argo CD runs in another cluster",
			q.namespace, wording.Commit(q.sha))
	case q.git == nil:
		return q.errWithoutGit()
	}
	return fmt.Errorf("no application that deploys to namespace %q is known to follow the repository of %s; check -n, and --repo", q.namespace, wording.Commit(q.sha))
}

func (q *commitQuestion) errWithoutGit() error {
	return fmt.Errorf("no sync of %s is recorded in namespace %q, and whether it is still to come or was skipped for a later commit cannot be known: %s; run this in a checkout of the repository, or pass --repo",
		wording.Commit(q.sha), q.namespace, q.noGit)
}

// addApplication adds an application's answer, unless the commit is none of its business. synced are all of the commit's syncs.
func (v *commitView) addApplication(ctx context.Context, app *v1.RolloutRecord, synced []*v1.RolloutRecord, meant bool) error {
	s := &standing{commitView: v, app: app, synced: synced}
	if i := slices.IndexFunc(synced, func(sync *v1.RolloutRecord) bool { return sameApplication(app, sync) }); i >= 0 {
		s.own = synced[i]
	}
	if s.own != nil && s.own.Status.Reason != v1.ReasonSkipped {
		return s.decideBy(ctx, s.own, nil)
	}
	newcomer := len(synced) > 0 && !slices.ContainsFunc(synced, func(sync *v1.RolloutRecord) bool {
		return app.Spec.StartedAt.Time.Before(sync.Spec.StartedAt.Add(newcomerAfter))
	})
	if s.own == nil && newcomer {
		return nil
	}
	return s.findWithoutSync(ctx, meant)
}

// decideBy lets a sync answer for an application.
func (s *standing) decideBy(ctx context.Context, sync *v1.RolloutRecord, remarks []string) error {
	sync, err := s.syncs.withRollouts(ctx, sync)
	if err != nil {
		return err
	}
	if status := &sync.Status; status.State == v1.StateProgressing {
		status.Message = sync.Status.Source.Tool + " is syncing it"
	}
	s.add(sync, remarks)
	return s.addRollouts(ctx, sync)
}

// add makes a record the application's answer, and says how that stands.
func (s *standing) add(record *v1.RolloutRecord, remarks []string) *answer {
	a := &answer{record: record, client: s.Client, byID: true, remarks: remarks}
	s.standings = append(s.standings, a)
	if record.Status.State != v1.StateSuperseded {
		s.notice(wording.WorkloadName(record), wording.Images(record)+": "+wording.Details(wording.BriefFailure("", record.Status.Message), record.Status.Problems, remarks, false))
	}
	return a
}

// conclude answers for an application that has no sync of the commit.
func (s *standing) conclude(state v1.State, reason, message string, problems ...v1.Problem) *answer {
	record := &v1.RolloutRecord{Spec: s.app.Spec, Status: v1.RolloutRecordStatus{State: state, Reason: reason, Message: message, Problems: problems}}
	source := *s.app.Status.Source
	source.Revision, source.Others = commits.NewRevision(s.follows.Repository, s.follows.Ref, s.sha), nil
	record.Namespace, record.Spec.Cause, record.Status.Source = s.app.Namespace, v1.CauseSync, &source
	return s.add(record, nil)
}
