package keys

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

type secretData = map[string][]byte

// chain is the authority, and the certificates of the webhook and the recorder.
type chain struct {
	ca     secretData
	leaves [2]secretData
}

// renew returns the next state of a chain. Rotating the CA takes three steps, a delay apart, so that
// no peer is ever shown a certificate that it does not trust: trust both CAs, issue under the new CA,
// trust only the new CA. midway is true until the last step.
func renew(c chain, hosts [2]string, now time.Time, delay time.Duration) (next chain, midway bool, err error) {
	ca := usable(c.ca, now)
	if ca == nil || aging(ca.Leaf, now) {
		if c.ca, err = newAuthority(now); err != nil {
			return c, false, err
		}
		ca = usable(c.ca, now)
	}
	caPEM := c.ca[corev1.TLSCertKey]
	settled := func(certificate *x509.Certificate) bool {
		return !now.Before(certificate.NotBefore.Add(backdate + delay))
	}

	bundle := caPEM
	for _, data := range c.leaves {
		if former := bytes.ReplaceAll(data[keyCA], caPEM, nil); len(former) > 0 {
			bundle = slices.Concat(caPEM, former)
		}
	}
	for i, host := range hosts {
		leaf := usable(c.leaves[i], now)
		current := leaf != nil && leaf.Leaf.CheckSignatureFrom(ca.Leaf) == nil && leaf.Leaf.VerifyHostname(host) == nil
		switch {
		case current && !aging(leaf.Leaf, now):
			midway = midway || !settled(leaf.Leaf)
		case leaf != nil && !current && (!settled(ca.Leaf) || !bytes.Contains(c.leaves[i][keyCA], caPEM)):
			midway = true
		default:
			if c.leaves[i], err = issue(ca, host, now); err != nil {
				return c, false, err
			}
			midway = true
		}
	}
	if midway = midway && len(bundle) > len(caPEM); !midway {
		bundle = caPEM
	}
	for i := range c.leaves {
		c.leaves[i] = maps.Clone(c.leaves[i])
		c.leaves[i][keyCA] = bundle
	}
	return c, midway, nil
}

// usable returns nil for a certificate that is missing, unreadable or expired.
func usable(data secretData, now time.Time) *tls.Certificate {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil || now.After(pair.Leaf.NotAfter) {
		return nil
	}
	return &pair
}

// aging reports whether two thirds of a certificate's life have passed.
func aging(c *x509.Certificate, now time.Time) bool {
	return c.NotAfter.Sub(now) < c.NotAfter.Sub(c.NotBefore)/3
}
