package verdict

import "slices"

// UnusedPodFields returns parts of a pod that [ReducePod] never looks at, by their paths in JSON.
// Annotations are not among them, since one marks the end of a streaming list.
func UnusedPodFields() []string {
	containerLists := []string{"spec.containers", "spec.initContainers"}
	return slices.Concat(
		[]string{"metadata.managedFields", "spec.tolerations", "spec.affinity", "spec.topologySpreadConstraints", "spec.securityContext"},
		under([]string{"spec"}, "serviceAccount", "serviceAccountName", "imagePullSecrets", "nodeSelector", "dnsPolicy", "preemptionPolicy"),
		under([]string{"status"}, "hostIP", "hostIPs", "podIP", "podIPs", "qosClass"),
		under(containerLists, "command", "args", "env", "envFrom", "ports", "resources", "volumeMounts", "securityContext", "lifecycle"),
		under(containerLists, "imagePullPolicy", "terminationMessagePath", "terminationMessagePolicy"),
		under([]string{"status.containerStatuses", "status.initContainerStatuses"}, "resources", "allocatedResources", "volumeMounts", "user", "containerID"),
		// The source of a volume and the handler of a probe have no name in JSON.
		under([]string{"spec.volumes."}, "projected", "configMap", "secret", "downwardAPI"),
		under(under(containerLists, "startupProbe.", "readinessProbe.", "livenessProbe."), "httpGet", "tcpSocket", "grpc"),
	)
}

func under(parents []string, names ...string) (paths []string) {
	for _, parent := range parents {
		for _, name := range names {
			paths = append(paths, parent+"."+name)
		}
	}
	return paths
}
