package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

// Broken is an image that cannot be pulled.
const Broken = "localhost/broken:1"

// LastWords is the log of an [App] that has an Exit.
const LastWords = "the schema is at version 41"

// App describes a workload that behaves alike under the real kubelet and the simulated one.
type App struct {
	// Kind is Deployment unless set, and Name is web.
	Kind, Name string
	Image      string
	Replicas   *int32

	// Deadline is Rollstamp's annotation, and DeadlineSeconds a Deployment's own.
	Deadline        string
	DeadlineSeconds int32
	MinReadySeconds int32
	Paused          bool
	Recreate        bool
	MaxUnavailable  string
	OnDelete        bool
	Partition       *int32
	FirstOrdinal    int32

	// These are for a Job or a CronJob. Exit is the code with which its program prints LastWords and ends, and nil keeps that running.
	Exit      *int
	Retries   int32
	Suspended bool
	// TTL is ttlSecondsAfterFinished.
	TTL *int32
	// Schedule is each leap day unless set.
	Schedule string

	Labels, Annotations map[string]string

	NodeSelector map[string]string
	// Tolerates is the key of a taint.
	Tolerates string
	// ConfigMap keeps the container from starting until it exists.
	ConfigMap      string
	NeverReady     bool
	ReadyAfter     int32
	CrashesTwice   bool
	IgnoresSIGTERM bool

	// These need a real kubelet. Program and InitProgram are shell scripts, and Sysctl is one that is set to 1024.
	Program, InitProgram, ReadinessGate, Sysctl string
}

// Ref is the workload as kubectl and rollstamp take it.
func (a App) Ref() string { return a.withDefaults().Kind + "/" + a.withDefaults().Name }

func (a App) withDefaults() App {
	if a.Kind == "" {
		a.Kind = "Deployment"
	}
	if a.Name == "" {
		a.Name = "web"
	}
	return a
}

// JSON is the manifest.
func (a App) JSON() string {
	a = a.withDefaults()
	kind, meta := metav1.TypeMeta{APIVersion: "apps/v1", Kind: a.Kind}, metav1.ObjectMeta{Name: a.Name, Labels: a.Labels, Annotations: maps.Clone(a.Annotations)}
	if a.Deadline != "" {
		metav1.SetMetaDataAnnotation(&meta, v1.AnnotationProgressDeadline, a.Deadline)
	}
	template := a.template()
	selector := &metav1.LabelSelector{MatchLabels: template.Labels}

	var object any
	switch a.Kind {
	case "Job", "CronJob":
		object = a.batchObject(meta, template)
	case "StatefulSet":
		spec := appsv1.StatefulSetSpec{Replicas: a.Replicas, Selector: selector, Template: template, MinReadySeconds: a.MinReadySeconds}
		if a.OnDelete {
			spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		} else if a.Partition != nil {
			spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: a.Partition}
		}
		if a.FirstOrdinal != 0 {
			spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: a.FirstOrdinal}
		}
		object = appsv1.StatefulSet{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	case "DaemonSet":
		spec := appsv1.DaemonSetSpec{Selector: selector, Template: template, MinReadySeconds: a.MinReadySeconds}
		if a.OnDelete {
			spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
		} else if a.MaxUnavailable != "" {
			spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: ptr.To(intstr.Parse(a.MaxUnavailable))}
		}
		object = appsv1.DaemonSet{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	default:
		spec := appsv1.DeploymentSpec{Replicas: a.Replicas, Selector: selector, Template: template, MinReadySeconds: a.MinReadySeconds, Paused: a.Paused}
		if a.DeadlineSeconds != 0 {
			spec.ProgressDeadlineSeconds = &a.DeadlineSeconds
		}
		if a.Recreate {
			spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		} else if a.MaxUnavailable != "" {
			spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: ptr.To(intstr.Parse(a.MaxUnavailable))}
		}
		object = appsv1.Deployment{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	}
	manifest, _ := json.Marshal(object) // API types always encode
	return string(manifest)
}

