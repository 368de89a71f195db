package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

var began = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func at(minute int) *metav1.MicroTime {
	return new(metav1.NewMicroTime(began.Add(time.Duration(minute) * time.Minute)))
}

// rollout starts and ends at these minutes.
func rollout(name string, cause v1.Cause, state v1.State, start, end int, problems ...v1.ProblemType) *v1.RolloutRecord {
	r := &v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Cause: cause, StartedAt: *at(start)}, Status: v1.RolloutRecordStatus{State: state}}
	r.Namespace, r.Spec.Workload = "shop", v1.WorkloadReference{Kind: "Deployment", Name: name, UID: types.UID(name)}
	r.Name = fmt.Sprint(name, "-", start)
	r.Spec.TemplateDigest, r.Spec.Actor = fmt.Sprint(start), &v1.Actor{Username: fmt.Sprint("user-", start)}
	if state.Final() {
		r.Status.FinishedAt = at(end)
	}
	for _, problem := range problems {
		r.Status.Timeline = append(r.Status.Timeline, v1.Event{Type: v1.EventProblemAppeared, Problem: &v1.Problem{Type: problem}})
	}
	return r
}

func build(records ...*v1.RolloutRecord) *Report {
	b := NewBuilder(Period{From: began, To: began.Add(4 * day)}, true, nil)
	for _, r := range slices.Backward(records) {
		b.Add(r)
	}
	return b.Finish()
}

func TestASmallHistoryWorkedOut(t *testing.T) {
	const pull, crash, push = v1.ProblemImagePull, v1.ProblemCrash, v1.CauseTemplate
	recovered, empty := rollout("db", push, v1.StateFailed, 1500, 1510, crash), rollout("db", push, v1.StateSucceeded, 1620, 1620)
	recovered.Status.RecoveredAt, empty.Status.Reason = at(1520), v1.ReasonNoPods
	r := build(
		rollout("web", v1.CauseAdopted, v1.StateSucceeded, 0, 0), // nobody's push
		rollout("web", push, v1.StateSucceeded, 10, 12),
		rollout("web", push, v1.StateFailed, 20, 30, pull, pull), // down from here
		rollout("web", push, v1.StateFailed, 40, 50, pull, crash),
		rollout("web", v1.CauseScale, v1.StateSucceeded, 52, 53),    // restores nothing
		rollout("web", v1.CauseRollback, v1.StateSucceeded, 59, 60), // until here: 30 minutes
		rollout("web", push, v1.StateSuperseded, 70, 71),            // a collision
		rollout("web", push, v1.StateSucceeded, 71, 79),             // rolled back
		rollout("web", v1.CauseRollback, v1.StateSucceeded, 90, 93),
		rollout("web", push, v1.StateSuperseded, 100, 101, pull), // rolled back, and so no collision
		rollout("web", v1.CauseRollback, v1.StateUnknown, 101, 102),
		recovered, // after 10 minutes
		rollout("db", push, v1.StateFailed, 1600, 1610),
		empty, // so that failure stands
		rollout("db", push, v1.StateProgressing, 1700, 0),
	)
	got, err := json.Marshal(r)
	require.NoError(t, err)
	require.JSONEq(t, `{"from": "2026-03-01T00:00:00Z", "to": "2026-03-05T00:00:00Z", "scope": "",
		"total": {"rollouts": 13, "perDay": 3.25, "judged": 11, "failedOrRolledBack": 6, "failureShare": 0.545, "restored": 2, "unrestored": 1, "restoreP50Seconds": 600,
			"durationP50Seconds": 120, "durationP95Seconds": 480, "collisions": 1, "collisionShare": 0.077,
			"problems": [{"type": "ImagePull", "rollouts": 3}, {"type": "Crash", "rollouts": 2}]},
		"groups": [
			{"namespace": "shop", "workload": "deployment/db", "rollouts": 4, "perDay": 1, "judged": 3, "failedOrRolledBack": 2, "failureShare": 0.667,
				"restored": 1, "unrestored": 1, "restoreP50Seconds": 600, "collisions": 0, "collisionShare": 0, "problems": [{"type": "Crash", "rollouts": 1}]},
			{"namespace": "shop", "workload": "deployment/web", "rollouts": 9, "perDay": 2.25, "judged": 8, "failedOrRolledBack": 4, "failureShare": 0.5,
				"restored": 1, "unrestored": 0, "restoreP50Seconds": 1800, "durationP50Seconds": 120, "durationP95Seconds": 480, "collisions": 1, "collisionShare": 0.111,
				"problems": [{"type": "ImagePull", "rollouts": 3}, {"type": "Crash", "rollouts": 1}]}],
		"days": [{"date": "2026-03-01", "rollouts": 9, "failedOrRolledBack": 4}, {"date": "2026-03-02", "rollouts": 4, "failedOrRolledBack": 2}]}`, string(got))
}

