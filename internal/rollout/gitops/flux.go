package gitops

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// Flux's controllers patch an object's conditions first, and the rest of its status a moment later.
// So a condition is believed only together with the field that it is about.

// FluxDetails is what only a Kustomization or a HelmRelease has.
type FluxDetails struct {
	// source is the GitRepository or OCIRepository of a Kustomization, or the HelmChart that a HelmRelease has from Git.
	source objectKey

	// revision is the artifact that a Kustomization attempts, and origin the revision that an OCI artifact was built from, once that is in the status.
	revision, origin string
	// checksHealth is true once a Kustomization has applied, though its inventory may be a moment behind.
	checksHealth bool
	// manifests is the digest of what a Kustomization last applied, if it says.
	manifests string

	// parent is the Kustomization that a HelmRelease's labels name.
	parent     string
	generation int64
	// spec is a digest of a HelmRelease's spec, without suspend.
	spec        string
	valuesFrom  []Resource
	reconciling bool
	// noChart is why the chart of a HelmRelease's present spec does not exist.
	noChart string
}

// objectKey names a namespaced object of some kind. Its name is as in flux-system/shop.
type objectKey struct{ kind, name string }

type fluxReference struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r fluxReference) key(namespace string) objectKey {
	return objectKey{r.Kind, cmp.Or(r.Namespace, namespace) + "/" + r.Name}
}

// fluxObject has what is needed of both a Kustomization and a HelmRelease.
type fluxObject struct {
	Spec struct {
		Suspend            bool            `json:"suspend"`
		KubeConfig         *struct{}       `json:"kubeConfig"`
		ServiceAccountName string          `json:"serviceAccountName"`
		TargetNamespace    string          `json:"targetNamespace"`
		SourceRef          fluxReference   `json:"sourceRef"`
		ValuesFrom         []fluxReference `json:"valuesFrom"`
		ChartRef           fluxReference   `json:"chartRef"`
		Chart              struct {
			Spec struct {
				SourceRef fluxReference `json:"sourceRef"`
			} `json:"spec"`
		} `json:"chart"`
	} `json:"spec"`
	Status struct {
		Conditions                conditions `json:"conditions"`
		LastAttemptedRevision     string     `json:"lastAttemptedRevision"`
		LastAppliedRevision       string     `json:"lastAppliedRevision"`
		LastAppliedOriginRevision string     `json:"lastAppliedOriginRevision"`
		LastAttemptedGeneration   int64      `json:"lastAttemptedGeneration"`
		LastAttemptedConfigDigest string     `json:"lastAttemptedConfigDigest"`
		History                   []struct {
			Digest   string            `json:"digest"`
			Metadata map[string]string `json:"metadata"`
		} `json:"history"`
		Inventory struct {
			Entries []struct {
				ID string `json:"id"`
			} `json:"entries"`
		} `json:"inventory"`
	} `json:"status"`
}

type conditions []metav1.Condition

func (all conditions) named(name string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(all, name), metav1.Condition{})
}

func readFlux(object *unstructured.Unstructured, app *Application) (*fluxObject, error) {
	var f fluxObject
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &f); err != nil {
		return nil, err
	}
	app.Local, app.Destination, app.Flux = f.Spec.KubeConfig == nil, f.Spec.TargetNamespace, &FluxDetails{}
	if f.Spec.ServiceAccountName != "" {
		app.Account = "system:serviceaccount:" + app.Namespace + ":" + f.Spec.ServiceAccountName
	}
	if f.Spec.Suspend {
		app.Hold = fmt.Sprintf("it is suspended; to go on: flux resume %s %s -n %s", strings.ToLower(app.Kind.Name), app.Name, app.Namespace)
	}
	for _, entry := range f.Status.Inventory.Entries {
		if parts := strings.Split(entry.ID, "_"); len(parts) == 4 {
			app.Resources = append(app.Resources, Resource{Namespace: parts[0], Name: parts[1], Group: parts[2], Kind: parts[3]})
		}
	}
	return &f, nil
}

var (
	fetchedRevision = lazyregexp.New(`^Fetching manifests for revision (\S+)`)
	// failedObject matches the start of an error of Flux's about one namespaced object.
	failedObject = lazyregexp.New(`^\w+/([a-z0-9-]+)/\S+ `)
)

