package main

import (
	"slices"
	"sync"
	"time"
)

// strike is one fault, from when it began until all was well again.
type strike struct {
	fault
	from, to time.Time
}

type strikes struct {
	mu  sync.Mutex
	all []*strike
}

func (s *strikes) begin(f fault) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	begun := &strike{fault: f, from: time.Now()}
	s.all = append(s.all, begun)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		begun.to = time.Now()
	}
}

// during names the faults of these targets, or of any, that overlapped a period.
func (s *strikes) during(from, to time.Time, targets ...target) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.all {
		if (len(targets) == 0 || slices.Contains(targets, f.target)) && f.from.Before(to) && (f.to.IsZero() || f.to.After(from)) {
			names = append(names, f.name)
		}
	}
	return names
}
