{{- $name := include "rollstamp.name" . -}}
{{- $postgres := .Values.recorder.postgres -}}
{{- if and $postgres.migrate (not $postgres.secret) }}{{ fail "recorder.postgres.migrate needs recorder.postgres.secret" }}{{ end -}}
{{- /* An upgrade with --reuse-values does not have this value. */ -}}
{{- $port := .Values.recorder.port | default 10250 | int -}}
{{- if eq $port 8081 }}{{ fail "the recorder serves its metrics on port 8081; pick another recorder.port" }}{{ end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- /* A StatefulSet cannot drop its claim template, so the one without has another name. */}}
  name: {{ $name }}-recorder{{ if $postgres.secret }}-pg{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    app.kubernetes.io/component: recorder
spec:
  {{- /* Only one pod can have the volume that is being migrated. */}}
  replicas: {{ if and $postgres.secret (not $postgres.migrate) }}{{ $postgres.replicas | int }}{{ else }}1{{ end }}
  serviceName: {{ $name }}-recorder
  # Lets an upgrade replace a pod that never became ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "rollstamp.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
  template:
    metadata:
      labels:
        {{- include "rollstamp.labels" . | nindent 8 }}
        app.kubernetes.io/component: recorder
      {{- with .Values.recorder.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-recorder
      {{- include "rollstamp.pod" (list . .Values.recorder) | nindent 6 }}
      {{- if $postgres.secret }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rollstamp.selector" . | nindent 14 }}
              app.kubernetes.io/component: recorder
      {{- end }}
      containers:
        - name: recorder
          {{- include "rollstamp.container" (list . .Values.recorder) | nindent 10 }}
          args:
            - recorder
            {{- include "rollstamp.args" . | nindent 12 }}
            - --listen=:{{ $port }}
            - --events={{ .Values.notifications.events }}
            {{- with .Values.gitops }}
            - {{ printf "--gitops-namespaces=%s" (join "," .namespaces) | quote }}
            - {{ printf "--gitops-accounts=%s" (join "," .accounts) | quote }}
            {{- end }}
            {{- with .Values.notifications.sinks }}
            - {{ printf "--sinks=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.recorder.retention.age }}
            - --retention-age={{ . }}
            {{- end }}
            {{- with .Values.recorder.retention.size }}
            - --retention-size={{ . }}
            {{- end }}
          {{- if $postgres.secret }}
            - --postgres-url-file=/etc/rollstamp/postgres/{{ $postgres.key }}
            - --cluster-name={{ $postgres.cluster }}
            - --advertise=$(POD_IP)
            {{- if $postgres.migrate }}
            - --migrate-from=/data/rollstamp.db
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ $port }}}
            - {name: metrics, containerPort: 8081}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          volumeMounts:
            {{- if or $postgres.migrate (not $postgres.secret) }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $postgres.secret }}
            - {name: postgres, mountPath: /etc/rollstamp/postgres, readOnly: true}
            {{- end }}
            {{- range .Values.notifications.sinks }}
            - {name: sink-{{ .name }}, mountPath: /etc/rollstamp/sinks/{{ .name }}, readOnly: true}
            {{- end }}
      {{- if or $postgres.secret .Values.notifications.sinks }}
      volumes:
        {{- if $postgres.secret }}
        - {name: postgres, secret: {secretName: {{ $postgres.secret | quote }}}}
        {{- end }}
        {{- if $postgres.migrate }}
        - {name: data, persistentVolumeClaim: {claimName: data-{{ $name }}-recorder-0}}
        {{- end }}
        {{- /* A missing Secret holds up its sink, and not the recorder. */}}
        {{- $names := dict "events" true }}
        {{- range .Values.notifications.sinks }}
        {{- if hasKey $names .name }}{{ fail (printf "each of notifications.sinks needs a name of its own, and %q is taken" .name) }}{{ end }}
        {{- $_ := set $names .name true }}
        - {name: sink-{{ .name }}, secret: {secretName: {{ .secret | quote }}, optional: true}}
        {{- end }}
      {{- end }}
{{- if $postgres.secret }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-recorder
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rollstamp.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
{{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.recorder.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.recorder.storage.size | quote }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-recorder
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    app.kubernetes.io/component: recorder
spec:
  # The recorder itself says when it is not ready to answer, and sooner than a probe would.
  publishNotReadyAddresses: true
  selector:
    {{- include "rollstamp.selector" . | nindent 4 }}
    app.kubernetes.io/component: recorder
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8081, targetPort: metrics}
