package measure

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Entry has the same fields as store.Entry, which this package cannot import.
type Entry struct {
	Record    string
	Namespace string
	Spec      *v1.RolloutRecordSpec
	Event     v1.Event
	Routine   bool
}

// Fleet is a cluster whose workloads take turns to roll out, one every half minute. A namespace has 50 of them.
type Fleet struct {
	Workloads int
	Began     time.Time
}

func hash(parts ...any) []byte {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return sum[:]
}

// UID returns a UID that looks random, and is the same for the same parts.
func UID(parts ...any) types.UID {
	h := hash(parts...)
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", h[:4], h[4:6], h[6:8], h[8:10], h[10:16]))
}

// Start is when the nth rollout starts.
func (f Fleet) Start(n int) time.Time { return f.Began.Add(time.Duration(n) * 30 * time.Second) }

// ID returns the ID of the nth rollout.
func (f Fleet) ID(n int) string {
	return strings.ToLower(ulid.MustNew(ulid.Timestamp(f.Start(n)), strings.NewReader(string(hash("id", n)))).String())
}

// Workload returns the workload of the nth rollout.
func (f Fleet) Workload(n int) (namespace, name string) {
	return fmt.Sprint("team-", n%f.Workloads/50), fmt.Sprint("service-", n%f.Workloads)
}

// Rollout returns the entries of the nth rollout: a pipeline's Helm upgrade of three pods to a new image, which succeeds.
func (f Fleet) Rollout(n int) []Entry {
	namespace, name := f.Workload(n)
	image := func(n int) string {
		return fmt.Sprintf("registry.example.com/%s/%s:%x", namespace, name, hash("tag", n)[:4])
	}
	digest := func(of string) string { return base64.RawURLEncoding.EncodeToString(hash(of, n)[:16]) }
	var entries []Entry
	add := func(of int, event v1.Event) {
		event.Time = metav1.NewMicroTime(f.Start(n).Add(time.Duration(len(entries)) * 1234567 * time.Microsecond))
		entries = append(entries, Entry{Record: f.ID(of), Event: event})
	}
	add(n, v1.Event{Type: v1.EventStarted, State: v1.StateProgressing, Reason: v1.ReasonStarted, Generation: int64(n/f.Workloads + 1), SpecDigest: digest("spec")})
	spec := &v1.RolloutRecordSpec{
		Workload: v1.WorkloadReference{Kind: "Deployment", Name: name, UID: UID(name), NamespaceUID: UID(namespace)},
		Cause:    v1.CauseTemplate, Generation: entries[0].Event.Generation, Images: []string{image(n)}, TemplateDigest: digest("template"),
		ChangedPaths: []string{"spec.containers[app].image"}, Owners: []v1.Owner{{Kind: "Helm release", Name: namespace + "/" + name}},
		Labels: map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/instance": name, "app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": name + "-1.4.2"},
		Actor: &v1.Actor{
			Username: "system:serviceaccount:" + namespace + ":deployer", CredentialID: "JTI=" + string(UID("token", n)), FieldManager: "helm",
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
		},
		StartedAt: entries[0].Event.Time,
	}
	entries[0].Namespace, entries[0].Spec = namespace, spec
	add(n, v1.Event{Type: v1.EventRunning, Running: []v1.RunningImage{{Image: image(n), Digest: fmt.Sprintf("sha256:%x", hash("image", n))}}})
	for pods := range int32(3) {
		add(n, v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: 3, Updated: pods + 1, Ready: pods, Available: pods, Old: 3 - pods}})
	}
	add(n, v1.Event{
		Type: v1.EventStateChanged, State: v1.StateSucceeded, Reason: v1.ReasonComplete, Message: "3 pods are updated and available; 1 old pod is terminating",
		Pods: &v1.PodCounts{Wanted: 3, Updated: 3, Ready: 3, Available: 3, Terminating: 1},
	})
	add(n, v1.Event{Type: v1.EventDrained, Message: "the last old pod is gone"})
	if previous := n - f.Workloads; previous >= 0 {
		spec.Previous, spec.PreviousImages = f.ID(previous), []string{image(previous)}
		add(previous, v1.Event{Type: v1.EventRunning})
	}
	return entries
}
