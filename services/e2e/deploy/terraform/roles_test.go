package terraform

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// here is neither the primary region nor the home.
const here = "eu-west-2"

// makeResources makes what the module would in a region.
func (a *account) makeResources(t *testing.T, s state) {
	for _, table := range tablesIn(t, s, here) {
		// Create the table as a strongly consistent replica arrives, which leaves provision the
		// most to do.
		table.Streamed = table.Streamed && !strings.HasSuffix(table.Name, "-links")
		_, err := dynamodb.NewFromConfig(a.tables.Config()).CreateTable(t.Context(), table.request())
		rigtest.Check(t, err)
	}
	stream := streamIn(t, s, here)
	_, err := kinesis.NewFromConfig(a.streams.Config()).CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: &stream.Name, ShardCount: &stream.Shards})
	rigtest.Check(t, err)

	buckets := a.s3()
	for _, b := range resources[struct{ Bucket, Region string }](t, s, "aws_s3_bucket") {
		if b.Region == here {
			_, err = buckets.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &b.Bucket})
			rigtest.Check(t, err)
			_, err = buckets.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
				Bucket: &b.Bucket, VersioningConfiguration: &s3types.VersioningConfiguration{Status: s3types.BucketVersioningStatusEnabled},
			})
			rigtest.Check(t, err)
			_, err = buckets.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &b.Bucket, Key: new("clicks/day=2020-01-01/kurz-20200101T000000Z-aaaaaaaaaaaaaaaa.parquet")})
			rigtest.Check(t, err)
		}
	}
}

func (a *account) s3() *s3.Client {
	return s3.NewFromConfig(a.buckets.Config(), func(o *s3.Options) { o.UsePathStyle = true })
}

// awaitArchived waits until the archive has a version of a recent file, or until it has none.
func (a *account) awaitArchived(t *testing.T, want bool) {
	bucket := fmt.Sprintf("%s-archive-%s-%s", eventualName, accountID, here)
	eventually.Within(t, eventually.Timeout, func() error {
		all, err := a.s3().ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: &bucket, Prefix: new("clicks/day=")})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(all.Versions, func(v s3types.ObjectVersion) bool { return !strings.Contains(*v.Key, "day=2020") }) != want {
			return fmt.Errorf("the archive has %d versions", len(all.Versions))
		}
		return nil
	})
}

// provisionEverywhere runs the chart's job of each region.
func (a *account) provisionEverywhere(t *testing.T, s state) {
	var first *dynamodb.ScanOutput
	for _, region := range regions {
		kurz(t, append(a.as("provision", region), "KURZ_ADMIN_KEY="+adminKey), append([]string{"provision"}, provisionFlags(t, s, region)...)...)
		stored, err := dynamodb.NewFromConfig(a.tables.Config()).Scan(t.Context(), &dynamodb.ScanInput{TableName: new(eventualName + "-control")})
		if rigtest.Check(t, err); first == nil {
			first = stored
		}
		// Each write gives an item a new token.
		if stored.Count != 2 || !reflect.DeepEqual(stored.Items, first.Items) {
			t.Errorf("after %s the control table has %d items, want the root secret and the admin key's hash as first stored", region, stored.Count)
		}
	}
	agree(t, "the provisioned region", describe(t, a.tables), "the module", plannedFacts(t, s, here))
}

// convertAndErase reports a conversion in a new workspace, and then erases its link and the workspace.
func convertAndErase(t *testing.T, api *rigtest.REST, edge *rigtest.Edge) {
	type created struct{ ID, Code string }
	call := func(method, path, body string, want int) created {
		return rigtest.Decode[created](t, api.Call(t, method, path, body), want)
	}
	id := call(http.MethodPost, "/v1/workspaces", `{"name": "shop"}`, http.StatusCreated).ID
	code := call(http.MethodPost, "/v1/links", fmt.Sprintf(`{"url": "https://example.com/", "track_conversions": true, "workspace_id": %q}`, id), http.StatusCreated).Code
	_, click, _ := strings.Cut(edge.Get(t, code).Location(), "kurz_id=")
	call(http.MethodPost, "/v1/conversions", fmt.Sprintf(`{"click_id": %q, "name": "sale", "external_id": "1", "workspace_id": %q}`, click, id), http.StatusCreated)
	call(http.MethodPost, "/v1/links/"+code+":purge", fmt.Sprintf(`{"workspace_id": %q}`, id), http.StatusOK)
	call(http.MethodPatch, "/v1/workspaces/"+id, `{"suspended": true}`, http.StatusOK)
	call(http.MethodDelete, "/v1/workspaces/"+id, "", http.StatusOK)
}

