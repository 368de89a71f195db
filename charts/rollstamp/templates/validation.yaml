{{- $service := dict "namespace" .Release.Namespace "name" (include "rollstamp.name" .) "port" 443 -}}
{{- /* Whoever repairs the cluster, or Rollstamp, must never need Rollstamp for that. */ -}}
{{- $unguarded := list "kube-system" .Release.Namespace | uniq | toJson -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "rollstamp.webhookMetadata" . | nindent 2 }}
webhooks:
  # Learns who deletes and scales, and refuses nothing.
  - name: observe.rollstamp.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {{- toYaml $service | nindent 8 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    {{- range $selector := list "namespaceSelector" "objectSelector" }}
    {{ $selector }}:
      matchExpressions:
        - {key: rollstamp.dev/stamping, operator: NotIn, values: [disabled]}
    {{- end }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments/scale, statefulsets/scale]
        scope: Namespaced

  # It fails open, since a rollback must always get through and only a replica can tell one.
  - name: one-at-a-time.rollstamp.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {{- toYaml $service | nindent 8 }}
    failurePolicy: Ignore
    timeoutSeconds: 8
    sideEffects: None
    namespaceSelector:
      matchExpressions:
        - {key: rollstamp.dev/one-at-a-time, operator: In, values: [enabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $unguarded }}}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
    matchConditions:
      - name: not-a-dry-run
        expression: "!has(request.dryRun) || !request.dryRun"
      - name: changes-the-template
        expression: object.spec.template != oldObject.spec.template

  # It fails closed. The conditions let all other writes through also while no replica answers.
  - name: strict.rollstamp.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {{- toYaml $service | nindent 8 }}
    failurePolicy: Fail
    timeoutSeconds: 5
    sideEffects: None
    namespaceSelector:
      matchExpressions:
        - {key: rollstamp.dev/strict, operator: In, values: [enabled]}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ $unguarded }}}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: Namespaced
    matchConditions:
      - name: not-a-dry-run
        expression: "!has(request.dryRun) || !request.dryRun"
      - name: changes-the-spec
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
