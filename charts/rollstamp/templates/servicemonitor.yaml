{{- with .Values.metrics.serviceMonitor }}{{ if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rollstamp.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" $ | fromYaml | merge (deepCopy .labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "rollstamp.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .interval }}
{{- end }}{{ end }}
