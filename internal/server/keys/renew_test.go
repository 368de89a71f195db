package keys

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

var hosts = [2]string{"webhook", "recorder"}

// requireTrusted checks each certificate of one state against each bundle of another.
func requireTrusted(t *testing.T, shown, trusting chain, now time.Time) {
	t.Helper()
	for i, host := range hosts {
		for _, data := range trusting.leaves {
			truster, err := parseTLS(data)
			require.NoError(t, err)
			_, err = usable(shown.leaves[i], now).Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: truster.Authorities, CurrentTime: now})
			require.NoError(t, err, "at %s", now)
		}
	}
}

func TestNoStepShowsACertificateThatIsNotYetOrNoLongerTrusted(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	c, midway, err := renew(chain{}, hosts, now, time.Minute)
	require.NoError(t, err)
	require.False(t, midway)

	authorities, certificates := map[string]bool{}, map[string]bool{}
	for end := now.Add(15 * year); now.Before(end); {
		if now = now.Add(25 * time.Second); !midway {
			now = now.Add(20 * 24 * time.Hour)
		}
		previous := c
		c, midway, err = renew(previous, hosts, now, time.Minute)
		require.NoError(t, err)
		// A server may be one step ahead of its peer, or one behind.
		requireTrusted(t, c, previous, now)
		requireTrusted(t, previous, c, now)
		authorities[string(c.ca[corev1.TLSCertKey])], certificates[string(c.leaves[0][corev1.TLSCertKey])] = true, true
	}
	require.Len(t, authorities, 3)
	require.InDelta(t, 23, len(certificates), 2)
	require.Equal(t, 1, bytes.Count(c.leaves[0][keyCA], []byte("BEGIN")), "a former authority is dropped")
}

func TestCertificatesThatExpiredWhileNothingRanAreReplacedAtOnce(t *testing.T) {
	now := time.Now()
	c, _, err := renew(chain{}, hosts, now.Add(-11*year), time.Minute)
	require.NoError(t, err)
	c, _, err = renew(c, hosts, now, time.Minute)
	require.NoError(t, err)
	requireTrusted(t, c, c, now)
}
