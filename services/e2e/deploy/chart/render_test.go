package chart

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestPodsHaveTimeToStopAndNoServiceLinks(t *testing.T) {
	for name, v := range valueSets {
		for _, workload := range render(t, v).servers() {
			pod := podOf(t, workload).Spec
			delay, err := time.ParseDuration(pod.Containers[0].flag("drain-delay"))
			rigtest.Check(t, err)
			if grace := time.Duration(pod.GraceSeconds) * time.Second; grace < delay+30*time.Second {
				t.Errorf("%s: %s drains for %s, and is killed after %s", name, workload.Metadata.Name, delay, grace)
			}
			if pod.ServiceLinks == nil || *pod.ServiceLinks {
				t.Errorf("%s: %s gets KURZ_* variables from the Services", name, workload.Metadata.Name)
			}
		}
	}
}

func TestTheVolumeHasOneWriter(t *testing.T) {
	all := render(t, singleLeast)
	single := all.workloads()
	if len(single) != 1 || single[0].Kind != "StatefulSet" || spec[struct{ Replicas int }](t, single[0]).Replicas != 1 {
		t.Fatal("single mode must be one StatefulSet of one pod")
	}
	pod := podOf(t, single[0]).Spec
	if data := pod.Containers[0].Mounts[0]; data.Path != "/data" || data.Name != pod.Volumes[0].Name {
		t.Fatalf("the first volume is not at /data: %v", data)
	}
	all.of("PersistentVolumeClaim").named(t, pod.Volumes[0].Claim.Name)
}

func TestServicesAreVersionedApart(t *testing.T) {
	digest := "sha256:0000000000000000000000000000000000000000000000000000000000000000"
	pinned := splitLeast.set("image.digest=" + digest)
	before, after := render(t, pinned).servers(), render(t, pinned.set("redirect.image.tag=next")).servers()
	for name, want := range map[string]string{"kurz-redirect": "kurz:next", "kurz-create": "kurz@" + digest, "kurz-analytics": "kurz@" + digest} {
		if got := podOf(t, after.named(t, name)).Spec.Containers[0].Image; got != want {
			t.Errorf("%s runs %s, want %s", name, got, want)
		}
		if restarts := podText(t, before.named(t, name)) != podText(t, after.named(t, name)); restarts != (name == "kurz-redirect") {
			t.Errorf("a new version of the edge restarts %s: %t", name, restarts)
		}
	}
}

func TestEachPartHasItsOwnAccountAndOnlyItsSecrets(t *testing.T) {
	all := render(t, splitLeast.
		set("secrets.cdn-purge-token.name=cdn,secrets.cdn-purge-token.key=token").
		set("secrets.web-risk-key.name=google,secrets.web-risk-key.key=key")).workloads()
	for name, want := range map[string][]string{
		"kurz-provision": {"KURZ_ADMIN_KEY"},
		"kurz-redirect":  {"KURZ_SERVICE_KEY"},
		"kurz-analytics": {"KURZ_SERVICE_KEY"},
		"kurz-create":    {"KURZ_CDN_PURGE_TOKEN", "KURZ_SERVICE_KEY", "KURZ_WEB_RISK_KEY"},
	} {
		pod := podOf(t, all.named(t, name)).Spec
		var got []string
		for _, v := range pod.Containers[0].Env {
			if v.From.Secret != nil {
				got = append(got, v.Name)
			}
		}
		if pod.ServiceAccount != name || !slices.Equal(got, want) {
			t.Errorf("%s runs as %s with %q, want %q", name, pod.ServiceAccount, got, want)
		}
	}
}

func TestEdgeGetsRoomForItsCacheAndSpill(t *testing.T) {
	pod := podOf(t, render(t, splitLeast.set("settings.cache-size=1GiB,settings.spill-size=4GiB")).servers().named(t, "kurz-redirect")).Spec
	requests := pod.Containers[0].Resources.Requests
	if requests["memory"] != "1408Mi" || requests["ephemeral-storage"] != "5184Mi" || pod.Volumes[0].EmptyDir.Limit != "5184Mi" {
		t.Errorf("the edge asks for %v, and may fill %s", requests, pod.Volumes[0].EmptyDir.Limit)
	}
}

