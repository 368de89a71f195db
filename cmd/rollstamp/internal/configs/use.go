package configs

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Use is how a pod template uses an object.
type Use struct {
	// Named is true if the template names the object at all. The other fields are only about the keys that changed.
	Named bool
	// File is a mounted file, which the kubelet updates.
	File bool
	// Variable, SubPath and Init are read once, as a container starts. Init is a file of an init container that has ended.
	Variable, SubPath, Init bool
	// PullSecret is read at each pull of an image.
	PullSecret bool
}

// useIn works out how a pod spec uses what changed.
func useIn(pod *corev1.PodSpec, change Change) (u Use) {
	u.PullSecret = change.Kind == Secret && slices.Contains(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: change.Name})
	u.Named = u.PullSecret
	for i, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		u.readVariables(&container, change)
		ends := i < len(pod.InitContainers) && ptr.Deref(container.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
		for _, volume := range pod.Volumes {
			for _, items := range projections(&volume, change) {
				u.Named = true
				u.readMounts(&container, volume.Name, items, change, ends)
			}
		}
	}
	return u
}

func (u *Use) readVariables(container *corev1.Container, change Change) {
	note := func(kind Kind, name string, changed bool) {
		if change.is(kind, name) {
			u.Named, u.Variable = true, u.Variable || changed
		}
	}
	for _, from := range container.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			note(ConfigMap, ref.Name, true)
		} else if ref := from.SecretRef; ref != nil {
			note(Secret, ref.Name, true)
		}
	}
	for _, variable := range container.Env {
		if from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}); from.ConfigMapKeyRef != nil {
			note(ConfigMap, from.ConfigMapKeyRef.Name, change.touches(from.ConfigMapKeyRef.Key))
		} else if from.SecretKeyRef != nil {
			note(Secret, from.SecretKeyRef.Name, change.touches(from.SecretKeyRef.Key))
		}
	}
}

func (u *Use) readMounts(container *corev1.Container, volume string, items []corev1.KeyToPath, change Change, ends bool) {
	for _, mount := range container.VolumeMounts {
		switch {
		case mount.Name != volume || !changedUnder(mount.SubPath, items, change):
		case mount.SubPath+mount.SubPathExpr != "":
			u.SubPath = true
		case ends:
			u.Init = true
		default:
			u.File = true
		}
	}
}

// changedUnder reports whether a changed key is a file at or below a path of a volume. With no items, each key is a file of its own name.
func changedUnder(subPath string, items []corev1.KeyToPath, change Change) bool {
	whole := path.Clean(subPath) == "."
	if len(items) == 0 {
		return whole || change.touches(path.Clean(subPath))
	}
	return slices.ContainsFunc(items, func(item corev1.KeyToPath) bool {
		return change.touches(item.Key) && (whole || strings.HasPrefix(path.Clean(item.Path)+"/", path.Clean(subPath)+"/"))
	})
}

// projections returns the items of each place in which a volume names the object.
func projections(volume *corev1.Volume, change Change) (all [][]corev1.KeyToPath) {
	add := func(kind Kind, name string, items []corev1.KeyToPath) {
		if change.is(kind, name) {
			all = append(all, items)
		}
	}
	switch {
	case volume.ConfigMap != nil:
		add(ConfigMap, volume.ConfigMap.Name, volume.ConfigMap.Items)
	case volume.Secret != nil:
		add(Secret, volume.Secret.SecretName, volume.Secret.Items)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				add(ConfigMap, source.ConfigMap.Name, source.ConfigMap.Items)
			} else if source.Secret != nil {
				add(Secret, source.Secret.Name, source.Secret.Items)
			}
		}
	}
	return all
}
