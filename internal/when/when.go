// Package when reads times and lengths of time as people type them.
package when

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

const day = 24 * time.Hour

var (
	daysOrWeeks = lazyregexp.New(`^(\d+(?:\.\d+)?)([dw])`)
	slashed     = lazyregexp.New(`^\d{1,2}[/.-]\d{1,2}([/.-]\d{2,4})?\b`)
	// A date, then perhaps a time of day, then perhaps a zone.
	dated = lazyregexp.New(`^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(Z|[A-Z]{3,5}|[+-]\d\d(?::?\d\d)?)?$`)
)

// Duration is like [time.ParseDuration], and also takes leading days and weeks, as in "1w2d3h". The result is never negative.
func Duration(text string) (time.Duration, error) {
	bad := fmt.Errorf("%q is not a length of time such as 90m, 12h or 30d", text)
	var hours float64
	rest := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	for part := daysOrWeeks().FindStringSubmatch(rest); part != nil; part = daysOrWeeks().FindStringSubmatch(rest) {
		n, _ := strconv.ParseFloat(part[1], 64) // the pattern has checked it
		hours += n * map[string]float64{"d": 24, "w": 7 * 24}[part[2]]
		if rest = rest[len(part[0]):]; rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(fmt.Sprintf("%fh", hours))
	more, errMore := time.ParseDuration(rest)
	if err != nil || errMore != nil || more < 0 || d+more < 0 {
		return 0, bad
	}
	return d + more, nil
}

// Span is the range of time that a text can mean: a whole day for a date, and otherwise a single instant.
type Span struct {
	First, Last time.Time
}

// Parse reads an age or a date. A date with no time zone is read in the zone of now.
func Parse(text string, now time.Time) (Span, error) {
	typed := strings.Join(strings.Fields(strings.ToUpper(text)), " ")
	if typed == "NOW" {
		return Span{now, now}, nil
	}
	if back, known := map[string]int{"TODAY": 0, "YESTERDAY": -1}[typed]; known {
		typed = now.AddDate(0, 0, back).Format(time.DateOnly)
	}
	if age, err := Duration(strings.TrimSuffix(typed, " AGO")); err == nil {
		return Span{now.Add(-age), now.Add(-age)}, nil
	}
	if slashed().MatchString(typed) {
		return Span{}, fmt.Errorf("%q is ambiguous, since the day or the month may come first; write it as in 2026-03-01", text)
	}
	parts := dated().FindStringSubmatch(typed)
	if parts == nil {
		return Span{}, fmt.Errorf("%q is not a time; write it as in 90m, 7d, 2026-03-01, \"2026-03-01 14:05\" or 2026-03-01T14:05:00+01:00", text)
	}
	// Parse as UTC first, to validate the date and time independently of any zone.
	wall, err := time.Parse("2006-1-2 15:04:05", fmt.Sprintf("%s-%s-%s %02s:%02s:%02s", parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]))
	if err != nil {
		return Span{}, fmt.Errorf("there is no such date or time as %q", text)
	}
	moments := inZone(wall, parts[7], now.Location())
	switch isDate := parts[4] == ""; {
	case isDate && (len(moments) > 0 || parts[7] == ""):
		zone := now.Location()
		if parts[7] != "" {
			zone = moments[0].Location()
		}
		midnight := func(day int) time.Time { return time.Date(wall.Year(), wall.Month(), day, 0, 0, 0, 0, zone) }
		return Span{midnight(wall.Day()), midnight(wall.Day() + 1).Add(-time.Microsecond)}, nil
	case len(moments) == 1:
		return Span{moments[0], moments[0]}, nil
	case parts[7] != "":
		return Span{}, fmt.Errorf("the zone of %q is not yours, and such names are ambiguous; give an offset, as in +01:00", text)
	}
	return Span{}, fmt.Errorf("%q was skipped or came twice when the clocks changed; give an offset, as in +01:00", text)
}

// inZone returns each instant at which clocks in a zone showed the time wall.
// A daylight saving change can make that none or two. zone is an offset, an abbreviation of the local zone, or empty.
func inZone(wall time.Time, zone string, local *time.Location) []time.Time {
	if zone == "Z" || zone == "UTC" || zone == "GMT" {
		return []time.Time{wall}
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if parsed, err := time.Parse(layout, zone); err == nil {
			_, offset := parsed.Zone()
			return []time.Time{wall.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))}
		}
	}
	var moments []time.Time
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, offset := near.In(local).Zone()
		moment := wall.Add(-time.Duration(offset) * time.Second).In(local)
		if name, then := moment.Zone(); then == offset && (zone == "" || strings.EqualFold(zone, name)) && (len(moments) == 0 || !moments[0].Equal(moment)) {
			moments = append(moments, moment)
		}
	}
	return moments
}
