package running

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAMomentIsSpelledAsExactlyAsItWasGiven(t *testing.T) {
	now := time.Date(2026, 3, 1, 14, 0, 0, 123456789, time.FixedZone("CET", 3600))
	for text, want := range map[string]string{
		"now": "2026-03-01 14:00:00 CET", "1.5h": "2026-03-01 12:30:00 CET", "2026-03-01 13:05": "2026-03-01 13:05:00 CET",
		"2026-03-01T12:05:00.000Z": "2026-03-01 13:05:00 CET", "2026-03-01T12:05:00.250Z": "2026-03-01 13:05:00.25 CET", "2026-03-01 13:05:00.25 CET": "2026-03-01 13:05:00.25 CET",
	} {
		m, err := ParseMoment(text, now)
		require.NoError(t, err)
		require.Equal(t, want, m.Label, text)
	}
	_, err := ParseMoment("2026-03-01T14:00:00Z", now)
	require.EqualError(t, err, "2026-03-01 15:00:00 CET is in the future; check the zone")
}