func TestServicesRunUnderTheirRolesAndUseAllOfThem(t *testing.T) {
	t.Parallel()
	s := mockPlan(t, "eventual")
	a := newAccount(t, s)
	a.makeResources(t, s)
	a.provisionEverywhere(t, s)

	// The other regions' analytics don't exist.
	flags := slices.DeleteFunc(provisionFlags(t, s, here), func(flag string) bool { return strings.HasPrefix(flag, "--analytics-peers") })
	backup := inCheckout(t, "services/e2e/testdata/release-1/backup.kurz")
	kurz(t, a.as("restore", here), slices.Concat([]string{"restore", backup, "--store=dynamodb"}, flags)...)

	service := func(role string) rig.Service { return rig.Service{Instances: 1, Env: a.as(role, here)} }
	d := rigtest.Split(t, rig.SplitOptions{
		AdminKey: adminKey, Args: flags, NoProvision: true, NoRedis: true, Backends: rig.Backends{Dynamo: a.tables, Kinesis: a.streams},
		Create: service("create"), Redirect: service("redirect"), Analytics: service("analytics"),
	})
	api, edge := rigtest.NewREST(adminKey, d.REST()...), rigtest.NewEdge(d.Edges()...)
	l := rigtest.Decode[rigtest.Link](t, api.Call(t, http.MethodPost, "/v1/links", `{"url": "https://example.com/1", "reuse_existing": true}`), http.StatusCreated)
	l = api.Patch(t, l.Code, `{"url": "https://example.com/2"}`)
	edge.Await(t, eventually.Timeout, l.Code, http.StatusFound, l.URL)
	edge.Await(t, eventually.Timeout, "unknown", http.StatusNotFound, "")
	for clicks := range int64(2) {
		edge.Get(t, l.Code)
		api.AwaitClicks(t, eventually.Timeout, l.Code, clicks+1, 0)
	}
	rigtest.Decode[json.RawMessage](t, api.Call(t, http.MethodGet, "/v1/links", ""), http.StatusOK)
	kurz(t, []string{"KURZ_KEY=" + adminKey}, "backup", filepath.Join(t.TempDir(), "backup.kurz"), "--server", d.GRPC()[0])
	a.awaitArchived(t, true)
	if all, filtered := api.Stats(t, l.Code, ""), api.Stats(t, l.Code, "referrer=direct"); filtered.Clicks != all.Clicks {
		t.Errorf("the archive in S3 has %d of the %d clicks", filtered.Clicks, all.Clicks)
	}
	rigtest.Decode[json.RawMessage](t, api.Call(t, http.MethodPost, "/v1/links/"+l.Code+":purge", "{}"), http.StatusOK)
	a.awaitArchived(t, false)
	convertAndErase(t, api, edge)

	usedAll := func(but ...string) error {
		if left := slices.DeleteFunc(a.unused(), func(p string) bool { return slices.Contains(but, p) }); len(left) > 0 {
			return fmt.Errorf("allowed and never needed:\n%s", strings.Join(left, "\n"))
		}
		return nil
	}
	// A process deletes its membership as it stops.
	leaving := permission{"dynamodb:DeleteItem", arnOf(eventualName, here, "state")}
	eventually.Within(t, eventually.Timeout, func() error {
		return usedAll(anyRegion("create", leaving), anyRegion("analytics", leaving))
	})
	rigtest.Check(t, d.Stop(t.Context()))
	rigtest.Check(t, usedAll())
}
