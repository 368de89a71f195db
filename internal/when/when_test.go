package when

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, berlin)
	for text, want := range map[string]string{
		"now": "03-10 11:00:00", "90m": "03-10 09:30:00", "7d": "03-03 11:00:00", "1w2d3h": "03-01 08:00:00", "1.5D": "03-08 23:00:00", "2h ago": "03-10 09:00:00",
		"yesterday": "03-08 23:00:00", "2026-03-01": "02-28 23:00:00", "2026/3/1": "02-28 23:00:00", "2026-07-01 9:05": "07-01 07:05:00",
		" 2026-03-01\u00a0 14:05 ": "03-01 13:05:00", "2026-03-01t14:05:07z": "03-01 14:05:07", "2026-03-01T14:05:07.25-05:00": "03-01 19:05:07",
		"2026-03-01 14:05 +0530": "03-01 08:35:00", "2026-03-01 14:05:07 CET": "03-01 13:05:07", "2026-03-01 UTC": "03-01 00:00:00",
		"2026-10-25 02:30 CEST": "10-25 00:30:00", "2026-10-25 02:30 CET": "10-25 01:30:00",
	} {
		span, err := Parse(text, now)
		require.NoError(t, err, text)
		require.Equal(t, "2026-"+want, span.First.UTC().Format(time.DateTime), text)
	}
	for text, want := range map[string]string{
		"03/04/2026": "ambiguous", "3.4.26 14:05": "ambiguous", "2026-03-01 14:05 IST": "give an offset",
		"2026-10-25 02:30": "came twice", "2026-03-29 02:30": "was skipped", "2026-02-30": "no such date", "2026-03-01 24:05": "no such date",
		"": "not a time", "7": "not a time", "-5m": "not a time", "14:05": "not a time", "99999999999d": "not a time", "6mo": "not a time",
	} {
		_, err := Parse(text, now)
		require.ErrorContains(t, err, want, text)
	}
	day, err := Parse("2026-03-29", now)
	require.NoError(t, err)
	require.Equal(t, 23*time.Hour, day.Last.Sub(day.First).Round(time.Second))
}

func FuzzParse(f *testing.F) {
	f.Add("2026-03-01 14:05:07.5 +01:00")
	f.Add("1w2d3h ago")
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := Parse(text, time.Unix(2e9, 0).UTC()); err == nil {
			require.False(t, span.Last.Before(span.First))
		}
	})
}
