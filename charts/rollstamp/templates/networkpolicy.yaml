{{- if .Values.recorder.networkPolicy }}
# The recorder also demands the webhook's certificate, so this is a second lock.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "rollstamp.name" . }}-recorder
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollstamp.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      {{- /* No selector matches a pod on the node's network. */}}
      {{- if not .Values.webhook.hostNetwork }}
      from:
        - podSelector:
            matchLabels:
              {{- include "rollstamp.selector" . | nindent 14 }}
              app.kubernetes.io/component: webhook
      {{- end }}
    - ports: [{port: metrics}]
{{- end }}