func TestOnlyAReturnToWhatHadRunIsARollback(t *testing.T) {
	of := func(template string, r *v1.RolloutRecord) *v1.RolloutRecord {
		r.Spec.TemplateDigest = template
		return r
	}
	// The first release recorded the second try as a Rollback.
	for _, again := range []v1.Cause{v1.CauseTemplate, v1.CauseRollback} {
		r := build(
			of("good", rollout("web", v1.CauseCreate, v1.StateSucceeded, 0, 1)),
			of("bad", rollout("web", v1.CauseTemplate, v1.StateSuperseded, 10, 11)),
			of("good", rollout("web", v1.CauseRollback, v1.StateSucceeded, 11, 12)),
			of("bad", rollout("web", again, v1.StateSuperseded, 20, 21)),
			of("good", rollout("web", v1.CauseRollback, v1.StateSucceeded, 21, 22)),
		)
		require.Equal(t, 2, r.Total.FailedOrRolledBack, again)
		require.Zero(t, r.Total.Collisions)
	}
}

func TestOnlyDifferentWritersCollide(t *testing.T) {
	for name, c := range map[string]struct {
		first, second writer
		cause         v1.Cause
		collisions    int
	}{
		"two users":               {writer{"ann", ""}, writer{"bob", ""}, v1.CauseTemplate, 1},
		"one user":                {writer{"ann", ""}, writer{"ann", ""}, v1.CauseTemplate, 0},
		"two jobs of one account": {writer{"ci", "1"}, writer{"ci", "2"}, v1.CauseTemplate, 1},
		"one job":                 {writer{"ci", "1"}, writer{"ci", "1"}, v1.CauseTemplate, 0},
		"someone unknown":         {writer{"ann", ""}, writer{}, v1.CauseTemplate, 0},
		"a restart":               {writer{"ann", ""}, writer{"bob", ""}, v1.CauseRestart, 0},
	} {
		by := func(w writer, r *v1.RolloutRecord) *v1.RolloutRecord {
			r.Spec.Actor, r.Status.Claims = &v1.Actor{Username: w.user}, v1.Claims{v1.ClaimRunID: w.job}
			return r
		}
		r := build(by(c.first, rollout("web", v1.CauseTemplate, v1.StateSuperseded, 0, 1)), by(c.second, rollout("web", c.cause, v1.StateSucceeded, 1, 2)))
		require.Equal(t, c.collisions, r.Total.Collisions, name)
	}
}

func TestTextStaysTextInEveryFormat(t *testing.T) {
	odd := rollout("<b>|[x](y)", v1.CauseTemplate, v1.StateFailed, 0, 1)
	odd.Spec.Actor = &v1.Actor{Username: "</title><script>"}
	for _, r := range []*Report{build(odd), build()} {
		var page, markdown strings.Builder
		require.NoError(t, r.HTML(&page))
		require.NotRegexp(t, `<script|<b>\||NaN|https?:`, page.String())
		require.NoError(t, r.Markdown(&markdown, strings.Clone))
		require.NotRegexp(t, `<b>|[^\\]\[x`, markdown.String())
	}
}
