package stamp

import (
	"cmp"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

var (
	key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public = []ed25519.PublicKey{key.Public().(ed25519.PublicKey)}
)

func example() Stamp {
	return Stamp{Spec: "s", Write: Write{
		ID: "01arz3ndektsv4rrffq69g5fav", Generation: 2, Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		Actor: v1.Actor{Username: "ann"}, Images: []string{"app:1"}, Template: "t", Changes: workload.Changes{workload.ChangeTemplate},
		Found: &Found{Template: "f", Standing: Complete, DeadlineSeconds: 600},
	}}
}

func stamped(t *testing.T, s Stamp) *workload.Workload {
	t.Helper()
	w := &workload.Workload{Kind: namedKind{name: "Deployment"}, Namespace: "shop", Name: "web", UID: "uid", ID: s.ID}
	var err error
	w.Stamp, err = Sign(key, s, w, MaxSize)
	require.NoError(t, err)
	return w
}

// Stamps stay on workloads, so this one must verify in every later version.
func TestFormat1(t *testing.T) {
	const format1 = `{"v":1,"id":"01arz3ndektsv4rrffq69g5fav","generation":2,"time":"2026-01-01T00:00:00Z","actor":{"username":"ann"},"images":["app:1"],"template":"t","changes":["template"],"found":{"template":"f","standing":"complete","deadline":600},"spec":"s","key":"E545QOZL","signature":"SYKAlAR5dlX7p2UddZ5ATiB9JDBAWz-qypSGmDmcWeomA2Hr8U1c1ziJqWLpx518KedM7PbIRvC6A5DVW_4vBg"}`
	w := stamped(t, example())
	require.Equal(t, format1, w.Stamp) //nolint:testifylint // the signature covers the exact bytes
	read, err := Verify(public, w)
	require.NoError(t, err)
	require.Equal(t, example(), *read)
}

func TestAStampHoldsOnlyWhereItWasMade(t *testing.T) {
	for name, tamper := range map[string]func(*workload.Workload){
		"kind":      func(w *workload.Workload) { w.Kind = namedKind{name: "DaemonSet"} },
		"group":     func(w *workload.Workload) { w.Kind = namedKind{name: "Deployment", group: "example.com"} },
		"namespace": func(w *workload.Workload) { w.Namespace = "other" },
		"name":      func(w *workload.Workload) { w.Name, w.GenerateName = "other", "web" },
		"UID":       func(w *workload.Workload) { w.UID = "other" },
		"ID":        func(w *workload.Workload) { w.ID = NewID(time.Now()) },
		"actor":     func(w *workload.Workload) { w.Stamp = strings.Replace(w.Stamp, "ann", "bob", 1) },
		"appended": func(w *workload.Workload) {
			w.Stamp = strings.TrimSuffix(w.Stamp, "}") + `,"actor":{"username":"bob"}}`
		},
		"cut short": func(w *workload.Workload) { w.Stamp = w.Stamp[:40] },
		"missing":   func(w *workload.Workload) { w.Stamp = "" },
	} {
		w := stamped(t, example())
		tamper(w)
		_, err := Verify(public, w)
		require.Error(t, err, name)
	}
	other, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	_, err = Verify([]ed25519.PublicKey{other}, stamped(t, example()))
	require.ErrorContains(t, err, "another key")
	_, err = Verify(append([]ed25519.PublicKey{other}, public...), stamped(t, example()))
	require.NoError(t, err, "a former key still verifies")
}

func TestAStampStaysUnder4KiB(t *testing.T) {
	var previous *Stamp
	for generation := range int64(20) {
		s := example()
		s.Generation = generation + 2
		s.Actor.Groups = slices.Repeat([]string{strings.Repeat("g", 50)}, 200)
		s.Images = slices.Repeat([]string{strings.Repeat("i", 100)}, 5)
		if previous != nil {
			s.Follow(previous)
		}
		w := stamped(t, s)
		require.Less(t, len(v1.AnnotationID+w.ID+v1.AnnotationStamp+w.Stamp), 4096)
		var err error
		previous, err = Verify(public, w)
		require.NoError(t, err)
	}
	require.EqualValues(t, 20, previous.Trail[len(previous.Trail)-1].Generation, "the oldest go first")

	_, err := Sign(key, example(), &workload.Workload{}, 100)
	require.ErrorIs(t, err, ErrTooLarge)
}

func TestDerivedIDs(t *testing.T) {
	w := &workload.Workload{UID: "uid", Created: time.Unix(1_700_000_000, 0)}
	id, _, err := ParseID(strings.ToUpper(DerivedID(w, 2)))
	require.NoError(t, err)
	require.Equal(t, DerivedID(w, 2), id)
	require.NotEqual(t, DerivedID(w, 3), id)
}

// namedKind has all that a stamp needs of a kind.
type namedKind struct {
	workload.Kind
	name, group string
}

func (k namedKind) String() string { return k.name }

func (k namedKind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: cmp.Or(k.group, "apps")}
}
