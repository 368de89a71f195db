{{- if eq .Values.certificates.mode "cert-manager" }}
{{- $name := include "rollstamp.name" . }}
{{- $labels := include "rollstamp.labels" . | nindent 4 }}
{{- $namespace := .Release.Namespace }}
{{- $issuer := .Values.certificates.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" (printf "%s-ca" $name) }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ $namespace | quote }}
  labels: {{- $labels }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ $namespace | quote }}
  labels: {{- $labels }}
spec:
  isCA: true
  commonName: Rollstamp CA
  secretName: {{ $name }}-issuer-ca
  duration: 87600h
  # With the same key, certificates from before a renewal still verify after it.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-ca
  namespace: {{ $namespace | quote }}
  labels: {{- $labels }}
spec:
  ca: {secretName: {{ $name }}-issuer-ca}
{{- end }}
{{- range $component, $service := dict "webhook" $name "recorder" (printf "%s-recorder" $name) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-{{ $component }}
  namespace: {{ $namespace | quote }}
  labels: {{- $labels }}
spec:
  dnsNames: [{{ $service }}.{{ $namespace }}.svc]
  secretName: {{ include "rollstamp.tlsSecret" (list $ $component) }}
  duration: 720h
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
{{- end }}
