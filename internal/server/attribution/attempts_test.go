package attribution

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestOnlyAnAttemptThatAloneMatchesIsCredited(t *testing.T) {
	committed := Change{Workload: "uid", From: "7", Replicas: 3}
	type attempt struct {
		user string
		// at counts from when the recorder sees the change. Unless lasts is zero, its replica dies that long afterwards.
		at, lasts time.Duration
		change    Change
	}
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		attempts []attempt
		want     string
	}{
		"one":                      {[]attempt{{"ann", -2 * ms, 0, committed}}, "ann"},
		"one that arrives late":    {[]attempt{{"ann", 3 * time.Second, 0, committed}}, "ann"},
		"one that was tried again": {[]attempt{{"ann", -9 * ms, 0, committed}, {"ann", -2 * ms, 0, committed}}, "ann"},
		"a loser with other plans": {[]attempt{{"ann", -2 * ms, 0, committed}, {"bob", -1 * ms, 0, Change{Workload: "uid", From: "7", Replicas: 4}}}, "ann"},
		"none":                     {},
		"another version":          {[]attempt{{"bob", -2 * ms, 0, Change{Workload: "uid", From: "6", Replicas: 3}}}, ""},
		"two":                      {[]attempt{{"ann", -2 * ms, 0, committed}, {"bob", 500 * ms, 0, committed}}, ""},
		"a rival that was held up": {[]attempt{{"ann", -30 * time.Second, 0, committed}, {"bob", -2 * ms, 0, committed}}, ""},
		"a rival long ago":         {[]attempt{{"bob", -50 * time.Second, 0, committed}, {"ann", -2 * ms, 0, committed}}, "ann"},
		"one from a while ago":     {[]attempt{{"bob", -10 * time.Second, 0, committed}}, ""},
		"one whose replica died":   {[]attempt{{"bob", -200 * ms, 100 * ms, committed}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var attempts AttemptCache
				for _, a := range c.attempts {
					time.AfterFunc(time.Minute+a.at, func() {
						ctx, die := context.WithCancel(t.Context())
						defer die()
						if a.lasts > 0 {
							time.AfterFunc(a.lasts, die)
						}
						attempts.hold(ctx, Attempt{Change: a.change, Actor: v1.Actor{Username: a.user}})
					})
				}
				time.Sleep(time.Minute)
				got := ""
				if actor := attempts.Who(t.Context(), committed); actor != nil {
					got = actor.Username
				}
				require.Equal(t, c.want, got)

				time.Sleep(time.Minute)
				attempts.mu.Lock()
				defer attempts.mu.Unlock()
				require.Empty(t, attempts.cases)
			})
		})
	}
}