func TestAutoscalersOwnTheReplicas(t *testing.T) {
	all := render(t, splitFull)
	scaled := map[string]string{}
	for _, m := range all.of("HorizontalPodAutoscaler") {
		target := spec[struct {
			Target struct{ Kind, Name string } `yaml:"scaleTargetRef"`
		}](t, m).Target
		scaled[target.Name] = target.Kind
	}
	for name, want := range map[string]struct {
		kind     string
		replicas int
	}{"kurz-redirect": {"Rollout", 0}, "kurz-analytics": {"Deployment", 0}, "kurz-create": {"", 4}} {
		workload := all.servers().named(t, name)
		replicas := spec[struct{ Replicas int }](t, workload).Replicas
		if scaled[name] != want.kind || replicas != want.replicas || want.kind != "" && workload.Kind != want.kind {
			t.Errorf("the %s %s has %d replicas and is scaled as %q, want %v", workload.Kind, name, replicas, scaled[name], want)
		}
	}
}

func TestStrangersReachOnlyThePublicPorts(t *testing.T) {
	all := render(t, splitLeast)
	for name, want := range map[string][]int{"kurz-redirect": {8080, 8082}, "kurz-create": {8081, 8082}, "kurz-analytics": nil} {
		policy := spec[policySpec](t, all.of("NetworkPolicy").named(t, name))
		var open []int
		for _, rule := range policy.Ingress {
			if len(rule.From) == 0 {
				open = append(open, rule.Ports[0].Port)
			}
		}
		slices.Sort(open)
		if !slices.Equal(open, want) || !policy.Pods.Labels.selects(podOf(t, all.servers().named(t, name)).Metadata.Labels) {
			t.Errorf("the policy of %s selects %v and opens %v to all, want %v", name, policy.Pods.Labels, open, want)
		}
	}
}

func TestIngressesLeadToPortsOfServices(t *testing.T) {
	all := render(t, singleFull.set("ingress.api.enabled=true,ingress.api.hosts={console.example}"))
	type backend struct {
		Service struct {
			Name string
			Port struct{ Name string }
		}
	}
	type path struct {
		Path    string
		Type    string `yaml:"pathType"`
		Backend backend
	}
	type rule struct {
		Host string
		HTTP struct{ Paths [1]path }
	}
	for name, want := range map[string][2]string{"kurz-edge": {"sho.example", "edge"}, "kurz-api": {"console.example", "api"}} {
		r := spec[struct{ Rules [1]rule }](t, all.of("Ingress").named(t, name)).Rules[0]
		to := r.HTTP.Paths[0].Backend.Service
		ports := spec[serviceSpec](t, all.of("Service").named(t, to.Name)).Ports
		if r.Host != want[0] || !slices.ContainsFunc(ports, func(p servicePort) bool { return p.Name == to.Port.Name && p.Target == want[1] }) {
			t.Errorf("%s sends %s to %v, want %v", name, r.Host, to, want)
		}
		// Route 53 asks for /health/region through the edge's.
		if p := r.HTTP.Paths[0]; p.Path != "/" || p.Type != "Prefix" {
			t.Errorf("%s routes only the %s path %s", name, p.Type, p.Path)
		}
	}
}

func TestPrometheusScrapesEachPodOnce(t *testing.T) {
	all := render(t, splitFull)
	monitor := spec[struct {
		Selector  selector
		Endpoints [1]struct{ Port string }
	}](t, all.of("ServiceMonitor")[0])
	for _, workload := range all.servers() {
		var targets []string
		for _, m := range all.of("Service") {
			service := spec[serviceSpec](t, m)
			for _, port := range service.Ports {
				if monitor.Selector.Labels.selects(m.Metadata.Labels) && port.Name == monitor.Endpoints[0].Port && service.Selector.selects(podOf(t, workload).Metadata.Labels) {
					targets = append(targets, port.Target)
				}
			}
		}
		if !slices.Equal(targets, []string{"ops"}) {
			t.Errorf("%s is scraped on %q", workload.Metadata.Name, targets)
		}
	}

	dashboard, err := os.ReadFile(chartDir + "/monitoring/dashboard.json")
	rigtest.Check(t, err)
	if all.of("ConfigMap")[0].Data["kurz.json"] != string(dashboard) {
		t.Error("the ConfigMap does not hold the dashboard as it is")
	}
}

func TestScheduledBackupsAreSetThroughTheChart(t *testing.T) {
	for _, c := range []struct {
		base         values
		workload, to string
	}{{singleLeast, "kurz-single", "/data/backups"}, {splitLeast, "kurz-create", "s3://backups/kurz"}} {
		all := render(t, c.base.set("settings.backup-to="+c.to+",settings.backup-every=6h,settings.backup-keep=28"))
		container := podOf(t, all.servers().named(t, c.workload)).Spec.Containers[0]
		for flag, want := range map[string]string{"backup-to": c.to, "backup-every": "6h", "backup-keep": "28"} {
			if got := container.flag(flag); got != want {
				t.Errorf("%s has --%s=%s, want %s", c.workload, flag, got, want)
			}
		}
	}
}
