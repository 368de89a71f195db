// Package measure is what the benchmarks share: how a row is printed, and what an ordinary rollout is.
package measure

import (
	"fmt"
	"slices"
	"time"
)

// blocks is how many parts a run is split into. Each part gives its own ratio, to show the spread.
const blocks = 5

// Series are timings in the order in which they were taken.
type Series []time.Duration

// Time adds how long a function takes.
func (s *Series) Time(do func()) {
	began := time.Now()
	do()
	*s = append(*s, time.Since(began))
}

// P returns a percentile.
func (s Series) P(percentile int) time.Duration {
	return slices.Sorted(slices.Values(s))[(len(s)-1)*percentile/100]
}

func (s Series) block(n int) Series { return s[n*len(s)/blocks : (n+1)*len(s)/blocks] }

// Ratio prints a percentile of two series that were taken in turn. The target is the most that their ratio may be, or zero.
func Ratio(what string, ours, baseline Series, percentile int, target float64) {
	of := func(a, b Series) float64 { return float64(a.P(percentile)) / float64(b.P(percentile)) }
	var spread []float64
	for n := range blocks {
		spread = append(spread, of(ours.block(n), baseline.block(n)))
	}
	ratio := of(ours, baseline)
	text := fmt.Sprintf("%s against %s: %.2fx (%.2f to %.2f)", Short(ours.P(percentile)), Short(baseline.P(percentile)), ratio, slices.Min(spread), slices.Max(spread))
	if what = fmt.Sprintf("%s, p%d", what, percentile); target == 0 {
		Row(what, text, "", true)
	} else {
		Row(what, text, fmt.Sprintf("%.2fx", target), ratio <= target)
	}
}

// Within prints a time that has a limit.
func Within(what string, took, limit time.Duration) {
	Row(what, Short(took).String(), limit.String(), took <= limit)
}

// Bytes prints a size that has a limit.
func Bytes(what string, size, limit float64) {
	Row(what, Size(size), Size(limit), size <= limit)
}

// Row prints one result. A miss fails nothing, since a busy machine can cause one.
func Row(what, result, target string, met bool) {
	if target != "" {
		target = map[bool]string{true: "meets ", false: "MISSES "}[met] + target
	}
	fmt.Printf("%-72s %-52s %s\n", what, result, target)
}

// Short rounds to three digits.
func Short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d.Abs()/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// Size spells out a number of bytes.
func Size(bytes float64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%.1f KiB", bytes/(1<<10))
	}
	return fmt.Sprintf("%.0f MiB", bytes/(1<<20))
}
