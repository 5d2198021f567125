package chart

import (
	"strings"
	"testing"
)

// secretValue must show in no error.
const secretValue = "s3cret-s3cret-s3cret-s3cret"

func refused(t *testing.T, v values, want string) {
	t.Helper()
	result := run(t, template(t, v))
	if result.ExitCode == 0 || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, secretValue) {
		t.Errorf("%q: exit code %d, want an error with %q and no secret:\n%s", v, result.ExitCode, want, result.Stderr)
	}
}

// The schema reports all faults at once, so one run of helm serves them all.
func TestSchemaNamesEachFault(t *testing.T) {
	faults := map[string]string{
		"mode=both":         "/mode",
		"replicaCount=2":    "replicaCount",
		"single.replicas=2": "'replicas' not allowed",
		"single.persistence.accessMode=ReadWriteMany": "/single/persistence/accessMode",
		"single.persistence.size=20":                  "/single/persistence/size",
		"redirect.replicas=0":                         "/redirect/replicas",
		"redirect.autoscaling.maximum=5":              "'maximum' not allowed",
		"create.disruptionBudget.maxUnavailable=0":    "/create/disruptionBudget/maxUnavailable",
		"analytics.image.digest=abc":                  "/analytics/image/digest",
		"ports.edge=80":                               "/ports/edge",
		"podSecurityContext.runAsUser=0":              "/podSecurityContext/runAsUser",
		"settings.KURZ_REGION=x":                      "KURZ_REGION",
		"settings.base-url=sho.example":               "/settings/base-url",
		"settings.spill-size=lots":                    "/settings/spill-size",
		"settings.data-dir=/var/kurz":                 "/settings/data-dir",
		"secrets.admin-key=" + secretValue:            "/secrets/admin-key",
		"canary.weights={100}":                        "/canary/weights/0",
	}
	v := singleLeast
	for fault := range faults {
		v = v.set(fault)
	}
	result := run(t, template(t, v))
	for fault, want := range faults {
		if result.ExitCode == 0 || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, secretValue) {
			t.Errorf("%s: want an error with %q and no secret:\n%s", fault, want, result.Stderr)
		}
	}
}

func TestValuesThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	noSecrets := singleLeast.set("mode=split,awsRegion=us-east-1,settings.base-url=https://sho.example")
	for _, c := range []struct {
		base        values
		fault, want string
	}{
		{singleLeast, "create.settings.redis-url=redis://:" + secretValue + "@cache:6379", "create.secrets.redis-url"},
		{singleLeast, "settings.web-risk-key=" + secretValue, "secrets.web-risk-key"},
		{singleLeast, "env[0].name=AWS_SECRET_ACCESS_KEY,env[0].value=" + secretValue, "use valueFrom"},
		{singleLeast, "env[0].name=KURZ_REGION,env[0].value=x", "give it in settings"},
		{singleLeast, "settings.ops-addr=:9000", "ports.ops"},
		{singleLeast, "ports.api=8080", "a number of its own"},
		{singleLeast, "settings.drain-delay=11m", "at most 10m"},
		{singleLeast, "settings.redis-url=redis://cache,secrets.redis-url.name=a,secrets.redis-url.key=b", "keep one"},
		{singleLeast, "grpcTLS.mutual=true", "grpcTLS.secretName"},
		{singleLeast, "canary.enabled=true", "needs split mode"},
		{singleFull, "settings.cache-size=2GiB", "at least 2432Mi"},
		{singleFull, "settings.trusted-proxies=null", "settings.trusted-proxies"},
		{singleFull, "ingress.api.enabled=true", "ingress.api.hosts"},
		{singleFull, "ingress.api.enabled=true,ingress.api.hosts={sho.example}", "is a short domain"},
		{splitLeast, "awsRegion=", "awsRegion"},
		{splitLeast, "settings.base-url=", "settings.base-url"},
		{noSecrets, "secrets.service-key.name=a,secrets.service-key.key=b", "secrets.admin-key"},
		{noSecrets, "provision.enabled=false", "secrets.service-key"},
		{splitLeast, "settings.acme=true", "one edge with a lasting disk"},
		{splitLeast, "settings.archive=/data/archive", "settings.archive"},
		{splitLeast, "settings.backup-to=/data/backups", "settings.backup-to"},
		{singleLeast, "settings.backup-to=/tmp/backups", "settings.backup-to"},
		{splitLeast, "redirect.resources.limits.ephemeral-storage=1Gi", "at least 1344Mi"},
		{splitLeast, "create.autoscaling.minReplicas=11", "above maxReplicas"},
		{splitLeast, "create.resources.requests.cpu=null", "create.resources.requests.cpu"},
		{splitFull, "monitoring.serviceMonitor.enabled=false", "monitoring.serviceMonitor.enabled"},
		{splitFull, "monitoring.serviceMonitor.interval=120s", "at most 30s"},
		{splitFull, "canary.weights={50,10}", "must rise"},
	} {
		refused(t, c.base.set(c.fault), c.want)
	}
}
