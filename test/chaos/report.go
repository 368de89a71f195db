package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

type promise string

const (
	noBlockedWrite  promise = "blocked write"
	oneRecord       promise = "missing or double record"
	onlyCommitted   promise = "record of no committed write"
	sameAnswer      promise = "verdict changed"
	noFalseSuccess  promise = "false Succeeded"
	noFalseFailure  promise = "false Failed"
	trueEnd         promise = "other wrong end"
	realProblem     promise = "false problem"
	noMissedProblem promise = "missed problem"
	hasACause       promise = "Failed with no cause"
	rightActor      promise = "wrong actor"
	ownTenant       promise = "record filed under another namespace"
	waiterAnswers   promise = "waiter without its answer"
	soundServers    promise = "server fault"
)

// report is what was done, and what went wrong.
type report struct {
	mu         sync.Mutex
	counts     map[string]int
	violations []promise
}

func (r *report) count(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[fmt.Sprintf(format, args...)]++
}

func (r *report) violate(p promise, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, p)
	fmt.Printf("VIOLATION, %s: %s\n", p, fmt.Sprintf(format, args...))
}

func (r *report) has(p promise) bool { return slices.Contains(r.violations, p) }

func (r *report) print() {
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Printf("%6d  %s\n", r.counts[what], what)
	}
	fmt.Printf("%6d  violations\n", len(r.violations))
}
