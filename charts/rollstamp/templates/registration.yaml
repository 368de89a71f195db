{{- $name := include "rollstamp.name" . -}}
# The webhook replicas add the secret URL paths and, unless cert-manager does, the CA bundles.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "rollstamp.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: stamp.rollstamp.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: 443}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: None
    reinvocationPolicy: IfNeeded
    {{- range $selector := list "namespaceSelector" "objectSelector" }}
    {{ $selector }}:
      matchExpressions:
        - {key: rollstamp.dev/stamping, operator: NotIn, values: [disabled]}
    {{- end }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [{{ include "rollstamp.workloadResources" . }}, deployments/status]
        scope: Namespaced
      {{- include "rollstamp.otherRules" (list . "CREATE, UPDATE") | trim | nindent 6 }}
    matchConditions:
      {{- include "rollstamp.notScheduled" . | nindent 6 }}
      # A write to a Deployment's /status can overwrite its annotations. Only one that
      # would change the stamp is sent here, and not if it is stale and bound to be refused.
      - name: not-a-plain-status-write
        expression: >-
          !has(request.subResource) || request.subResource != 'status' ||
          (object.metadata.?resourceVersion.orValue(oldObject.metadata.resourceVersion) == oldObject.metadata.resourceVersion &&
           ['rollstamp.dev/id', 'rollstamp.dev/stamp'].exists(key,
             object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue('')))
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.rollstamp.dev
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
  {{- if eq .Values.certificates.mode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
spec:
  group: rollstamp.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: 443}
