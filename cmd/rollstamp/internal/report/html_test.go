package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAFailureIsNotCoveredByLaterRollouts(t *testing.T) {
	records := []*v1.RolloutRecord{rollout("web", v1.CauseTemplate, v1.StateFailed, 10, 11)}
	for n := range 5 {
		records = append(records, rollout("web", v1.CauseTemplate, v1.StateSucceeded, 12+n, 13+n))
	}
	records = append(records, rollout("web", v1.CauseTemplate, v1.StateHeld, 20, 0))
	bars := build(records...).shownLanes()[0].Bars()
	require.Contains(t, bars[0].About, "rollout web-10")
	require.Equal(t, []bar{
		{Column: 1, Span: 1, Rollouts: 7, Level: "Failed", About: bars[0].About},
		{Column: 2, Span: columns - 1, Level: "Held", About: bars[1].About},
	}, bars)
}

func TestOneOldFailureAmongThousandsOfSuccessesIsShown(t *testing.T) {
	records := []*v1.RolloutRecord{rollout("quiet", v1.CauseTemplate, v1.StateFailed, 0, 1)}
	for n := range 4000 {
		records = append(records, rollout(fmt.Sprint("busy-", n%100), v1.CauseTemplate, v1.StateSucceeded, 2+n, 3+n))
	}
	var page strings.Builder
	require.NoError(t, build(records...).HTML(&page))
	require.Regexp(t, `deployment/quiet <small>shop</small></div><div class="track">\s*<span class="bar Failed"`, page.String())
	require.Contains(t, page.String(), "Of 101 workloads, these are the 60")
	require.Contains(t, page.String(), "<b>&lt;1%</b>failed or rolled back")
	require.NotContains(t, page.String(), "ZgotmplZ", "the template refused a value")
}

func TestLongNamesAreWhole(t *testing.T) {
	const name = "payments-settlement-reconciliation-worker-europe-west-"
	var page strings.Builder
	require.NoError(t, build(rollout(name+"1", v1.CauseCreate, v1.StateSucceeded, 0, 1), rollout(name+"2", v1.CauseCreate, v1.StateSucceeded, 0, 1)).HTML(&page))
	require.Regexp(t, `(?s)"name">deployment/`+name+`1 .*"name">deployment/`+name+`2 `, page.String())
}

func TestTheHeadingNamesThePeriod(t *testing.T) {
	march := func(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.Local) }
	spelled := func(from, to int) string { return moment(march(from)) + " to " + moment(march(to)) }
	var open time.Time
	for name, c := range map[string]struct {
		from, to   time.Time
		pruned     *metav1.Time
		want       string
		unrecorded bool
	}{
		"within the history":    {march(11), march(12), nil, spelled(11, 12), false},
		"round the history":     {march(1), march(30), nil, spelled(10, 20), false},
		"partly pruned":         {march(1), march(30), &metav1.Time{Time: march(15)}, spelled(15, 20), false},
		"before the install":    {march(1), march(5), nil, spelled(1, 5), true},
		"until before it":       {open, march(5), nil, "until " + moment(march(5)), true},
		"wholly pruned":         {march(11), march(12), &metav1.Time{Time: march(15)}, spelled(11, 12), true},
		"after the last entry":  {march(25), march(26), nil, spelled(25, 26), true},
		"since after the entry": {march(25), open, nil, "since " + moment(march(25)), true},
	} {
		r := NewBuilder(CoveredPeriod(c.from, c.to, march(20), &v1.Coverage{Began: metav1.NewTime(march(10)), PrunedBefore: c.pruned}), true, nil).Finish()
		var table, markdown, page strings.Builder
		require.NoError(t, r.Table(&table, strings.Clone))
		require.NoError(t, r.Markdown(&markdown, strings.Clone))
		require.NoError(t, r.HTML(&page))
		for _, text := range []string{table.String(), markdown.String(), strings.ReplaceAll(page.String(), "&#43;", "+")} {
			require.Contains(t, text, c.want, name)
			require.Equal(t, c.unrecorded, strings.Contains(text, "covers none of this period"), name)
		}
		require.Equal(t, !c.unrecorded, strings.Contains(table.String(), "0.00"), name)
		require.False(t, r.From.IsZero() || r.To.Before(r.From), name)
	}
}
