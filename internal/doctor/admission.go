package doctor

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const optOut = v1.LabelStamping + "=" + v1.StampingDisabled

func (e *checker) optedOut() bool { return e.labels[v1.LabelStamping] == v1.StampingDisabled }

func (e *checker) strict() bool { return e.labels[v1.LabelStrict] == v1.GuardEnabled }

func (e *checker) coverage(ctx context.Context) finding {
	namespace, err := e.typed.Namespaces().Get(ctx, e.namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return failure.f("there is no namespace %s", e.namespace).fixedBy("check -n")
	} else if err != nil {
		return skipped.f("the labels of %s cannot be read: %v", e.namespace, protocol.Cause(err))
	}
	if e.labels = namespace.Labels; e.notInstalled {
		return fine.f("%s exists", e.namespace)
	}
	optIn := fmt.Sprintf("kubectl label namespace %s %s-", e.namespace, v1.LabelStamping)

	says := "writes in " + e.namespace + " are to be stamped"
	switch value, set := e.labels[v1.LabelStamping]; {
	case value == v1.StampingObserve && !e.strict():
		says = "writes in " + e.namespace + " are to be observed, and get no stamp"
	case value == v1.StampingObserve:
		return warning.f("%s=%s has no effect in %s, which is strict and so always stamps", v1.LabelStamping, value, e.namespace).fixedBy("%s", optIn)
	case set && !e.optedOut():
		return warning.f("%s=%s has no effect; it takes %s or %s", v1.LabelStamping, value, v1.StampingObserve, v1.StampingDisabled).fixedBy("%s", optIn)
	}
	exempt := e.namespace == metav1.NamespaceSystem || (e.status != nil && e.namespace == e.status.Installation.Namespace)
	for _, label := range []string{v1.LabelOneAtATime, v1.LabelStrict} {
		switch value, set := e.labels[label]; {
		case !set:
		case exempt:
			return warning.f("%s has no effect in %s, which is never guarded", label, e.namespace).fixedBy("kubectl label namespace %s %s-", e.namespace, label)
		case value != v1.GuardEnabled:
			return warning.f("%s=%s has no effect", label, value).fixedBy("kubectl label namespace %s --overwrite %s=%s", e.namespace, label, v1.GuardEnabled)
		case label == v1.LabelStrict && e.optedOut():
			return failure.f("%s is strict and has %s, so every change to a workload is refused", e.namespace, optOut).fixedBy("%s", optIn)
		default:
			says += "; " + strings.TrimPrefix(label, v1.GroupVersion.Group+"/") + " is on"
		}
	}
	if e.optedOut() {
		return warning.f("%s has %s, so its rollouts have no actor", e.namespace, optOut).fixedBy("%s", optIn)
	}
	if names := e.optedOutWorkloads(ctx); len(names) > 0 {
		effect := "have no actor"
		if e.strict() {
			effect = "are refused"
		}
		return warning.f("%s; changes to workloads with %s %s, and there are %d, such as %s", says, optOut, effect, len(names), names[0]).
			fixedBy("kubectl label -n %s %s %s-", e.namespace, names[0], v1.LabelStamping)
	}
	return fine.f("%s", says)
}

// optedOutWorkloads lists the namespace's workloads that have the opt-out label. It skips kinds that the caller may not list.
func (e *checker) optedOutWorkloads(ctx context.Context) (names []string) {
	for _, kind := range verdict.BuiltinKinds {
		if list, err := e.dynamic.Resource(kind.Resource()).Namespace(e.namespace).List(ctx, metav1.ListOptions{LabelSelector: optOut}); err == nil {
			for _, item := range list.Items {
				names = append(names, strings.ToLower(kind.String())+"/"+item.GetName())
			}
		}
	}
	return names
}

func (e *checker) webhook(ctx context.Context) finding {
	if e.status != nil && len(e.status.Unregistered) > 0 {
		return failure.f("missing, or without its CA bundle: %s", strings.Join(e.status.Unregistered, ", ")).
			fixedBy("run helm upgrade to restore it; with cert-manager, check that its cainjector runs")
	}
	if e.optedOut() {
		return skipped.f("it is not called for namespace %s", e.namespace)
	}
	reply, err := e.typed.Deployments(e.namespace).Create(ctx, probe(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err != nil:
		return skipped.f("a dry run of a Deployment was refused: %v", protocol.Cause(err))
	case reply.Annotations[v1.AnnotationProbe] == v1.ProbeAnswered:
		return fine.f("a dry run in namespace %s reached it", e.namespace)
	case e.notInstalled:
		return skipped.f("Rollstamp is not installed, so no write is stamped")
	case e.strict():
		return failure.f("a dry run in namespace %s did not reach it, so changes there are refused", e.namespace).
			fixedBy("look at its pods with: %s; to let changes through meanwhile: kubectl label namespace %s %s-", findPods, e.namespace, v1.LabelStrict)
	}
	f := failure.f("a dry run in namespace %s did not reach it, so writes there go unstamped", e.namespace).fixedBy("look at its pods with: %s", findPods)
	if e.labels == nil {
		f.fix += ", and check that the namespace has no label " + optOut
	}
	return f
}

// probe returns the Deployment for the dry run. It is written to pass the most common admission policies, and is never stored.
func probe() *appsv1.Deployment {
	labels := map[string]string{"app.kubernetes.io/name": "rollstamp-doctor"}
	little := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "rollstamp-doctor-", Labels: labels, Annotations: map[string]string{v1.AnnotationProbe: ""}},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "probe", Image: "rollstamp.invalid/probe:1",
				Resources: corev1.ResourceRequirements{Requests: little, Limits: little},
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}}}},
		},
	}
}
