//go:build integration

package release

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

var signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// write is one version of a workload. Each is written over the one before, with the stamp that the release gave that.
type write struct{ metadata, annotations, spec, image, status string }

var writes = []write{
	{metadata: `"name": "web"`, spec: `"replicas": 2`, image: "shop/web:1",
		status: `"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2`},
	{metadata: `"name": "web"`, spec: `"replicas": 2`, image: "shop/web:2",
		annotations: `"rollstamp.dev/override": "01arz3ndektsv4rrffq69g5fav <incident>", "rollstamp.dev/progress-deadline": "20m",`,
		status:      `"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "availableReplicas": 2`},
	{metadata: `"name": "web"`, spec: `"replicas": 0`, image: "shop/web:2"},
	{metadata: `"name": "web"`, spec: `"replicas": 0, "minReadySeconds": 5`, image: "shop/web:2"},
	{metadata: `"name": "web"`, spec: `"replicas": 1`, image: "shop/web:1"},
}

var generatedName = write{metadata: `"generateName": "web-"`, spec: `"replicas": 1`, image: "shop/web:1"}

func (w write) object(kind string, generation int, stamp string) string {
	var annotations string
	if stamp != "" {
		annotations = fmt.Sprintf(`"rollstamp.dev/id": %q, "rollstamp.dev/stamp": %q,`, member(stamp, "id"), stamp)
	}
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": %q,
		"metadata": {%s, "namespace": "shop", "uid": "the-uid", "generation": %d, "annotations": {%s %s "team": "shop"}},
		"spec": {%s, "selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}}, "spec": {
			"initContainers": [{"name": "migrate", "image": "shop/migrate:1"}],
			"containers": [{"name": "app", "image": %q, "env": [{"name": "A", "value": "<é>"}], "resources": {"limits": {"memory": "1Gi", "cpu": "0.5"}}}]}}},
		"status": {%s}}`, kind, w.metadata, generation, w.annotations, annotations, w.spec, w.image, w.status)
}

// member returns the first string with some name in a stamp, which is the stamp's own and not its trail's.
func member(stamp, name string) string {
	_, rest, _ := strings.Cut(stamp, `"`+name+`":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// requireStamps sends the webhook fixed reviews, so that only the ID, the time and thus the signature can differ from the release's stamps.
// A trail that is the same also shows that the webhook has verified the release's stamp before it.
func (in installed) requireStamps() {
	in.useSigningKey()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		old, stamp := "null", ""
		for i, w := range writes {
			stamp = in.requireStamp(kind, fmt.Sprint(i+1), in.admit(kind, w.object(kind, i, stamp), old), "web", i)
			old = w.object(kind, i+1, stamp)
		}
		in.requireStamp(kind, "generated", in.admit(kind, generatedName.object(kind, 0, ""), "null"), "web-*", 0)
	}
}

// requireStamp returns the release's stamp.
func (in installed) requireStamp(kind, step, now, name string, oldGeneration int) string {
	require.NoError(in, os.MkdirAll(in.path("stamps"), 0o755))
	released := in.released("stamps/"+kind+"-"+step+".json", now)
	oldUID := "the-uid"
	if oldGeneration == 0 {
		oldUID = ""
	}
	sign := func(stamp string) string {
		payload, _, _ := strings.Cut(stamp, `,"signature":"`)
		message := fmt.Appendf(nil, "rollstamp.dev/stamp\n%s\nshop\n%s\n%s\n%d\n%s", kind, name, oldUID, oldGeneration, payload)
		return payload + `,"signature":"` + base64.RawURLEncoding.EncodeToString(ed25519.Sign(signingKey, message)) + `"}`
	}
	require.Equal(in, sign(now), now, "it is signed otherwise")
	for _, varying := range []string{"id", "time"} {
		now = strings.Replace(now, member(now, varying), member(released, varying), 1)
	}
	require.Equal(in, released, sign(now))
	return released
}

func (in installed) useSigningKey() {
	der, err := x509.MarshalPKCS8PrivateKey(signingKey)
	require.NoError(in, err)
	keyName := func() string {
		return member(in.admit("Deployment", writes[0].object("Deployment", 0, ""), "null"), "key")
	}
	former := keyName()
	in.Kubectl("patch", "-n", controlplane.Name, "secret", controlplane.Name+"-signing", "-p",
		fmt.Sprintf(`{"stringData": {"signing.key": %q}}`, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	in.Eventually("the webhook to sign with the key", func() bool { return keyName() != former })
}

// admit calls the webhook as the API server does, and returns the stamp that the object leaves with.
func (in installed) admit(kind, object, old string) string {
	operation := admissionv1.Update
	if old == "null" {
		operation = admissionv1.Create
	}
	review := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "namespace": "shop",
		"kind": {"group": "apps", "version": "v1", "kind": %q}, "resource": {"group": "apps", "version": "v1", "resource": "%ss"},
		"operation": %q, "options": {"fieldManager": "kubectl-client-side-apply"}, "object": %s, "oldObject": %s,
		"userInfo": {"username": "alice", "groups": ["shop", "system:authenticated"], "extra": {"authentication.kubernetes.io/credential-id": ["JTI=7"]}}}}`,
		kind, strings.ToLower(kind), operation, object, old)
	path := in.Kubectl("get", "mutatingwebhookconfiguration", controlplane.Name, "-o", "jsonpath={.webhooks[0].clientConfig.service.path}")
	request, err := http.NewRequestWithContext(in.Context(), http.MethodPost, "https://"+in.Webhook.Address+path, strings.NewReader(review))
	require.NoError(in, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}).Do(request)
	require.NoError(in, err)
	defer response.Body.Close()

	var reply admissionv1.AdmissionReview
	require.NoError(in, json.NewDecoder(response.Body).Decode(&reply))
	patch, err := jsonpatch.DecodePatch(reply.Response.Patch)
	require.NoError(in, err)
	admitted, err := patch.Apply([]byte(object))
	require.NoError(in, err)
	annotations := in.Meta(string(admitted)).Annotations
	require.Equal(in, annotations["rollstamp.dev/id"], member(annotations["rollstamp.dev/stamp"], "id"))
	return annotations["rollstamp.dev/stamp"]
}
