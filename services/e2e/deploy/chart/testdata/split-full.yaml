# Split mode, with most of what it can take.
mode: split
awsRegion: us-east-1
image: {tag: 1.0.0}
settings:
  base-url: https://sho.example
  trusted-proxies: [10.0.0.0/16]
  table-prefix: full
  stream-name: full-clicks
  stream-shards: 1
  fallback-regions: [us-east-1, us-east-2]
  analytics-peers: ["us-east-1=analytics.iad.example:9082", "us-east-2=analytics.cmh.example:9082"]
  blocklist: /etc/kurz/lists/blocklist
secrets:
  admin-key: {name: kurz, key: admin-key}
  redis-url: {name: kurz, key: redis-url}
env:
  - {name: GOGC, value: "200"}
volumes:
  - {name: lists, configMap: {name: lists}}
volumeMounts:
  - {name: lists, mountPath: /etc/kurz/lists}
grpcTLS: {secretName: certificate, mutual: true}
ports: {edge: 9080, api: 9081, grpc: 9082, ops: 9083}
redirect:
  image: {tag: 1.1.0}
  settings: {spill-size: 4GiB, drain-delay: 1m}
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/kurz-redirect"}
  autoscaling:
    metrics:
      - type: Pods
        pods: {metric: {name: kurz_edge_connections}, target: {type: AverageValue, averageValue: "20000"}}
  disruptionBudget: {maxUnavailable: 10%}
  zoneSpread: DoNotSchedule
  maxSurge: 25%
  spillClaim: spill
  podLabels: {team: links}
  podAnnotations: {note: edge}
  nodeSelector: {kubernetes.io/arch: arm64}
  tolerations: [{key: edge, operator: Exists}]
create:
  replicas: 4
  autoscaling: {enabled: false}
  zoneSpread: None
  secrets:
    cdn-purge-token: {name: kurz, key: cdn-purge-token}
analytics:
  settings: {archive: "s3://kurz-archive/clicks"}
  serviceAnnotations: {external-dns.alpha.kubernetes.io/hostname: analytics.iad.example}
provision:
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/kurz-provision"}
service:
  peers: {enabled: true, loadBalancerClass: service.k8s.aws/nlb}
ingress:
  edge:
    enabled: true
    className: alb
    annotations: {alb.ingress.kubernetes.io/target-type: ip, alb.ingress.kubernetes.io/healthcheck-path: /health/ready}
    hosts: [sho.example, "*.sho.example"]
    tls: [{hosts: [sho.example], secretName: certificate}]
  api: {enabled: true, hosts: [console.example], annotations: {alb.ingress.kubernetes.io/scheme: internal}}
networkPolicy:
  from:
    edge: [{ipBlock: {cidr: 10.0.0.0/16}}]
    api: [{ipBlock: {cidr: 10.0.0.0/16}}]
    peers: [{ipBlock: {cidr: 10.1.0.0/16}}]
  egress:
    - ports: [{port: 443}, {port: 6379}]
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true, annotations: {grafana_folder: kurz}}
canary: {enabled: true, prometheusURL: "http://prometheus.monitoring.svc:9090"}
