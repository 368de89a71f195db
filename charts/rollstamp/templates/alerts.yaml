{{- with .Values.metrics.alerts }}{{ if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "rollstamp.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" $ | fromYaml | merge (deepCopy .labels) | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}{{ end }}
