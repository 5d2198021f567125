package monitoring

import (
	"fmt"
	"slices"
)

// Values for three quarters of an hour. Whatever changes does so at minute 10.
const (
	zero    = "0+0x45"
	one     = "1+0x45"
	busy    = "0+6000x45"
	rising  = "0+0x9 5+5x35"
	once    = "0+0x9 1+0x35"
	flicker = "0+0x9 1 0+0x35"
)

// lasting returns the scenarios for an alert that fires once a fault has lasted the given minutes,
// and not for a shorter one.
func lasting(a alert, name string, minutes int, fault, blip string) []scenario {
	return []scenario{
		{name: name + " lasts", input: []series{{name, fault}}, at: 10 + minutes, firing: []alert{a}},
		{name: name + " begins", input: []series{{name, fault}}, at: 9 + minutes},
		{name: name + " blips", input: []series{{name, blip}}, at: 10 + minutes, mustNotFire: []string{a.name}},
	}
}

// loss returns the scenarios for an alert that fires at a counter's first increment, and ends a
// quarter of an hour later.
func loss(a alert, name string) []scenario {
	return []scenario{
		{name: name + " steps", input: []series{{name, once}}, at: 10, firing: []alert{a}},
		{name: name + " stepped long ago", input: []series{{name, once}}, at: 26, mustNotFire: []string{a.name}},
		{name: name + " restarts", input: []series{{name, "7+0x9 0+0x9"}}, at: 11},
	}
}

// misses are so many a minute, of which some take over 250 ms.
func misses(perMinute, slow int) []series {
	const name = "kurz_edge_miss_duration_seconds"
	all := counter(interval{45, perMinute})
	return []series{
		{name + `_bucket{le="0.25"}`, counter(interval{45, perMinute - slow})},
		{name + `_bucket{le="0.5"}`, all},
		{name + `_bucket{le="+Inf"}`, all},
		{name + `_count`, all},
	}
}

// lookups are so many a minute, by where they ended.
func lookups(memory, redis, store, unknown int) []series {
	of := func(tier, result string, n int) series {
		return series{fmt.Sprintf("kurz_cache_lookups_total{tier=%q,result=%q}", tier, result), counter(interval{45, n})}
	}
	return []series{of("memory", "hit", memory), of("redis", "hit", redis), of("store", "hit", store), of("store", "miss", unknown)}
}

// certificate expires so many days after the start.
func certificate(days int) []series {
	return []series{{"kurz_edge_certificate_expiry_timestamp_seconds", fmt.Sprintf("%d+0x45", days*86400)}}
}

// backupAge is that of the newest daily backup.
func backupAge(hours int) []series {
	return []series{{"kurz_backup_age_seconds", fmt.Sprintf("%d+0x45", hours*3600)}, {"kurz_backup_interval_seconds", "86400+0x45"}}
}

func creates(recorded, collisions string) []series {
	return []series{{`kurz_create_events_total{outcome="recorded"}`, recorded}, {"kurz_create_code_collisions_total", collisions}}
}

func calls(method, status, values string) series {
	return series{fmt.Sprintf("rpc_server_call_duration_seconds_count{rpc_method=%q,rpc_response_status_code=%q}", method, status), values}
}

// target answers scrapes until minute 10, and then has those values of "up".
func target(instance, up string) []series {
	labels := fmt.Sprintf(`job="any",instance=%q`, instance)
	info := "1+0x9 stale"
	if up == one {
		info = one
	}
	return []series{{`kurz_build_info{program="kurz-redirect",` + labels + "}", info}, {"up{" + labels + "}", up}}
}

const (
	createLink = "kurz.v1.LinkService/CreateLink"
	dies       = "1+0x9 0+0x35"
	leaves     = "1+0x9 stale"
)

var (
	instanceDown = alert{"KurzInstanceDown", `job="any",instance="a"`}
	serviceDown  = alert{"KurzServiceDown", `program="kurz-redirect"`}
)

