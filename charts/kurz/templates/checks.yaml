{{- /* Refuses the bad values that the schema can't detect or can't explain. It renders nothing. */}}
{{- $v := .Values }}{{ $split := eq $v.mode "split" }}

{{- if not (regexMatch "^[a-z][a-z0-9-]{0,39}$" .Release.Name) }}
  {{- fail "the release's name starts those of Services and pods: use at most 40 letters, digits and dashes, with a letter first" }}
{{- end }}
{{- if ne (values $v.ports | toStrings | uniq | len) (len $v.ports) }}
  {{- fail "ports: each needs a number of its own" }}
{{- end }}
{{- if and $v.grpcTLS.mutual (not $v.grpcTLS.secretName) }}
  {{- fail "grpcTLS.mutual needs grpcTLS.secretName" }}
{{- end }}
{{- if and $split (not $v.awsRegion) }}
  {{- fail "split mode needs awsRegion" }}
{{- end }}

{{- /* Helm stores the values of unused parts too, so all are searched for secrets. */}}
{{- range $path, $scope := dict "" $v "single." $v.single "redirect." $v.redirect "create." $v.create "analytics." $v.analytics "provision." $v.provision }}
  {{- range $flag, $value := $scope.settings }}
    {{- $text := include "kurz.text" (list $value) }}
    {{- if and $text (or (has $flag (list "admin-key" "service-key" "safe-browsing-key" "web-risk-key" "cdn-purge-token" "oidc-client-secret")) (regexMatch "://[^/]*:.*@|password=" $text)) }}
      {{- fail (printf "%ssettings.%s holds a secret: put it in a Secret, and name that in %ssecrets.%s" $path $flag $path $flag) }}
    {{- end }}
    {{- if and (hasSuffix "-addr" $flag) (hasKey $v.ports (trimSuffix "-addr" $flag)) }}
      {{- fail (printf "%ssettings.%s: set ports.%s, which the probes and Services follow" $path $flag (trimSuffix "-addr" $flag)) }}
    {{- end }}
  {{- end }}
  {{- range $scope.env }}
    {{- if hasPrefix "KURZ_" .name }}
      {{- fail (printf "%senv: %s would be a flag; give it in settings or secrets" $path .name) }}
    {{- end }}
    {{- if and .value (regexMatch "^AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)$|^OTEL_.*_HEADERS$" .name) }}
      {{- fail (printf "%senv: %s holds a secret; use valueFrom" $path .name) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $part := include "kurz.parts" . | splitList " " }}
  {{- $own := get $v $part }}
  {{- $flags := include "kurz.settings" (list $ $part) | fromJson }}
  {{- $secrets := include "kurz.secrets" (list $ $part) | fromJson }}
  {{- $edge := has $part (list "single" "redirect") }}
  {{- range $flag, $secret := $secrets }}
    {{- if hasKey $flags $flag }}
      {{- fail (printf "%s gets %s both as a setting and from secrets; keep one" $part $flag) }}
    {{- end }}
  {{- end }}
  {{- if eq $part "provision" }}
    {{- if not (hasKey $secrets "admin-key") }}
      {{- fail "provision needs secrets.admin-key: a key that it generated would be lost with its pod" }}
    {{- end }}
  {{- else }}
    {{- if and (or $split $v.ingress.edge.enabled) (not (hasKey $flags "base-url")) }}
      {{- fail "settings.base-url must give the short domain, such as https://sho.example" }}
    {{- end }}
    {{- if and $split (not (hasKey $secrets "service-key")) (ne (get $flags "mutual-tls") "true") }}
      {{- fail "the services need secrets.service-key or grpcTLS.mutual, or they refuse each other's calls" }}
    {{- end }}
    {{- if gt (include "kurz.drainSeconds" $flags | atoi) 600 }}
      {{- fail (printf "the drain-delay of %s must be at most 10m" $part) }}
    {{- end }}
  {{- end }}
  {{- if and $edge $v.ingress.edge.enabled (not (hasKey $flags "trusted-proxies")) }}
    {{- fail "ingress.edge needs settings.trusted-proxies, or all visitors count as one and are throttled together" }}
  {{- end }}
  {{- if and (eq $part "redirect") (eq (get $flags "acme") "true") }}
    {{- fail "settings.acme suits one edge with a lasting disk; in split mode use edge-tls-cert, or end TLS at the ingress" }}
  {{- end }}
  {{- $limits := $own.resources.limits | default dict }}
  {{- if and $edge $limits.memory (lt (include "kurz.mebibytes" $limits.memory | atoi) (include "kurz.edgeMebibytes" $flags | atoi)) }}
    {{- fail (printf "%s.resources.limits.memory must be at least %sMi for this cache-size" $part (include "kurz.edgeMebibytes" $flags)) }}
  {{- end }}
  {{- $disk := get $limits "ephemeral-storage" }}
  {{- if and (eq $part "redirect") $disk (not $own.spillClaim) (lt (include "kurz.mebibytes" $disk | atoi) (include "kurz.spillMebibytes" $flags | atoi)) }}
    {{- fail (printf "redirect.resources.limits.ephemeral-storage must be at least %sMi for this spill-size" (include "kurz.spillMebibytes" $flags)) }}
  {{- end }}
  {{- range $flag, $writer := dict "archive" "analytics" "backup-to" "create" }}
    {{- $place := get $flags $flag }}
    {{- $isSwitch := and (eq $flag "archive") (has (toString $place) (ternary (list "off") (list "off" "on" "true") $split)) }}
    {{- if and $place (not $isSwitch) (has $part (list "single" $writer)) }}
      {{- $kept := or (hasPrefix "s3://" $place) (and (not $split) (hasPrefix "/data/" $place)) }}
      {{- range concat $v.volumeMounts ($own.volumeMounts | default list) }}
        {{- $kept = or $kept (hasPrefix (print (clean .mountPath) "/") (print $place "/")) }}
      {{- end }}
      {{- if not $kept }}
        {{- fail (printf "settings.%s must be s3://BUCKET/PREFIX or lie on a volume: in volumeMounts, or in single mode under /data/" $flag) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- with $own.autoscaling }}
    {{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
      {{- fail (printf "%s.autoscaling: minReplicas is above maxReplicas" $part) }}
    {{- end }}
    {{- if and .enabled (not (or $limits.cpu (dig "requests" "cpu" "" $own.resources))) }}
      {{- fail (printf "%s.autoscaling needs %s.resources.requests.cpu, of which cpuPercent is a share" $part $part) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if and $v.ingress.api.enabled (not (include "kurz.hosts" (list . "api") | fromJsonArray)) }}
  {{- fail "settings.console-url or ingress.api.hosts must give the console a host name of its own" }}
{{- end }}
{{- if and $v.ingress.api.enabled $v.ingress.edge.enabled }}
  {{- range include "kurz.hosts" (list . "edge") | fromJsonArray }}
    {{- if has . (include "kurz.hosts" (list $ "api") | fromJsonArray) }}
      {{- fail (printf "ingress.api.hosts: %s is a short domain; the console needs a host name of its own" .) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if $v.canary.enabled }}
  {{- if not $split }}
    {{- fail "canary needs split mode: the single binary never runs twice" }}
  {{- end }}
  {{- if not (and $v.canary.prometheusURL $v.monitoring.serviceMonitor.enabled) }}
    {{- fail "canary needs canary.prometheusURL and monitoring.serviceMonitor.enabled, to measure the new pods" }}
  {{- end }}
  {{- if gt (trimSuffix "s" $v.monitoring.serviceMonitor.interval | atoi) 30 }}
    {{- fail "canary needs a monitoring.serviceMonitor.interval of at most 30s, for its rates over 2 minutes" }}
  {{- end }}
  {{- $last := 0 }}
  {{- range $v.canary.weights }}
    {{- if le (int .) $last }}{{ fail "canary.weights must rise" }}{{ end }}
    {{- $last = int . }}
  {{- end }}
{{- end }}
