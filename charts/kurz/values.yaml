# docs/running/kubernetes.md explains the chart, and docs/reference/configuration.md the flags.

# single: `kurz serve` on a volume. split: redirect, create and analytics, on DynamoDB and Kinesis.
mode: single

image:
  repository: kurz
  # The chart's appVersion if empty.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# AWS_REGION of every pod. Split mode needs it.
awsRegion: ""

# Any flag, by its name without the dashes in front. A list is joined with commas, and "" is unset.
#   base-url: https://sho.example
#   console-url: https://admin.sho.example
#   oidc-issuer: https://login.example.com
#   oidc-client-id: kurz
#   oidc-role: ["marketing=default:editor"]
#   trusted-proxies: [10.0.0.0/16]
#   fallback-regions: [eu-west-1, eu-central-1]
#   analytics-peers: [eu-central-1=analytics.fra.internal:8082]
settings:
  log-format: json

# Any flag whose value is in a Secret of the release's namespace.
#   admin-key: {name: kurz, key: admin-key}
#   service-key: {name: kurz, key: service-key}
#   redis-url: {name: kurz, key: redis-url}
#   oidc-client-secret: {name: kurz, key: oidc-client-secret}
secrets: {}

# Added to every pod, as Kubernetes writes them: OTEL_* variables, a blocklist, a GeoIP database.
env: []
volumes: []
volumeMounts: []

# TLS on the gRPC port, from a Secret with tls.crt, tls.key and ca.crt.
grpcTLS:
  secretName: ""
  # The services authenticate each other with that certificate, and need no service key.
  mutual: false

# What the containers listen on: the flags edge-addr, api-addr and so on.
ports:
  edge: 8080
  # Used only if settings has edge-tls-cert or acme.
  edge-tls: 8443
  api: 8081
  grpc: 8082
  ops: 8083

# Set one to null where the platform assigns it.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# Each of single, redirect, create, analytics and provision also takes:
#   image, settings, secrets      override those above
#   env, volumes, volumeMounts    added to those above
#   podAnnotations, podLabels, nodeSelector, tolerations, affinity, priorityClassName
# Its service account is RELEASE-NAME, unless serviceAccount.name gives another.

single:
  # Unless it is set here, the memory request follows cache-size.
  resources:
    requests: {cpu: 250m}
  serviceAccount: {create: true, annotations: {}}
  # For uploads and imports.
  tmpSize: 4Gi
  persistence:
    # Besides links and counts, it holds up to 1 GiB of clicks, and 4 GiB more while the archive is down.
    # The default archive of raw clicks takes up to a quarter of it, and at most 10 GiB.
    size: 20Gi
    # The cluster's default if empty.
    storageClass: ""
    # Or ReadWriteOncePod, where the driver has it.
    accessMode: ReadWriteOnce
    existingClaim: ""

redirect:
  # Unless they are set here, the requests for memory and ephemeral storage follow cache-size and spill-size.
  resources:
    requests: {cpu: 500m}
  serviceAccount: {create: true, annotations: {}}
  # Used when autoscaling is off.
  replicas: 3
  # Also takes further metrics, and behavior, as in a HorizontalPodAutoscaler.
  autoscaling: {enabled: true, minReplicas: 3, maxReplicas: 30, cpuPercent: 60}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  # Or DoNotSchedule, or None.
  zoneSpread: ScheduleAnyway
  maxSurge: 1
  minReadySeconds: 10
  # A ReadWriteMany PersistentVolumeClaim, so that spilled clicks outlive their pod. An emptyDir if empty.
  spillClaim: ""

create:
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  serviceAccount: {create: true, annotations: {}}
  replicas: 2
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 10, cpuPercent: 60}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  zoneSpread: ScheduleAnyway
  maxSurge: 1
  # At least as long as the cluster's DNS caches an answer, so that callers find a new pod before an old one stops.
  minReadySeconds: 30
  tmpSize: 4Gi

analytics:
  resources:
    requests: {cpu: 250m, memory: 256Mi}
  serviceAccount: {create: true, annotations: {}}
  replicas: 2
  # A shard has one reader, so more pods than shards count no faster.
  autoscaling: {enabled: true, minReplicas: 2, maxReplicas: 4, cpuPercent: 60}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  zoneSpread: ScheduleAnyway
  maxSurge: 1
  minReadySeconds: 30
  # Annotations of its headless Service, for a controller that publishes the pods' addresses to the other regions.
  serviceAnnotations: {}

# `kurz provision`, before each install and upgrade in split mode.
provision:
  enabled: true
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  serviceAccount: {create: true, annotations: {}}

# Each also takes loadBalancerClass, loadBalancerSourceRanges and externalTrafficPolicy.
service:
  # RELEASE-edge: redirects, on port 80, and on 443 if the edge terminates TLS itself.
  edge: {type: ClusterIP, annotations: {}}
  # RELEASE-api: REST and the console, and gRPC.
  api: {type: ClusterIP, annotations: {}}
  # RELEASE-peers: analytics, for regions that can't reach its pods. Annotate it as internal.
  peers: {enabled: false, type: LoadBalancer, annotations: {}}

# tls is a list as in an Ingress. For the AWS Load Balancer Controller, docs/running/kubernetes.md has the
# annotations, and the namespace's label for readiness gates.
ingress:
  # If hosts is empty, the host of base-url is used.
  edge: {enabled: false, className: "", annotations: {}, hosts: [], tls: []}
  # If hosts is empty, the host of console-url is used. The path is always that of console-url.
  api: {enabled: false, className: "", annotations: {}, hosts: [], tls: []}

networkPolicy:
  enabled: true
  # Who may connect besides the services themselves, as peers of a NetworkPolicy. An empty list is everyone.
  from:
    edge: []
    # REST, the console and gRPC.
    api: []
    # The other regions. It applies when analytics-peers is set.
    peers: []
    # Metrics and pprof, which ask for no key.
    ops:
      - podSelector: {}
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules. With any, pods reach only these, DNS and each other.
  egress: []

monitoring:
  # These two need the Prometheus Operator. The labels are those that your Prometheus selects by.
  serviceMonitor: {enabled: false, interval: 15s, labels: {}}
  rules: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}

# Makes the edge an Argo Rollout, which rolls back by itself. Needs split mode and the ServiceMonitor.
canary:
  enabled: false
  prometheusURL: ""
  # Percentages of the pods. Each is checked before the next.
  weights: [10, 50]
  # The number of checks at each weight, a minute apart. Two failures cause a rollback.
  checks: 5
  # The limits below are fractions of the canary's answers.
  maxErrorRatio: 0.001
  # An answer is slow if it takes over 50 ms.
  maxSlowRatio: 0.01