func readKustomization(object *unstructured.Unstructured, app *Application) error {
	f, err := readFlux(object, app)
	if err != nil {
		return err
	}
	status, details := f.Status, app.Flux
	ready, reconciling := status.Conditions.named("Ready"), status.Conditions.named("Reconciling")
	details.source, details.revision = f.Spec.SourceRef.key(app.Namespace), status.LastAttemptedRevision
	attempt, isFalse := &Attempt{Phase: Running}, ready.Status == metav1.ConditionFalse
	switch fetched := fetchedRevision().FindStringSubmatch(reconciling.Message); {
	case isFalse && fetched != nil && strings.Contains(ready.Message, "kustomization path not found"):
		details.revision, attempt.Phase = fetched[1], Failed
	case isFalse && (ready.Reason == "BuildFailed" || ready.Reason == "ReconciliationFailed" || ready.Reason == "PruneFailed"):
		// Flux never stops trying, so its first failure counts, unless that may pass by itself.
		if attempt.Phase = Failed; mayPass(ready.Message) {
			attempt.Phase = Retrying
		}
	case strings.HasPrefix(reconciling.Message, "Running health checks for revision "+details.revision), strings.HasPrefix(ready.Reason, "HealthCheck"):
		attempt.Phase, details.checksHealth = Succeeded, true // the rollouts say how the pods fare
	case ready.Status != metav1.ConditionUnknown && status.LastAppliedRevision == details.revision:
		attempt.Phase = Succeeded
	case isFalse:
		attempt.Phase = Retrying
	}
	if isFalse && attempt.Phase != Succeeded {
		attempt.Failure = fluxFailure(ready.Message)
	}
	if isFalse && (ready.Reason == "DependencyNotReady" || ready.Reason == "ArtifactFailed" || status.Conditions.named("Stalled").Status == metav1.ConditionTrue) {
		app.Waiting = ready.Message
	}
	if status.LastAppliedRevision == details.revision {
		details.origin = status.LastAppliedOriginRevision
	}
	if len(status.History) > 0 && status.History[0].Metadata["revision"] == details.revision {
		details.manifests, details.origin = status.History[0].Digest, status.History[0].Metadata["originRevision"]
	}
	if attempt.Key = details.revision; attempt.Key != "" {
		app.Attempt = attempt
	}
	return nil
}

func fluxFailure(message string) Failure {
	f := newFailure(message)
	for line := range strings.Lines(message) {
		if object := failedObject().FindStringSubmatch(line); object != nil {
			f.add(object[1], line)
		}
	}
	return f
}

func readHelmRelease(object *unstructured.Unstructured, app *Application) error {
	f, err := readFlux(object, app)
	if err != nil {
		return err
	}
	status, details, labels := f.Status, app.Flux, object.GetLabels()
	app.Destination = cmp.Or(app.Destination, app.Namespace)
	if name := labels["kustomize.toolkit.fluxcd.io/name"]; name != "" {
		details.parent = labels["kustomize.toolkit.fluxcd.io/namespace"] + "/" + name
	}
	if from := f.Spec.Chart.Spec.SourceRef; from.Kind == kindGitRepository {
		details.source = fluxReference{kindHelmChart, from.Namespace, app.Namespace + "-" + app.Name}.key(app.Namespace)
	} else if f.Spec.ChartRef.Kind == kindHelmChart {
		details.source = f.Spec.ChartRef.key(app.Namespace)
	}
	for _, from := range f.Spec.ValuesFrom {
		details.valuesFrom = append(details.valuesFrom, Resource{Kind: from.Kind, Namespace: app.Namespace, Name: from.Name})
	}
	spec, _ := object.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "suspend")
	text, err := json.Marshal(spec)
	digest := sha256.Sum256(text)
	details.generation, details.spec = object.GetGeneration(), fmt.Sprintf("%x", digest[:8])

	ready, stalled := status.Conditions.named("Ready"), status.Conditions.named("Stalled")
	details.reconciling = status.Conditions.named("Reconciling").Status == metav1.ConditionTrue
	attempt := &Attempt{
		Key:   fmt.Sprint(status.LastAttemptedGeneration, "/", status.LastAttemptedRevision, "/", status.LastAttemptedConfigDigest),
		Phase: Running, Generation: status.LastAttemptedGeneration, Chart: status.LastAttemptedRevision,
	}
	switch {
	case stalled.Status == metav1.ConditionTrue:
		// After a rollback, Ready is about the rollback.
		attempt.Phase, attempt.Failure = Failed, newFailure(stalled.Message+": "+cmp.Or(status.Conditions.named("Released").Message, ready.Message))
	case ready.Status == metav1.ConditionTrue:
		attempt.Phase = Succeeded
	case ready.Status == metav1.ConditionFalse:
		attempt.Phase, attempt.Failure = Retrying, newFailure(ready.Message)
		if app.Waiting = ready.Message; ready.ObservedGeneration == details.generation && strings.Contains(ready.Message, "invalid chart reference") {
			details.noChart = ready.Message
		}
	}
	if attempt.Generation > 0 {
		app.Attempt = attempt
	}
	return err
}
