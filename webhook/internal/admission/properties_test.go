package admission

import (
	"crypto/ed25519"
	"encoding/json"
	"flag"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	applypatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// The same cases run every time, unless -rapid.seed picks others.
func init() { _ = flag.Set("rapid.seed", "1") }

// admit returns an object as the stamper's patch leaves it. Without an old one, it is created.
func admit(t *rapid.T, object, old *appsv1.Deployment) *appsv1.Deployment {
	encode := func(value any) []byte {
		raw, err := json.Marshal(value)
		require.NoError(t, err)
		return raw
	}
	req := admission.Request{}
	req.Kind.Kind, req.Operation, req.Object.Raw = "Deployment", admissionv1.Create, encode(object)
	if old != nil {
		req.Operation, req.OldObject.Raw = admissionv1.Update, encode(old)
	}
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	signing := &keys.Signing{Key: key, Public: []ed25519.PublicKey{key.Public().(ed25519.PublicKey)}}
	operations, err := stamper{kinds: verdict.BuiltinKinds, signing: func() *keys.Signing { return signing }, now: time.Now, namespaceLabels: noLabels}.patch(t.Context(), req)
	require.NoError(t, err)
	patch, err := applypatch.DecodePatch(encode(operations))
	require.NoError(t, err)
	patched, err := patch.Apply(req.Object.Raw)
	require.NoError(t, err, "a patch that cannot be applied refuses the write")
	var admitted appsv1.Deployment
	require.NoError(t, json.Unmarshal(patched, &admitted))
	return &admitted
}

func TestStampingIsIdempotentAndTouchesOnlyItsOwnAnnotations(t *testing.T) {
	anyKey := rapid.SampledFrom([]string{v1.AnnotationID, v1.AnnotationStamp, v1.AnnotationOverride, v1.AnnotationProgressDeadline, v1.AnnotationProbe, "a/b~c"})
	split := func(d *appsv1.Deployment) (own map[string]string, rest *appsv1.Deployment) {
		own, rest = maps.Clone(d.Annotations), d.DeepCopy()
		maps.DeleteFunc(own, func(key, _ string) bool { return key != v1.AnnotationID && key != v1.AnnotationStamp })
		maps.DeleteFunc(rest.Annotations, func(key, _ string) bool { return key == v1.AnnotationID || key == v1.AnnotationStamp })
		return own, rest
	}
	rapid.Check(t, func(t *rapid.T) {
		var stored *appsv1.Deployment
		for range 12 {
			asked := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "uid", Annotations: rapid.MapOf(anyKey, rapid.String()).Draw(t, "annotations")}}
			asked.Spec.Replicas = new(rapid.Int32Range(0, 1).Draw(t, "replicas"))
			for _, image := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", strings.Repeat("<long>", 500)}), 1, 2).Draw(t, "images") {
				asked.Spec.Template.Spec.Containers = append(asked.Spec.Template.Spec.Containers, corev1.Container{Image: image})
			}
			admitted := admit(t, asked, stored)
			own, rest := split(admitted)
			_, want := split(asked)
			require.True(t, equality.Semantic.DeepEqual(want, rest))
			require.Len(t, own, 2)
			require.LessOrEqual(t, size(own), stamp.MaxSize)

			admitted.Generation = 1
			if stored != nil {
				before, _ := split(stored)
				changed := !equality.Semantic.DeepEqual(stored.Spec, asked.Spec)
				require.Equal(t, changed, !maps.Equal(before, own))
				if admitted.Generation = stored.Generation; changed {
					admitted.Generation++
				}
			}
			stored = admitted
			again, _ := split(admit(t, asked, stored))
			require.Equal(t, own, again)
		}
	})
}
