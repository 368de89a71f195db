{{- $service := dict "namespace" .Release.Namespace "name" (include "rollstamp.name" .) "port" 443 -}}
{{- /* Whoever repairs the cluster, or Rollstamp, must never need Rollstamp for that. */ -}}
{{- $unguarded := list "kube-system" .Release.Namespace | uniq | toJson -}}
{{- $id := "metadata.?annotations[?'rollstamp.dev/id'].orValue('')" -}}
{{- $unstamped := printf "(request.operation == 'CREATE' ? object.%[1]s == '' : object.%[1]s in ['', oldObject.%[1]s] && object.spec != oldObject.spec)" $id -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "rollstamp.webhookMetadata" . | nindent 2 }}
webhooks:
  # Learns who deletes, scales, or writes without a stamp on purpose. It refuses nothing.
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
        operations: [CREATE, UPDATE, DELETE]
        resources: [{{ include "rollstamp.workloadResources" . }}]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [{{ include "rollstamp.scaleResources" . }}]
        scope: Namespaced
      {{- include "rollstamp.otherRules" (list . "CREATE, UPDATE, DELETE") | trim | nindent 6 }}
      {{- range include "rollstamp.otherKinds" . | fromJsonArray | rest }}
      - apiGroups: [{{ .group | quote }}]
        apiVersions: [{{ .version | quote }}]
        operations: [UPDATE]
        resources: [{{ first .resources }}/scale]
        scope: Namespaced
      {{- end }}
    matchConditions:
      {{- include "rollstamp.notScheduled" . | nindent 6 }}
      # The deletion of a Job that has ended is not recorded.
      - name: not-a-finished-job
        expression: >-
          request.resource.group != 'batch' || request.operation != 'DELETE' ||
          !oldObject.?status.?conditions.orValue([]).exists(condition, condition.type in ['Complete', 'Failed'] && condition.status == 'True')
      # Any other write is not sent, so that it waits only once for a replica that hangs.
      - name: carries-no-stamp-on-purpose
        expression: >-
          request.operation == 'DELETE' || request.?subResource.orValue('') == 'scale' ||
          ((object.metadata.?labels[?'rollstamp.dev/stamping'].orValue('') == 'observe' ||
            object.metadata.?managedFields.orValue([]).exists(entry, entry.?manager.orValue('').matches('^(Terraform|HashiCorp|postgres-operator)$'))) &&
           {{ $unstamped }})

  # The same, for every write in a namespace that has asked for that.
  - name: observe-namespace.rollstamp.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {{- toYaml $service | nindent 8 }}
    failurePolicy: Ignore
    timeoutSeconds: 2
    sideEffects: NoneOnDryRun
    namespaceSelector:
      matchExpressions:
        - {key: rollstamp.dev/stamping, operator: In, values: [observe]}
    objectSelector:
      matchExpressions:
        - {key: rollstamp.dev/stamping, operator: NotIn, values: [disabled]}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [{{ include "rollstamp.workloadResources" . }}]
        scope: Namespaced
      {{- include "rollstamp.otherRules" (list . "CREATE, UPDATE") | trim | nindent 6 }}
    matchConditions:
      {{- include "rollstamp.notScheduled" . | nindent 6 }}
      - name: carries-no-stamp
        expression: >-
          {{ $unstamped }}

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
        resources: [{{ include "rollstamp.workloadResources" . }}]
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
        resources: [{{ include "rollstamp.workloadResources" . }}]
        scope: Namespaced
    matchConditions:
      - name: not-a-dry-run
        expression: "!has(request.dryRun) || !request.dryRun"
      - name: changes-the-spec
        expression: request.operation == 'CREATE' || object.spec != oldObject.spec