func (a App) batchObject(meta metav1.ObjectMeta, template corev1.PodTemplateSpec) any {
	kind := metav1.TypeMeta{APIVersion: "batch/v1", Kind: a.Kind}
	if template.Spec.RestartPolicy = corev1.RestartPolicyNever; a.Exit != nil {
		template.Annotations[kubelet.Exit] = fmt.Sprint(*a.Exit)
		template.Spec.Containers[0].Command = []string{"sh", "-c", fmt.Sprintf("echo %s; exit %d", LastWords, *a.Exit)}
	}
	job := batchv1.JobSpec{Template: template, BackoffLimit: &a.Retries, TTLSecondsAfterFinished: a.TTL}
	if a.Kind == "CronJob" {
		spec := batchv1.CronJobSpec{Schedule: cmp.Or(a.Schedule, "0 0 29 2 *"), Suspend: &a.Suspended, JobTemplate: batchv1.JobTemplateSpec{Spec: job}}
		return batchv1.CronJob{TypeMeta: kind, ObjectMeta: meta, Spec: spec}
	}
	job.Suspend = &a.Suspended
	return batchv1.Job{TypeMeta: kind, ObjectMeta: meta, Spec: job}
}

// Manifests is several in one text. Without its first line, kubectl 1.30 would take the whole for JSON.
func Manifests(apps ...App) string {
	text := ""
	for _, a := range apps {
		text += "---\n" + a.JSON() + "\n"
	}
	return text
}

func (a App) template() corev1.PodTemplateSpec {
	meta := metav1.ObjectMeta{Labels: map[string]string{"app": a.Name}, Annotations: map[string]string{}}
	pod := corev1.PodSpec{NodeSelector: a.NodeSelector, AutomountServiceAccountToken: ptr.To(false)}
	container := corev1.Container{Name: "app", Image: a.Image}
	probe := func(command ...string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}}, PeriodSeconds: 1, InitialDelaySeconds: a.ReadyAfter}
	}
	if a.Tolerates != "" {
		pod.Tolerations = []corev1.Toleration{{Key: a.Tolerates, Operator: corev1.TolerationOpExists}}
	}
	if a.ConfigMap != "" {
		container.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: a.ConfigMap}}}}
	}
	switch {
	case a.NeverReady:
		container.ReadinessProbe = probe("false")
	case a.ReadyAfter > 0:
		container.ReadinessProbe = probe("true")
	case a.CrashesTwice:
		meta.Annotations[kubelet.Crashes] = "2"
		pod.Volumes = []corev1.Volume{{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		container.VolumeMounts = []corev1.VolumeMount{{Name: "state", MountPath: "/state"}}
		container.Command = []string{"sh", "-c", `for n in 1 2; do test -e /state/$n || { touch /state/$n; exit 1; }; done
			touch /state/up; trap "exit 0" TERM; sleep 9999 & wait`}
		container.ReadinessProbe = probe("test", "-e", "/state/up")
	case a.IgnoresSIGTERM:
		meta.Annotations[kubelet.IgnoresSIGTERM] = "true"
		container.Command, pod.TerminationGracePeriodSeconds = []string{"sh", "-c", `trap "" TERM; sleep 9999`}, ptr.To[int64](60)
	}
	if a.Program != "" {
		container.Command = []string{"sh", "-c", a.Program}
	}
	if a.InitProgram != "" {
		pod.InitContainers = []corev1.Container{{Name: "prepare", Image: a.Image, Command: []string{"sh", "-c", a.InitProgram}}}
	}
	if a.ReadinessGate != "" {
		pod.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: corev1.PodConditionType(a.ReadinessGate)}}
	}
	if a.Sysctl != "" {
		pod.SecurityContext = &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: a.Sysctl, Value: "1024"}}}
	}
	pod.Containers = []corev1.Container{container}
	return corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod}
}
