package proxy

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

// FuzzReply requires that no reply makes the proxy panic, or yields an object without a UID.
func FuzzReply(f *testing.F) {
	var encoded bytes.Buffer
	require.NoError(f, protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}, &encoded))
	f.Add(encoded.Bytes())
	f.Add([]byte(`{"metadata": {"uid": "uid", "generation": 2}}`))
	f.Add([]byte(`{"apiVersion": "meta.k8s.io/v1", "kind": "Table", "rows": [{"object": {"metadata": {"uid": "uid"}}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if meta, err := readMeta(body); err == nil {
			require.NotEmpty(t, meta.UID)
		}
	})
}

// FuzzRelease does the same for what Helm stores, which it packs.
func FuzzRelease(f *testing.F) {
	f.Add([]byte(`{"name": "web", "namespace": "shop", "manifest": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {}"}`))
	f.Add([]byte("{}00"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, err := zipper.Write(stored)
		require.NoError(t, errors.Join(err, zipper.Close()))
		body, err := json.Marshal(corev1.Secret{Data: map[string][]byte{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())}})
		require.NoError(t, err)
		_, err = readRelease(call{object: object{resource: "secrets"}}, body)
		require.True(t, err != nil || json.Valid(stored))
	})
}
