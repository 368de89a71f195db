{{- $name := printf "%s-doctor" (include "rollstamp.name" .) -}}
{{- $labels := include "rollstamp.labels" . | nindent 4 -}}
{{- $namespace := .Release.Namespace | quote -}}
# `helm test` runs doctor.
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
    app.kubernetes.io/component: doctor
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "rollstamp.pod" (list . (pick .Values.webhook "nodeSelector" "tolerations")) | nindent 2 }}
  containers:
    - name: doctor
      {{- include "rollstamp.container" (list . .Values.webhook) | nindent 6 }}
      args: [doctor, --namespace={{ .Release.Namespace }}, --log-format=text]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
rules:
  - apiGroups: [rollstamp.dev]
    resources: [rolloutrecords]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # RBAC cannot limit a create to dry runs.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create]
  {{- if eq .Values.certificates.mode "cert-manager" }}
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
