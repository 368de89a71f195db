// Package severity orders rollouts by how badly they went, so that a chart with room for one of several can show the worst.
package severity

import (
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// Level is a rollout's state or, if its pods fared otherwise after the verdict, what became of them.
type Level string

// The levels that are no state.
const (
	// Unhealthy had rolled out, and its pods were failing when it was last the workload's latest rollout.
	Unhealthy Level = "Unhealthy"
	// Recovered failed, and completed after all.
	Recovered Level = "Recovered"
	// Degraded succeeded, and a pod went wrong later.
	Degraded Level = "Degraded"
)

// Symbol is a level with the sign that marks it, for readers who cannot tell the colours apart.
type Symbol struct {
	Level Level  `json:"level"`
	Mark  string `json:"mark"`
}

// Legend has every level, worst first.
var Legend = []Symbol{
	{Level(v1.StateFailed), "✕"}, {Unhealthy, "!"}, {Recovered, "↻"}, {Degraded, "~"}, {Level(v1.StateHeld), "II"}, {Level(v1.StateProgressing), "…"},
	{Level(v1.StateUnknown), "?"}, {Level(v1.StateDeleted), "−"}, {Level(v1.StateSuperseded), "»"}, {Level(v1.StateSucceeded), "✓"},
}

// Of returns a rollout's level. A state that this version does not know is Unknown.
func Of(r *v1.RolloutRecord) Level {
	switch s := r.Status; {
	case s.State == v1.StateFailed && s.RecoveredAt == nil:
		return Level(v1.StateFailed)
	case s.Unhealthy != nil && !verdict.MerelyWaiting(*s.Unhealthy):
		return Unhealthy
	case s.RecoveredAt != nil:
		return Recovered
	case s.DegradedAt != nil:
		return Degraded
	case Level(s.State).Rank() < 0:
		return Level(v1.StateUnknown)
	}
	return Level(r.Status.State)
}

// Rank is the level's place in [Legend], so that a lower rank is worse.
func (l Level) Rank() int {
	return slices.IndexFunc(Legend, func(s Symbol) bool { return s.Level == l })
}

// Mark returns the level's sign.
func (l Level) Mark() string { return Legend[l.Rank()].Mark }
