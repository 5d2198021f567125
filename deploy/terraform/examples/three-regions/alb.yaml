# Values for charts/kurz that have the AWS Load Balancer Controller make the edges' load balancer.
# It looks in ACM for certificates that cover the ingress's hosts.
#
# Label the namespace before installing, so that the controller gives the pods readiness gates and
# a rollout waits for the load balancer. They work only with target-type ip.
#   kubectl label namespace kurz elbv2.k8s.aws/pod-readiness-gate-inject=enabled
ingress:
  edge:
    enabled: true
    className: alb
    annotations:
      alb.ingress.kubernetes.io/load-balancer-name: kurz-edge
      alb.ingress.kubernetes.io/scheme: internet-facing
      alb.ingress.kubernetes.io/target-type: ip
      alb.ingress.kubernetes.io/listen-ports: '[{"HTTP": 80}, {"HTTPS": 443}]'
      alb.ingress.kubernetes.io/ssl-redirect: "443"
      # A client looks the name up again only for a new connection, and by default keeps one for an hour.
      alb.ingress.kubernetes.io/load-balancer-attributes: client_keep_alive.seconds=60
      # Two failures in 10 seconds, which is within an edge's drain delay. Never /health/region here:
      # new pods could not become ready while the store is down.
      alb.ingress.kubernetes.io/healthcheck-path: /health/ready
      alb.ingress.kubernetes.io/healthcheck-interval-seconds: "5"
      alb.ingress.kubernetes.io/healthcheck-timeout-seconds: "2"
      alb.ingress.kubernetes.io/unhealthy-threshold-count: "2"
