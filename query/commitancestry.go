package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// standing works out how a commit stands with one application.
type standing struct {
	*commitView
	app *v1.RolloutRecord
	// synced are the commit's syncs by any application, and own is this one's, if it has one.
	synced []*v1.RolloutRecord
	own    *v1.RolloutRecord
	// follows is the application's source that the commit is of.
	follows v1.Revision
	// busy is true while it syncs an earlier commit.
	busy bool
}

// findWithoutSync answers for an application that has not applied the commit itself. Only Git knows whether that is yet to come.
// If meant, the application counts even where it cannot be told which repository it follows.
func (s *standing) findWithoutSync(ctx context.Context, meant bool) error {
	var newer []*v1.RolloutRecord
	var descendants []string
	related := s.own != nil
	for sync, err := range s.syncs.syncsOf(ctx, s.app) {
		if err != nil {
			return err
		}
		// The commit's own sync may have begun since it was looked for.
		if commits.Has(sync, s.sha) {
			if s.own = sync; sync.Status.Reason != v1.ReasonSkipped {
				return s.decideBy(ctx, sync, nil)
			}
			return s.concludeSkipped(ctx, newer, sync)
		}
		if s.own != nil || commits.Shown(sync).Commit == "" {
			newer = append(newer, sync)
			continue
		}
		revision, found := s.revisionOf(ctx, sync)
		if !found && !related {
			break
		}
		related = true
		contains, known := slices.Contains(descendants, revision.Commit), true
		if !contains && found {
			if contains, known = s.contains(ctx, revision); contains && descendants == nil {
				descendants = s.git.Descendants(ctx, s.sha, revision)
			}
		}
		if !contains && slices.ContainsFunc(newer, hasCommit) {
			return s.concludeSkipped(ctx, newer, sync)
		} else if !contains {
			s.busy = sync.Status.State == v1.StateProgressing
			s.concludeUnsynced(ctx, newer, revision, !known)
			return nil
		}
		newer = append(newer, sync)
	}
	if slices.ContainsFunc(newer, hasCommit) {
		return s.concludeSkipped(ctx, newer, nil)
	}
	if _, found := s.revisionOf(ctx, s.app); found || (meant && (s.git == nil || s.commitQuestion.app != "")) {
		s.concludeUnsynced(ctx, newer, v1.Revision{}, s.git == nil || !found)
		return nil
	}
	return nil
}

func hasCommit(sync *v1.RolloutRecord) bool { return commits.Shown(sync).Commit != "" }

// revisionOf returns the source of a sync or an application that is of the commit's repository.
// A URL has many spellings, so one also counts if the checkout has its commit.
func (s *standing) revisionOf(ctx context.Context, r *v1.RolloutRecord) (v1.Revision, bool) {
	var found []v1.Revision
	for _, revision := range r.Status.Source.Revisions() {
		sameURL := commits.SameRepository(s.follows.Repository, revision.Repository) || slices.ContainsFunc(s.synced, func(sync *v1.RolloutRecord) bool {
			return slices.ContainsFunc(sync.Status.Source.Revisions(), func(of v1.Revision) bool {
				return of.Commit == s.sha && commits.SameRepository(of.Repository, revision.Repository)
			})
		})
		if sameURL || (s.git != nil && (s.git.IsRemote(revision.Repository) || s.git.Related(ctx, revision, s.sha))) {
			found = append(found, revision)
		}
	}
	if len(found) == 0 {
		return v1.Revision{}, false
	}
	// Of several branches of the repository, that which has the commit counts.
	i := 0
	if len(found) > 1 {
		i = max(0, slices.IndexFunc(found, func(r v1.Revision) bool {
			contains, _ := s.contains(ctx, r)
			return contains || !s.isOffBranch(ctx, r)
		}))
	}
	s.follows = found[i]
	return found[i], true
}

func (s *standing) contains(ctx context.Context, r v1.Revision) (contains, known bool) {
	if s.git == nil {
		return false, false
	}
	return s.git.Contains(ctx, r, s.sha)
}

// isOffBranch reports whether a source is known to follow a branch, a tag or a commit that lacks the commit.
func (s *standing) isOffBranch(ctx context.Context, r v1.Revision) bool {
	if s.git == nil {
		return commits.IsWhole(r.Ref) && !commits.Same(r.Ref, s.sha)
	}
	r.Commit = s.git.Tip(ctx, r)
	contains, known := s.contains(ctx, r)
	return known && !contains
}

