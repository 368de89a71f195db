package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
)

type promise string

const (
	noBlockedWrite promise = "blocked write"
	oneRecord      promise = "missing or double record"
	onlyCommitted  promise = "record of no committed write"
	sameAnswer     promise = "verdict changed"
	noFalseSuccess promise = "false Succeeded"
	noFalseFailure promise = "false Failed"
	trueEnd        promise = "other wrong end"
	rightActor     promise = "wrong actor"
	waiterAnswers  promise = "waiter without its answer"
	soundServers   promise = "server fault"
)

type violation struct {
	promise promise
	details string
}

// report is what was done, and what went wrong.
type report struct {
	mu         sync.Mutex
	counts     map[string]int
	violations []violation
}

func (r *report) count(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[fmt.Sprintf(format, args...)]++
}

func (r *report) violate(p promise, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.violations = append(r.violations, violation{p, fmt.Sprintf(format, args...)})
}

func (r *report) has(p promise) bool {
	return slices.ContainsFunc(r.violations, func(v violation) bool { return v.promise == p })
}

func (r *report) print(out io.Writer) {
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Fprintf(out, "%6d  %s\n", r.counts[what], what)
	}
	for _, v := range r.violations {
		fmt.Fprintf(out, "VIOLATION, %s: %s\n", v.promise, v.details)
	}
	fmt.Fprintf(out, "%6d  violations\n", len(r.violations))
}
