//go:build integration

package integration

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

func TestKeysRotateUnderWritesWithNoneUnstamped(t *testing.T) {
	s := env.NewSpace(t)
	s.Apply(app{Image: s.Image(1), Paused: true})
	secrets := cluster.Client.CoreV1().Secrets(controlplane.Name)
	secret := func(suffix, key string) []byte {
		found, err := secrets.Get(t.Context(), controlplane.Name+suffix, metav1.GetOptions{})
		require.NoError(t, err)
		return found.Data[key]
	}
	served := func() string {
		connection, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", installation.Webhook.Address)
		require.NoError(t, err)
		defer connection.Close()
		return connection.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	var ids []string
	push := func() (stamp string) {
		patch := fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {"n": "%d"}}}}}`, len(ids))
		reply, err := cluster.Client.AppsV1().Deployments(s.Namespace).Patch(t.Context(), "web", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		require.NoError(t, err)
		require.NotContains(t, ids, reply.Annotations[v1.AnnotationID], "a write went unstamped")
		ids = append(ids, reply.Annotations[v1.AnnotationID])
		return reply.Annotations[v1.AnnotationStamp]
	}
	pushUntil := func(what string, done func(stamp string) bool) {
		s.Eventually(what, func() bool {
			for range 4 {
				push()
			}
			return done(push())
		})
	}
	keyOf := func(stamp string) string {
		return stamp[strings.LastIndex(stamp, `"key":`):strings.LastIndex(stamp, `"signature":`)]
	}

	oldKey, oldCA, oldLeaf := keyOf(push()), secret("-ca", "tls.crt"), served()
	s.Kubectl("annotate", "-n", controlplane.Name, "secret", controlplane.Name+"-signing", "rollstamp.dev/rotate=now")
	s.Kubectl("delete", "-n", controlplane.Name, "secret", controlplane.Name+"-ca", "--wait=false")
	pushUntil("a new signing key", func(stamp string) bool { return keyOf(stamp) != oldKey })
	pushUntil("a new certificate", func(string) bool { return served() != oldLeaf })
	pushUntil("the old authority to be dropped", func(string) bool { return !bytes.Contains(secret("-webhook-tls", "ca.crt"), oldCA) })

	// A recorder that starts afresh is reached with the new certificates, and still reads a stamp under the key before.
	var last string
	during(s, installation.Recorder.Process, func() {
		push()
		last = ids[len(ids)-1]
		s.Kubectl("annotate", "-n", controlplane.Name, "secret", controlplane.Name+"-signing", "rollstamp.dev/rotate=now")
	})
	s.Eventually("a third key", func() bool { return bytes.Count(secret("-signing", "public.pem"), []byte("BEGIN")) == 3 })
	require.Contains(t, push(), last)

	history := s.History(app{})[1:]
	require.Len(t, history, len(ids))
	for i, r := range history {
		require.Equal(t, ids[i], r.Name)
		require.NotNil(t, r.Spec.Actor)
	}
}
