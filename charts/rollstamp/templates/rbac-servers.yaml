{{- $name := include "rollstamp.name" . -}}
{{- $labels := include "rollstamp.labels" . | nindent 4 -}}
{{- $namespace := .Release.Namespace | quote -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-recorder
  labels: {{- $labels }}
rules:
  - apiGroups: [apps]
    resources: [{{ include "rollstamp.workloadResources" . }}]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [{{ include "rollstamp.revisionResources" . }}]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods, events, nodes]
    verbs: [list, watch]
  {{- range include "rollstamp.otherKinds" . | fromJsonArray }}
  - apiGroups: [{{ .group | quote }}]
    resources: {{ toJson .resources }}
    verbs: [get, list, watch]
  {{- end }}
  {{- if has "flagger" ((.Values.kinds).presets | default list) }}
  - apiGroups: [flagger.app]
    resources: [canaries]
    verbs: [list, watch]
  {{- end }}
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [list, watch]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmcharts]
    verbs: [list, watch]
  {{- if .Values.notifications.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-recorder
  namespace: {{ $namespace }}
  labels: {{- $labels }}
rules:
  # RBAC cannot limit a create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - {{ $name }}-signing
      {{- if eq .Values.certificates.mode "self-managed" }}
      - {{ $name }}-ca
      - {{ $name }}-webhook-tls
      - {{ $name }}-recorder-tls
      {{- end }}
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "rollstamp.tlsSecret" (list . "recorder") }}]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}-history]
    verbs: [get, create, patch]
  {{- if .Values.recorder.postgres.secret }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}-leader]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-webhook
  labels: {{- $labels }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [list, watch, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.rollstamp.dev]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # A record that seems older than its namespace is shown to the tenant only if its workload is there.
  - apiGroups: [apps]
    resources: [{{ include "rollstamp.workloadResources" . }}]
    verbs: [get]
  # One at a time looks there for the template of a rollback.
  - apiGroups: [apps]
    resources: [{{ include "rollstamp.revisionResources" . }}]
    verbs: [list]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-webhook
  namespace: {{ $namespace }}
  labels: {{- $labels }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-signing, {{ include "rollstamp.tlsSecret" (list . "webhook") }}]
    verbs: [list, watch]
---
# An aggregated API learns from this ConfigMap how to recognise the API server.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-authentication-reader
  namespace: kube-system
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}-webhook}
{{- range $component := list "webhook" "recorder" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-{{ $component }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-{{ $component }}
  {{- if eq $kind "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-{{ $component }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}-{{ $component }}}
{{- end }}
{{- end }}
