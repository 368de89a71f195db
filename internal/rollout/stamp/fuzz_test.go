package stamp

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func withTrail(user, image string) Stamp {
	s := example()
	s.Actor.Username, s.Images = user, []string{image}
	for range maxTrail {
		previous := s
		s.Follow(&previous)
	}
	return s
}

// FuzzVerify requires that nothing but what was signed is ever read as a stamp.
func FuzzVerify(f *testing.F) {
	genuine := withTrail("ann", "app:1")
	w := workload.Workload{Kind: namedKind{name: "Deployment"}, Name: "web", ID: genuine.ID}
	signed, err := Sign(key, genuine, &w, MaxSize)
	require.NoError(f, err)
	f.Add(signed)
	f.Add(signatureOpen + signatureClose)
	f.Add(`{"v":1,"trail":[null,{}]` + signatureOpen + signatureClose)
	f.Fuzz(func(t *testing.T, text string) {
		forged := w
		forged.Stamp = text
		if read, err := Verify(public, &forged); err == nil {
			require.Equal(t, genuine, *read)
		}
	})
}

// FuzzSign requires that no name or image can break out of a stamp, or push it past its size.
func FuzzSign(f *testing.F) {
	f.Add("ann", "app:1")
	f.Add(`"`+signatureOpen, strings.Repeat("\x00", 900))
	f.Fuzz(func(t *testing.T, user, image string) {
		w := &workload.Workload{Kind: namedKind{name: "Deployment"}, Name: "web", ID: example().ID}
		var err error
		if w.Stamp, err = Sign(key, withTrail(user, image), w, MaxSize); err != nil {
			require.ErrorIs(t, err, ErrTooLarge)
			return
		}
		require.Less(t, len(w.Stamp), MaxSize)
		read, err := Verify(public, w)
		require.NoError(t, err)
		for _, write := range read.Writes() {
			require.True(t, write.Actor.Username == user || !utf8.ValidString(user))
		}
	})
}
