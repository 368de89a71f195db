package report

import (
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Period is what a report is about.
type Period struct {
	From, To time.Time
	// Unrecorded is true if the history covers none of it.
	Unrecorded bool
}

// CoveredPeriod cuts the period that was asked for to what the history covers, since the rollouts per day would otherwise be too low.
// from and to may each be zero, and end is when the history ends. A period that lies wholly outside the history stays as it was asked for.
func CoveredPeriod(from, to, end time.Time, coverage *v1.Coverage) Period {
	covered := Period{From: coverage.Began.Time, To: end}
	if pruned := coverage.PrunedBefore; pruned != nil && pruned.After(covered.From) {
		covered.From = pruned.Time
	}
	if from.After(covered.From) {
		covered.From = from
	}
	if !to.IsZero() && to.Before(end) {
		covered.To = to
	}
	if covered.To.Before(covered.From) {
		covered = Period{From: from, To: to, Unrecorded: true}
	}
	covered.From, covered.To = covered.From.Local(), covered.To.Local()
	return covered
}

func (r *Report) period() string {
	from, to := r.asked.From, r.asked.To
	switch {
	case from.IsZero():
		return "until " + moment(to)
	case to.IsZero():
		return "since " + moment(from)
	case moment(from) == moment(to):
		const layout = time.DateTime + " MST"
		return from.Format(layout) + " to " + to.Format(layout)
	}
	return moment(from) + " to " + moment(to)
}

// unrecorded returns the sentence that takes the place of the figures if the history covers none of the period. Zeros would claim that nothing happened.
func (r *Report) unrecorded() string {
	if r.asked.Unrecorded {
		return "The history covers none of this period, so there are no figures."
	}
	return ""
}
