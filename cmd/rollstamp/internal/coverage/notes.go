// Package coverage says what the history may be missing, in the same words for the commands and the page.
package coverage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const shownGaps = 3

// Notes returns notes on what the history may be missing between from and to. Either may be zero, and they are equal for a single moment.
// The file names the backup or database, and is empty for a cluster.
func Notes(c *v1.Coverage, from, to time.Time, file string) (said []string) {
	if c == nil {
		return nil
	}
	say := func(cluster, format string, args ...any) {
		if cluster != "" {
			format, args = "in cluster %s, "+format, slices.Concat([]any{cluster}, args)
		}
		said = append(said, "Note: "+fmt.Sprintf(format, args...)+".")
	}
	subject := "part of this period is"
	if from.IsZero() && to.IsZero() {
		subject = "some of the past is"
	} else if from.Equal(to) {
		subject = wording.Time(to) + " is"
	}
	histories := c.Clusters
	if histories == nil {
		histories = []v1.ClusterCoverage{{Began: c.Began, Latest: c.Latest, PrunedBefore: c.PrunedBefore, Current: file == ""}}
	}
	for _, h := range histories {
		if first := cmp.Or(from, to); !first.IsZero() && first.Before(h.Began.Time) {
			say(h.Name, "%s is before the install; the history began at %s", wording.Time(first), wording.Time(h.Began.Time))
		}
		if h.PrunedBefore != nil && from.Before(h.PrunedBefore.Time) && (to.IsZero() || !to.Before(h.Began.Time)) {
			say(h.Name, "%s older than the history, which is pruned before %s, so rollouts may be missing", subject, wording.Time(h.PrunedBefore.Time))
		}
		switch last := cmp.Or(to, from); {
		case h.Current:
		case h.Name != "" && (to.IsZero() || to.After(h.Latest.Time)):
			say(h.Name, "no recorder has been heard of since %s, and anything may have changed", wording.Time(h.Latest.Time))
		case last.After(h.Latest.Add(time.Second)):
			say("", "%s is after the last entry of %s, at %s, and anything may have changed since", wording.Time(last), file, wording.Time(h.Latest.Time))
		}
	}
	for i, gap := range c.Gaps {
		if i >= len(c.Gaps)-shownGaps {
			say(gap.Cluster, "%s in a gap: %s", subject, DescribeGap(gap))
		}
	}
	if more := len(c.Gaps) - shownGaps; more > 0 {
		say("", "it has %s before those, which -o json lists", wording.Count(more, "gap", "gaps"))
	}
	return said
}

// DescribeGap says when a gap was, and what it means.
func DescribeGap(gap v1.Gap) string {
	switch to := wording.Time(gap.To.Time); {
	case gap.From != nil:
		return fmt.Sprintf("the recorder may not have been watching from %s to %s, so changes may be missing or dated late", wording.Time(gap.From.Time), to)
	case gap.KeptUntil != nil:
		return fmt.Sprintf("the history from %s to %s was lost", wording.Time(gap.KeptUntil.Time), to)
	default:
		return fmt.Sprintf("the history before %s was lost", to)
	}
}

// allTime returns the coverage for a query without a period: pruning and lost history.
// Outage gaps are left out, since every restart leaves one.
func allTime(recorder *v1.RecorderStatus) *v1.Coverage {
	return &v1.Coverage{PrunedBefore: recorder.PrunedBefore, Gaps: timeline.Losses(recorder.Gaps)}
}
