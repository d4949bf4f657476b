# Built from deploy/Dockerfile, and pushed to a registry of yours. It is required.
image: ""
imagePullPolicy: IfNotPresent

# The namespaces whose workloads may be tuned. Default: the release's own.
namespaces: []
# Where canaries' CPU and memory are read. `kubelet` also has their throttling, but it takes
# nodes/proxy, which opens the whole API of every kubelet.
usageSource: metrics-api

tokens:
  # A Secret with the operator's token under `token`. Default: one is generated, and kept.
  operatorSecret: ""
  # A Secret with named tokens under `tokens.yaml`.
  namedSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for *.NAMESPACE.pod.CLUSTER_DOMAIN and the names
  # by which you reach the console. Without it, tokens cross the pods' network unencrypted.
  secret: ""
  clusterDomain: cluster.local

# Each service takes `replicas`, `resources`, more `args` for `groningen serve`, and a `podSpec`.
services:
  console:
    replicas: 1
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  hypothesizer:
    replicas: 1
    resources: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
  generator:
    replicas: 1
    resources: {requests: {cpu: 20m, memory: 128Mi}, limits: {memory: 256Mi}}
  validator:
    replicas: 1
    resources: {requests: {cpu: 20m, memory: 192Mi}, limits: {memory: 512Mi}}
  extractor:
    # Only without the autoscaler.
    replicas: 1
    resources: {requests: {cpu: 250m, memory: 128Mi}, limits: {memory: 1Gi}}
  executor:
    replicas: 1
    # Load commands run in its container, so a CPU limit would show in the latency they measure.
    resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 2Gi}}
    # `command` runs JVMs in the executor's own container.
    drivers: [kubernetes]
    slots: 3
    volume: {size: 5Gi, storageClass: ""}

# Of the extractors.
autoscaler:
  enabled: true
  minReplicas: 1
  maxReplicas: 8
  cpuPercent: 70

redis:
  # A Secret with the URL of an outside Redis under `url`. Then the chart runs none.
  outsideSecret: ""
  # A Secret with letters and digits under `password`. Default: one is generated, and kept.
  passwordSecret: ""
  image: redis:7.4-bookworm
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  volume: {size: 8Gi, storageClass: ""}
  # Default: the cluster picks one.
  clusterIP: ""
  podSpec: {}

networkPolicy:
  enabled: true
  # Peers, as in a NetworkPolicy's `from`. `kubectl port-forward` needs none.
  consoleFrom: []
  metricsFrom: []

# For the six services, such as GRONINGEN_OTEL_EXPORTER_OTLP_ENDPOINT or HTTPS_PROXY.
# A list, as in a container.
env: []
# More fields for every pod, such as imagePullSecrets, nodeSelector and tolerations.
podSpec: {}