var faults = slices.Concat(
	lasting(alert{"KurzBreakerOpen", `name="redis"`}, `kurz_breaker_open{name="redis"}`, 1, once, flicker),
	lasting(alert{name: "KurzFallbackReads"}, "kurz_store_fallback_reads_total", 5, rising, once),
	lasting(alert{name: "KurzCutOff"}, "kurz_store_cut_off", 1, once, flicker),
	lasting(alert{name: "KurzRegionUnhealthy"}, "kurz_edge_region_healthy", 1, dies, "1+0x9 0 1+0x35"),
	lasting(alert{name: "KurzStoreDamaged"}, "kurz_store_damaged_files", 1, once, flicker),
	lasting(alert{name: "KurzDiskFull"}, "kurz_store_disk_full", 1, once, flicker),
	lasting(alert{"KurzStoreThrottled", `aws_service="Kinesis",operation="PutRecords"`},
		`kurz_aws_requests_total{aws_service="Kinesis",operation="PutRecords",outcome="throttled"}`, 5, rising, once),
	lasting(alert{name: "KurzFeedStale"}, "kurz_cache_feed_current", 2, dies, "1+0x9 0 1+0x35"),
	lasting(alert{name: "KurzFeedStale"}, "kurz_create_relay_current", 2, dies, "1+0x9 0 1+0x35"),
	lasting(alert{name: "KurzEventsBehind"}, "kurz_changes_unrecorded", 5, "0+0x9 1001+0x35", "1000+0x45"),
	lasting(alert{name: "KurzErasureStuck"}, "kurz_create_oldest_erasure_seconds", 5, "0+0x9 21601+60x35", "21600+0x45"),
	lasting(alert{name: "KurzClicksSpilling"}, "kurz_stream_spill_bytes", 5, rising, flicker),
	lasting(alert{name: "KurzCountingLags"}, "kurz_stream_lag_seconds", 5, "1+0x9 121+60x35", "119+0x45"),
	lasting(alert{name: "KurzCountingLags"}, "kurz_stream_shards_held", 5, dies, "1+0x9 0 1+0x35"),
	lasting(alert{"KurzRegionMissing", `peer="eu-west-1"`}, `kurz_analytics_peer_failures_total{peer="eu-west-1"}`, 5, rising, once),
	lasting(alert{name: "KurzArchiveFailing"}, "kurz_archive_failures_total", 15, "0+0x9 1+1x35", once),
	lasting(alert{"KurzShedding", `class="stats"`}, `kurz_calls_shed_total{class="stats"}`, 5, rising, once),

	loss(alert{name: "KurzEventsLost"}, "kurz_changes_gaps_total"),
	loss(alert{name: "KurzEventsLost"}, `kurz_create_events_total{outcome="lost"}`),
	loss(alert{"KurzDeliveriesGivenUp", `kind="webhook"`}, `kurz_create_deliveries_total{kind="webhook",outcome="given_up"}`),
	loss(alert{"KurzClicksDropped", `reason="buffer_full"`}, `kurz_clicks_dropped_total{reason="buffer_full"}`),
	loss(alert{name: "KurzClicksUnreadable"}, "kurz_stream_bad_records_total"),
	loss(alert{name: "KurzBackupFailed"}, "kurz_backup_failures_total"),
	loss(alert{"KurzPanic", `place="edge"`}, `kurz_panics_total{place="edge"}`),
	loss(alert{name: "KurzArchiveDropped"}, "kurz_archive_dropped_total"),
	loss(alert{name: "KurzCreateCapReached"}, `kurz_limits_refused_total{limit="create-rate"}`),
	loss(alert{"KurzConnectionsFull", `port="rest"`}, `kurz_api_connections_dropped_total{port="rest",reason="idle"}`),

	[]scenario{
		{name: "what is no fault", at: 30, input: []series{
			{`kurz_aws_requests_total{outcome="condition_failed"}`, busy},
			{`kurz_calls_shed_total{class="imports"}`, busy},
			{`kurz_limits_refused_total{limit="key-rate"}`, busy},
			{`kurz_create_deliveries_total{outcome="retried"}`, busy},
			{`kurz_stream_shards_held{instance="spare"}`, zero},
			{`kurz_stream_shards_held{instance="working"}`, one},
		}},
		{name: "one edge of two is stale", at: 5, firing: []alert{{name: "KurzFeedStale"}}, input: []series{
			{`kurz_cache_feed_current{instance="a"}`, zero}, {`kurz_cache_feed_current{instance="b"}`, one},
		}},
		{name: "one cluster of two counts nothing", at: 10, firing: []alert{{"KurzCountingLags", `cluster="b"`}}, input: []series{
			{`kurz_stream_shards_held{cluster="a"}`, one}, {`kurz_stream_shards_held{cluster="b"}`, zero},
		}},

		{name: "2% of misses are very slow", input: misses(1000, 20), at: 20, firing: []alert{{name: "KurzSlowMisses"}}},
		{name: "0.5% of misses are very slow", input: misses(1000, 5), at: 20, mustNotFire: []string{"KurzSlowMisses"}},
		{name: "a few misses, all very slow", input: misses(5, 5), at: 20},
		{name: "no misses", input: misses(0, 0), at: 20},

		{name: "half the links come from the store", input: lookups(4000, 1000, 5000, 0), at: 40, firing: []alert{{name: "KurzHitRateLow"}}},
		{name: "Redis makes up for cold edges", input: lookups(1000, 6000, 3000, 0), at: 40, mustNotFire: []string{"KurzHitRateLow"}},
		{name: "a scanner", input: lookups(9000, 0, 1000, 90_000), at: 40},
		{name: "a quiet site with a cold cache", input: lookups(0, 0, 100, 0), at: 40},

		{name: "codes collide", input: creates("0+1000x45", rising), at: 30, firing: []alert{{name: "KurzCodeCollisions"}}},
		{name: "every code collides", input: creates(zero, rising), at: 30, firing: []alert{{name: "KurzCodeCollisions"}}},
		{name: "chance collisions at a high rate", input: creates("0+600000x45", rising), at: 30, mustNotFire: []string{"KurzCodeCollisions"}},
		{name: "one collision", input: creates("0+1x45", once), at: 30},

		{name: "2% of calls fail", at: 15, firing: []alert{{name: "KurzAPIErrors"}}, input: []series{
			calls(createLink, "OK", busy), calls(createLink, "UNAVAILABLE", "0+120x45"),
		}},
		{name: "failures begin in a new series", at: 20, firing: []alert{{name: "KurzAPIErrors"}}, input: []series{
			calls(createLink, "OK", busy), calls(createLink, "DATA_LOSS", "_x10 500+500x35"),
		}},
		{name: "0.5% of calls fail", at: 15, mustNotFire: []string{"KurzAPIErrors"}, input: []series{
			calls(createLink, "OK", busy), calls(createLink, "INTERNAL", "0+30x45"), calls(createLink, "NOT_FOUND", busy),
		}},
		{name: "a few calls fail", at: 15, input: []series{calls(createLink, "INTERNAL", "0+0.5x45")}},
		{name: "another program's calls fail", at: 15, input: []series{calls("shop.v1.Cart/Add", "INTERNAL", busy)}},

		{name: "two backups are missed", input: backupAge(49), at: 15, firing: []alert{{name: "KurzBackupOverdue"}}},
		{name: "a backup is late", input: backupAge(47), at: 15, mustNotFire: []string{"KurzBackupOverdue"}},

		{name: "a certificate has 13 days left", input: certificate(13), at: 10, firing: []alert{{name: "KurzCertificateExpiring"}}},
		{name: "a certificate has 15 days left", input: certificate(15), at: 10, mustNotFire: []string{"KurzCertificateExpiring"}},
		{name: "no certificate has come yet", input: certificate(0), at: 10},

		{name: "one edge of two dies", input: slices.Concat(target("a", dies), target("b", one)), at: 12, firing: []alert{instanceDown}},
		{name: "the only edge dies", input: target("a", dies), at: 12, firing: []alert{instanceDown, serviceDown}},
		{name: "the only edge leaves discovery", input: target("a", leaves), at: 12, firing: []alert{serviceDown}},
		{
			name: "an edge is scaled away", input: slices.Concat(target("a", leaves), target("b", one)), at: 20,
			mustNotFire: []string{instanceDown.name, serviceDown.name},
		},
		{name: "an edge comes back", at: 20, input: []series{
			{`kurz_build_info{instance="a"}`, "1+0x9 stale _x9 1+0x9"}, {`up{instance="a"}`, "1+0x9 0+0x9 1+0x9"},
		}},
		{name: "another program's target dies", input: append(target("b", one), series{`up{job="any",instance="c"}`, dies}), at: 20},
	},
)

var bare = []scenario{
	{name: "nothing is scraped", input: []series{{"up", one}}, at: 10, firing: []alert{{name: "KurzNotScraped"}}},
	{name: "the one process dies", input: target("a", dies), at: 12, firing: []alert{instanceDown, serviceDown}, mustNotFire: []string{"KurzNotScraped"}},
	{name: "the one process fails", input: append(target("a", one), failing(100, interval{10, 50})...), at: 10, firing: []alert{errorPage}},
}
