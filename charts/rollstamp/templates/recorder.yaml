{{- $name := include "rollstamp.name" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-recorder
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    app.kubernetes.io/component: recorder
spec:
  replicas: 1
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
      containers:
        - name: recorder
          {{- include "rollstamp.container" (list . .Values.recorder) | nindent 10 }}
          args:
            - recorder
            {{- include "rollstamp.args" . | nindent 12 }}
            - --events={{ .Values.notifications.events }}
            {{- with .Values.notifications.sinks }}
            - {{ printf "--sinks=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.recorder.retention.age }}
            - --retention-age={{ . }}
            {{- end }}
            {{- with .Values.recorder.retention.size }}
            - --retention-size={{ . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 10250}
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
            - {name: data, mountPath: /data}
      {{- with .Values.notifications.sinks }}
            {{- range . }}
            - {name: sink-{{ .name }}, mountPath: /etc/rollstamp/sinks/{{ .name }}, readOnly: true}
            {{- end }}
      # A missing Secret holds up its sink, and not the recorder.
      volumes:
        {{- $names := dict "events" true }}
        {{- range . }}
        {{- if hasKey $names .name }}{{ fail (printf "each of notifications.sinks needs a name of its own, and %q is taken" .name) }}{{ end }}
        {{- $_ := set $names .name true }}
        - {name: sink-{{ .name }}, secret: {secretName: {{ .secret | quote }}, optional: true}}
        {{- end }}
      {{- end }}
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