// concludeSkipped answers for a commit that later syncs contain. newer are those, newest first, and before is the sync before them, if there is one.
func (s *standing) concludeSkipped(ctx context.Context, newer []*v1.RolloutRecord, before *v1.RolloutRecord) error {
	slices.Reverse(newer)
	i := slices.IndexFunc(newer, func(sync *v1.RolloutRecord) bool { return hasCommit(sync) && sync.Status.Reason != v1.ReasonSkipped })
	switch {
	case i >= 0:
	case isGone(s.app) && s.own == nil:
		return nil
	case !isGone(s.app) && (s.own == nil || s.follow):
		s.conclude(v1.StateProgressing, v1.ReasonStarted, "it has gone on to a later commit, and has yet to sync that")
		return nil
	default:
		return s.decideBy(ctx, s.own, nil)
	}
	next, tool := newer[i], s.app.Status.Source.Tool
	revision, _ := s.revisionOf(ctx, next)
	later := wording.Commit(cmp.Or(revision.Commit, commits.Shown(next).Commit))
	if s.own == nil {
		switch first := newer[0]; {
		case before == nil && first.Spec.Previous != "":
			return fmt.Errorf("%s is older than the history of %s; ask a backup from then, with --db", wording.Commit(s.sha), wording.WorkloadName(s.app))
		case s.isSoleSuspect(ctx, first, before, revision):
			s.conclude(v1.StateFailed, v1.ReasonRenderFailed, first.Status.Message)
			return nil
		case slices.ContainsFunc(newer[:slices.IndexFunc(newer, hasCommit)+1], func(sync *v1.RolloutRecord) bool { return sync.Status.Source.AfterGap }) && !s.follow:
			s.conclude(v1.StateUnknown, v1.ReasonUnobserved, fmt.Sprintf("the recorder did not see whether it was synced; %s, which contains it, came later", later))
			return nil
		}
	}
	if next.Status.State == v1.StateHeld {
		return s.decideBy(ctx, next, []string{"it contains " + wording.Commit(s.sha)})
	}
	message := fmt.Sprintf("%s skipped it for %s, which contains it", tool, later)
	if contains, known := s.contains(ctx, revision); s.own != nil && (!known || !contains) {
		message = fmt.Sprintf("%s skipped it for %s", tool, later)
	}
	skipped := s.conclude(v1.StateSuperseded, v1.ReasonSkipped, message)
	if skipped.record.Status.SupersededBy, skipped.aside = next.Name, s.follow; !s.follow {
		return nil
	}
	return s.decideBy(ctx, next, nil)
}

// isSoleSuspect reports whether a sync is a failure to render that only the commit can have caused.
// before is the last sync that rendered, and after the first that did again.
func (s *standing) isSoleSuspect(ctx context.Context, failure, before *v1.RolloutRecord, after v1.Revision) bool {
	if failure.Status.Reason != v1.ReasonRenderFailed || before == nil {
		return false
	}
	good, _ := s.revisionOf(ctx, before)
	between, known := s.git.Since(ctx, good.Commit, after)
	return known && slices.Equal(between, []string{after.Commit, s.sha})
}

// concludeUnsynced answers for a commit that no sync contains. newer are the failures to render since the last sync, which was of at.
// unknown is true if Git cannot say whether that sync contains the commit.
func (s *standing) concludeUnsynced(ctx context.Context, newer []*v1.RolloutRecord, at v1.Revision, unknown bool) {
	tool, status := s.app.Status.Source.Tool, s.app.Status
	if isGone(s.app) {
		return
	}
	if now, found := s.revisionOf(ctx, s.app); found {
		at.Repository, at.Ref = now.Repository, now.Ref
	}
	offBranch := s.isOffBranch(ctx, at)
	message := tool + " has yet to fetch it"
	if s.busy {
		message = tool + " is still syncing " + wording.Commit(at.Commit)
	} else if at.Commit != "" {
		message += ", and is at " + wording.Commit(at.Commit)
	}
	switch {
	case offBranch && len(s.synced) > 0 && s.commitQuestion.app == "":
		return
	case offBranch:
		message = fmt.Sprintf("it is not on %s, which the application follows", cmp.Or(at.Ref, "the default branch"))
	case len(newer) > 0 && !newer[0].Status.State.Final() && len(newer[0].Status.Problems) > 0:
		s.concludeUnrendered(ctx, newer[0], at)
		return
	}
	if status.State == v1.StateHeld && (!unknown || s.git == nil) {
		s.conclude(v1.StateHeld, status.Reason, status.Message)
		return
	}
	if unknown && s.git != nil {
		s.unknowable = fmt.Errorf("%s has no sync of %s, and Git cannot fetch the commit that it is at, to see whether that contains it; check --repo, and that its remote can be reached",
			wording.WorkloadName(s.app), wording.Commit(s.sha))
	} else if unknown {
		s.unknowable = s.errWithoutGit()
	}
	if unknown {
		s.notice("", "waiting, though "+s.unknowable.Error())
	}
	s.conclude(v1.StateProgressing, v1.ReasonStarted, message, status.Problems...)
}

// concludeUnrendered answers while Argo CD cannot render, for which it names no commit. good is the last commit that it could.
// The failure is the commit's only if that is the one that Argo CD has tried. Otherwise the commit may well be the fix.
func (s *standing) concludeUnrendered(ctx context.Context, failure *v1.RolloutRecord, good v1.Revision) {
	problem := failure.Status.Problems[0]
	tried := problem.Since.After(s.began)
	isTip, isOnly := false, false
	if s.git != nil {
		tip := good
		tip.Commit = s.git.Tip(ctx, good)
		since, _ := s.git.Since(ctx, good.Commit, tip)
		// A failure from before the commit was made has another cause, such as a change of the Application.
		isTip, isOnly = tip.Commit == s.sha, slices.Equal(since, []string{s.sha}) && !failure.Spec.StartedAt.Time.Before(s.made)
	}
	switch {
	case isOnly || (isTip && tried):
		s.conclude(v1.StateFailed, v1.ReasonRenderFailed, "Argo CD could not render it: "+problem.Message)
	case s.patient && !tried:
		s.conclude(v1.StateProgressing, v1.ReasonStarted, "Argo CD cannot render the branch and names no commit, so this waits until it has looked at Git again", problem)
	default:
		s.conclude(v1.StateUnknown, v1.ReasonRenderFailed, "Argo CD cannot render the branch, and it is not known which commit it has tried: "+problem.Message)
	}
}
