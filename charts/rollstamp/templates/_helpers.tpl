{{/* Short enough for "-recorder" and the hash that a StatefulSet adds to its pods' labels. */}}
{{- define "rollstamp.name" -}}
{{- $name := ternary .Release.Name (printf "%s-rollstamp" .Release.Name) (contains "rollstamp" .Release.Name) | replace "." "-" -}}
{{- /* A Service's name starts with a letter. */ -}}
{{- regexReplaceAll "^([0-9])" $name "r${1}" | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "rollstamp.selector" -}}
app.kubernetes.io/name: rollstamp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rollstamp.labels" -}}
{{ include "rollstamp.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* What both pods' specs share. It takes the root and the component's values. */}}
{{- define "rollstamp.pod" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $own $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What both containers share. It takes the same. */}}
{{- define "rollstamp.container" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
{{- /* A number in a values file arrives as a float, and a long one would print as 2.0261225e+07. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
image: {{ printf "%s%s%v" $root.Values.image.repository (hasPrefix "sha256:" (toString $tag) | ternary "@" ":") $tag | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml $own.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The Secret with a component's certificate. It takes the root and the component's name. */}}
{{- define "rollstamp.tlsSecret" -}}
{{- $root := index . 0 }}{{ $component := index . 1 -}}
{{- if eq $root.Values.certificates.mode "existing" -}}
{{- get $root.Values.certificates (printf "%sSecret" $component) | required (printf "certificates.mode=existing needs certificates.%sSecret" $component) -}}
{{- else -}}
{{- include "rollstamp.name" $root }}-{{ $component }}-tls
{{- end -}}
{{- end }}

{{/* The flags that both servers take. */}}
{{- define "rollstamp.args" -}}
- --name={{ include "rollstamp.name" . }}
- --namespace={{ .Release.Namespace }}
- --certificates={{ .Values.certificates.mode }}
- --webhook-tls-secret={{ include "rollstamp.tlsSecret" (list . "webhook") }}
- --recorder-tls-secret={{ include "rollstamp.tlsSecret" (list . "recorder") }}
- --log-format={{ .Values.logging.format }}
- --v={{ .Values.logging.verbosity | int }}
{{- with .Values.kinds }}
{{- if or .presets .custom .jobSelector }}
{{- /* The kubelet would take $(NAME) in an expression for a variable. */}}
- {{ printf "--kinds=%s" (pick . "presets" "custom" "jobSelector" | toJson | replace "$(" "$$(") | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* What both webhook configurations' metadata share. */}}
{{- define "rollstamp.webhookMetadata" -}}
{{- $name := include "rollstamp.name" . -}}
name: {{ $name }}
labels:
  {{- include "rollstamp.labels" . | nindent 2 }}
annotations:
  # AKS would otherwise rewrite the namespace selectors, and then conflict with each upgrade.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.mode "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
{{- end }}

{{/* On the node's network, 10250 is the kubelet's. */}}
{{- define "rollstamp.webhookPort" -}}
{{- $port := .Values.webhook.port | default (ternary 10270 10250 .Values.webhook.hostNetwork) | int -}}
{{- if and .Values.webhook.hostNetwork (eq $port 10250) }}{{ fail "with webhook.hostNetwork, port 10250 is the kubelet's; unset webhook.port, or pick another" }}{{ end -}}
{{- if eq $port (int .Values.webhook.metricsPort) }}{{ fail "webhook.port and webhook.metricsPort must differ" }}{{ end -}}
{{- $port -}}
{{- end }}

{{/* The resources of the kinds in the group apps, those of their revisions, and the subresources that scale them. */}}
{{- define "rollstamp.workloadResources" }}deployments, statefulsets, daemonsets{{ end }}
{{- define "rollstamp.revisionResources" }}replicasets, controllerrevisions{{ end }}
{{- define "rollstamp.scaleResources" }}deployments/scale, statefulsets/scale{{ end }}

{{/* The kinds outside that group, as a JSON list of {group, version, resources}. With --reuse-values, kinds may be missing. */}}
{{- define "rollstamp.otherKinds" -}}
{{- $kinds := .Values.kinds | default dict -}}
{{- $all := list (dict "group" "batch" "version" "v1" "resources" (list "jobs" "cronjobs")) -}}
{{- if has "argo-rollouts" ($kinds.presets | default list) -}}
{{- $all = append $all (dict "group" "argoproj.io" "version" "v1alpha1" "resources" (list "rollouts")) -}}
{{- end -}}
{{- range $kinds.custom -}}
{{- $all = append $all (dict "group" (dir .apiVersion) "version" (base .apiVersion) "resources" (list .resource)) -}}
{{- end -}}
{{- toJson $all -}}
{{- end }}

{{/* A webhook's rules for those kinds. It takes the root and the operations. */}}
{{- define "rollstamp.otherRules" -}}
{{- $operations := index . 1 -}}
{{- range include "rollstamp.otherKinds" (index . 0) | fromJsonArray }}
- apiGroups: [{{ .group | quote }}]
  apiVersions: [{{ .version | quote }}]
  operations: [{{ $operations }}]
  resources: {{ toJson .resources }}
  scope: Namespaced
{{- end }}
{{- end }}

{{/* A match condition that keeps the Jobs which a CronJob schedules from a webhook, since they get no record. */}}
{{- define "rollstamp.notScheduled" -}}
- name: not-a-scheduled-job
  expression: >-
    request.resource.group != 'batch' || [request.operation == 'DELETE' ? oldObject : object].all(job,
      job.metadata.?annotations[?'cronjob.kubernetes.io/instantiate'].hasValue() ||
      !job.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'CronJob' && owner.apiVersion == 'batch/v1' && owner.?controller.orValue(false)))
{{- end }}
