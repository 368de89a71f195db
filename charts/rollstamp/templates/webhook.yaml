{{- $name := include "rollstamp.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
spec:
  replicas: {{ .Values.webhook.replicas }}
  strategy:
    {{- if .Values.webhook.hostNetwork }}
    # A new pod may need the very port that an old one holds.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "rollstamp.selector" . | nindent 6 }}
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        {{- include "rollstamp.labels" . | nindent 8 }}
        app.kubernetes.io/component: webhook
      {{- with .Values.webhook.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}-webhook
      {{- include "rollstamp.pod" (list . .Values.webhook) | nindent 6 }}
      {{- if .Values.webhook.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "rollstamp.selector" . | nindent 14 }}
              app.kubernetes.io/component: webhook
          # Old pods would otherwise steer the new ones onto one node.
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: webhook
          {{- include "rollstamp.container" (list . .Values.webhook) | nindent 10 }}
          args:
            - webhook
            {{- include "rollstamp.args" . | nindent 12 }}
            - --listen=:{{ include "rollstamp.webhookPort" . }}
            - --metrics-listen=:{{ .Values.webhook.metricsPort | int }}
            - --max-waiters={{ .Values.webhook.maxWaiters | int }}
            {{- if .Values.webhook.advertiseList }}
            - --advertise-list
            {{- end }}
          ports:
            - {name: https, containerPort: {{ include "rollstamp.webhookPort" . }}}
            - {name: metrics, containerPort: {{ .Values.webhook.metricsPort | int }}}
          # It listens only once the recorder has made the keys, and that waits for a volume.
          startupProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 1
            failureThreshold: 900
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    app.kubernetes.io/component: webhook
spec:
  selector:
    {{- include "rollstamp.selector" . | nindent 4 }}
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8081, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rollstamp.selector" . | nindent 6 }}
      app.kubernetes.io/component: webhook
