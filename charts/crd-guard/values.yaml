# enforce refuses changes that lose data. audit lets them through and says what it would have refused.
mode: enforce

# The content of the policy file. Changing it rolls the pods. For example:
#   rules:
#     pattern-changed: warn
#   exceptions:
#     - crd: '*.example.com'
#       rule: field-removed
#       reason: Test CRDs hold nothing of value
policy: {}

# What happens to schema changes, stored-version trims and deletions while no replica answers: Fail or Ignore.
# Empty means Fail in enforce mode and Ignore in audit mode. All other requests always go on.
failurePolicy: ''

# How long the API server waits for a verdict, from 1 to 30. A longer check goes on, and a retry gets its verdict.
timeoutSeconds: 10

# Schema updates that go on while no replica answers, since the guard's own pods may be waiting for them.
# They are still judged while it is up. A list that you set replaces the default one.
failOpen:
  # The CRDs' API groups: pod networks and node autoscalers.
  apiGroups:
    - acn.azure.com
    - cilium.io
    - crd.antrea.io
    - crd.k8s.amazonaws.com
    - crd.projectcalico.org
    - eks.amazonaws.com
    - k8s.cni.cncf.io
    - k8s.ovn.org
    - karpenter.azure.com
    - karpenter.k8s.aws
    - karpenter.sh
    - kubeovn.io
    - multitenancy.acn.azure.com
    - networking.gke.io
    - networking.k8s.aws
    - operator.tigera.io
    - policy.networking.k8s.io
    - projectcalico.org
    - vpcresources.k8s.aws
  # Who sends the update: the add-on managers of AKS, EKS and GKE.
  users:
    - aksService
    - eks:addon-manager
    - system:addon-manager
  userGroups: []

releaseGate:
  # Judges each Helm release before Helm changes anything, so that a bad one is stopped whole.
  # The API server then sends the guard each release, values included. It logs and keeps none of that.
  enabled: true
  # Releases stored here bring a cluster up, so they never wait for the gate. The CRD webhook still judges their CRDs.
  skipNamespaces: [kube-system, kube-flannel, tigera-operator]

# Copies of the objects that a change or a deletion would lose, kept in Secrets of the release's namespace.
snapshots:
  # How long each is kept, in s, m, h or d.
  retention: 7d
  # What all may take in etcd, compressed, in Ki, Mi or Gi. The oldest make room, but none younger than a day.
  maxSize: 128Mi

# Gives the guard a share of the API server's capacity of its own, so that its lists never queue behind the CRD
# updates that wait for them. The built-in priority levels have 245 shares in all.
flowControl:
  enabled: true
  shares: 10

rbac:
  # discover: the guard grants itself list and watch on each API group that has a CRD, which takes the escalate verb.
  # fixed: it may read only rbac.apiGroups. Elsewhere it cannot look, and refuses changes that might lose data.
  mode: discover
  apiGroups: []

tls:
  # self: the guard runs its own CA. cert-manager: the chart adds a Certificate. secret: you keep tls.secretName.
  source: self
  # A TLS Secret in the release's namespace, valid for SERVICE.NAMESPACE.svc.
  secretName: ''
  # The issuer for cert-manager, such as {name: internal, kind: ClusterIssuer}. Empty adds a self-signed one.
  issuerRef: {}
  # Each is renewed after two thirds of its life. caLifetime is for the guard's own CA.
  lifetime: 2160h
  caLifetime: 87600h

# Also demands a client certificate of the API server, which must be set up to send one.
clientCertificate:
  # The PEM of the CA that signs it. Empty turns the check off.
  ca: ''
  # The common names to accept. Empty accepts all that the CA signs.
  names: []

image:
  repository: crd-guard
  # Empty means the chart's appVersion.
  tag: ''
  # A sha256 digest, which pins the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicaCount: 2

# GKE's private clusters let the API server reach pods on 443 and 10250 only.
port: 10250
# For a pod network that the API server cannot reach. Needs another port, since the kubelet has 10250.
hostNetwork: false

# More flags for `crd-guard serve`.
extraArgs: []
# More environment variables, volumes and mounts for the guard's container, as a pod spells them.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Objects are named RELEASE-crd-guard, or RELEASE if that contains crd-guard, cut to 49 characters. nameOverride
# replaces crd-guard there, and fullnameOverride the whole. The label app.kubernetes.io/name stays crd-guard.
nameOverride: ''
fullnameOverride: ''

# The request covers ordinary traffic, and the limit a storm of the largest CRDs (see docs/performance.md).
# There is no CPU limit: a throttled review misses its deadline.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

# Together these meet the restricted Pod Security profile. The image sets a numeric user.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

priorityClassName: ''
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# An entry without a labelSelector gets the one for the guard's pods. ScheduleAnyway suits one-node clusters too.
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # Peers that may reach the port: the API servers and Prometheus. Empty means any.
  from: []
  # Peers that the pods may reach, and on which ports: the API servers. Empty means any.
  to: []
  apiServerPorts: [443, 6443]

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# The common ones go on every object and on the pods. The specific ones are added to them, and win.
commonLabels: {}
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
serviceAccount:
  labels: {}
  annotations: {}
service:
  labels: {}
  annotations: {}
  port: 443
