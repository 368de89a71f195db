image:
  # Where the image built from the Dockerfile is.
  repository: rollstamp
  # A tag, or a digest as in `sha256:...`. Empty means the chart's appVersion.
  tag: ""
  # Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent
# Secrets to pull the image with, as in `[{name: registry}]`.
imagePullSecrets: []

certificates:
  # Who makes and renews them: `self-managed` for the recorder, `cert-manager`, or `existing` for you.
  mode: self-managed
  # With cert-manager, an issuer of your own, as in `{kind: ClusterIssuer, name: internal}`. Its Secrets
  # must carry ca.crt. Without one, the chart makes a CA.
  issuerRef: {}
  # With existing, the webhook's TLS Secret.
  webhookSecret: ""
  # With existing, the recorder's TLS Secret.
  recorderSecret: ""

webhook:
  # How many of the stateless replicas stamp writes and serve the API.
  replicas: 2
  # Runs them on the node's network, for a control plane that cannot reach pods, as on EKS with another CNI.
  # Each replica then needs a node of its own, and the namespace the `privileged` Pod Security level.
  hostNetwork: false
  # What the API server connects to. 0 means 10250, which private GKE clusters let through, or 10270 with hostNetwork.
  port: 0
  # Where each replica serves /metrics.
  metricsPort: 10271
  # How many watches one namespace may have open on each replica. A waiting CLI holds one for each rollout.
  maxWaiters: 1000
  # Names list and watch among the records' verbs in discovery, for a dashboard that goes by those. Both work either way.
  # Argo CD and Gatekeeper then cache the whole history, and Argo CD can stop syncing while the recorder is down.
  advertiseList: false
  # For each replica, whatever the cluster's size. The limit leaves room for several thousand waiters.
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  # The PriorityClass of the webhook's pods.
  priorityClassName: ""
  # As in a pod's spec.
  nodeSelector: {}
  # As in a pod's spec.
  tolerations: []
  # As in a pod's spec.
  affinity: {}
  # Annotations for the webhook's pods.
  podAnnotations: {}

recorder:
  # What the webhook replicas connect to. EKS Fargate keeps 10250 for itself, so set this and webhook.port there.
  port: 10250
  postgres:
    # A Secret with a connection string. The history is then kept in PostgreSQL, and the recorders need no volume.
    secret: ""
    # Its key in that Secret. The Secret's other keys are files in /etc/rollstamp/postgres, for `sslrootcert` and the like.
    key: uri
    # This cluster's name there. Each cluster that shares the database needs its own.
    cluster: default
    # How many recorders there are. One records, and all answer questions.
    replicas: 2
    # Moves the history from the volume, with one recorder. Turn it off again once that is ready.
    migrate: false
  storage:
    # The size of the history's volume. After the install, edit the PersistentVolumeClaim instead.
    size: 5Gi
    # Empty means the cluster's default class. It cannot change after the install.
    className: ""
  retention:
    # Prunes rollouts whose last pod stopped longer ago than this, as in `400d`. Empty keeps all.
    age: ""
    # Prunes the oldest rollouts to keep the history below this, as in `4Gi`. Empty keeps all.
    size: ""
  # Lets only the webhook replicas connect, where the network plugin enforces that.
  networkPolicy: true
  # Enough for about 1,000 workloads and 10,000 pods. Its memory grows with the cluster, so it has no limit here.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  # The PriorityClass of the recorder's pod.
  priorityClassName: ""
  # As in a pod's spec.
  nodeSelector: {}
  # As in a pod's spec.
  tolerations: []
  # As in a pod's spec.
  affinity: {}
  # Annotations for the recorder's pod.
  podAnnotations: {}

kinds:
  # The canary controllers whose rollouts are judged too: any of `argo-rollouts` and `flagger`.
  presets: []
  # Other kinds to judge, each as `{apiVersion, kind, resource, current}`, with `inProgress`, `failed`, `held` and `template` if wanted.
  custom: []
  # A label selector for the Jobs that are judged, as in `!queue` or `app.kubernetes.io/managed-by=Helm`. Empty means all.
  jobSelector: ""

gitops:
  # The namespaces whose Applications, Kustomizations and HelmReleases count for any namespace that they name. `*` stands for any text.
  namespaces: [argocd, openshift-gitops, flux-system]
  # The users that Argo CD and Flux write as. Only their writes are tied to a commit. `*` stands for any text.
  accounts:
    - system:serviceaccount:argocd:*argocd-application-controller
    - system:serviceaccount:openshift-gitops:openshift-gitops-argocd-application-controller
    - system:serviceaccount:kube-system:argocd-manager
    - system:serviceaccount:flux-system:kustomize-controller
    - system:serviceaccount:flux-system:helm-controller

notifications:
  # Puts a Kubernetes Event on the workload for each rollout's start and end.
  events: true
  # Where each verdict is sent, as in `[{name: ops, type: slack, secret: ops-slack, states: [Failed]}]`. A sink may also list `namespaces` and `kinds`.
  sinks: []

metrics:
  serviceMonitor:
    # Adds a ServiceMonitor, which needs the Prometheus Operator.
    enabled: false
    # How often both servers are scraped.
    interval: 30s
    # Labels by which your Prometheus selects it.
    labels: {}
  alerts:
    # Adds a PrometheusRule with the rules in alerts.yaml.
    enabled: false
    # Labels by which your Prometheus selects it.
    labels: {}

logging:
  # `json` or `text`.
  format: json
  # Higher logs more.
  verbosity: 0

# For every pod. Where the platform assigns IDs, as OpenShift does, set the three IDs to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
