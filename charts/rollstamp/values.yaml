image:
  # Where the image built from the Dockerfile is.
  repository: rollstamp
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Secrets to pull the image with, as in [{name: registry}].
imagePullSecrets: []

certificates:
  # self-managed: the recorder makes and renews them. cert-manager: it does. existing: you do.
  mode: self-managed
  # With cert-manager, an issuer of your own, as in {kind: ClusterIssuer, name: internal}. Its Secrets
  # must carry ca.crt. Without one, the chart makes a CA.
  issuerRef: {}
  # With existing, the two TLS Secrets. docs/install.md says what they must hold.
  webhookSecret: ""
  recorderSecret: ""

# The stateless replicas that stamp writes and serve the API.
webhook:
  replicas: 2
  # Private GKE clusters let the control plane reach this port with no firewall rule.
  port: 10250
  # How many watches one namespace may have open on each replica. A waiting CLI holds one for each rollout.
  maxWaiters: 1000
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}

# The one process that watches workloads and keeps the history.
recorder:
  storage:
    # These two cannot change after the install.
    size: 5Gi
    # Empty means the cluster's default class.
    className: ""
  # Lets only the webhook replicas connect, where the network plugin enforces that.
  networkPolicy: true
  # Its memory grows with the number of pods in the cluster, so it has no limit here.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}

# For both pods. Where the platform assigns IDs, as OpenShift does, set the three IDs to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
