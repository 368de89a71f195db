{{- $name := include "rollstamp.name" . -}}
# Whoever has view, edit or admin in a namespace may read its records.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reader
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [rollstamp.dev]
    resources: [rolloutrecords]
    verbs: [get, list, watch]
  - apiGroups: [rollstamp.dev]
    resources: [rolloutjournals, rolloutjournals/check]
    verbs: [get]
---
# Bound cluster-wide, this reads every record, also those of namespaces that are gone, and takes backups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-auditor
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
rules:
  - apiGroups: [rollstamp.dev]
    resources: [rolloutrecords]
    verbs: [get, list, watch]
  - apiGroups: [rollstamp.dev]
    resources: [rolloutjournals, rolloutjournals/check, clusterrolloutjournals, clusterrolloutjournals/check, clusterrolloutjournals/backup]
    verbs: [get]
---
# Whoever has edit or admin may attach claims, to their own rollouts only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-claimer
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [rollstamp.dev]
    resources: [rolloutrecords/claims]
    verbs: [create]
---
# Anyone may ask how Rollstamp stands, and where an ID is. That is NotFound unless they may read its record.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-public
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
rules:
  - apiGroups: [rollstamp.dev]
    resources: [rolloutlocations, rollstampstatuses]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-public
  labels:
    {{- include "rollstamp.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-public}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
