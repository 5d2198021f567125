package terraform

import (
	"bytes"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/iam"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

// account simulates the AWS account that the run "eventual" would create. It authorizes each call
// by the planned policy of the role in the caller's access key, with full ARNs. One stand-in serves
// as every region's replica.
type account struct {
	tables, streams *standin.AWS
	buckets         *standin.S3

	t        *testing.T
	url      string
	upstream map[string]http.Handler
	// policies are by access key.
	policies map[string][]permission

	mu sync.Mutex
	// used has the permissions that calls have needed, by role, as anyRegion writes them.
	used map[string]bool
}

var (
	// credential matches the access key, the region and the service that a call is signed for.
	credential = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	regionName = regexp.MustCompile(`eu-[a-z]+-\d`)
)

func anyRegion(role string, p permission) string {
	return role + ": " + p.action + " on " + regionName.ReplaceAllString(p.arn, "REGION")
}

func newAccount(t *testing.T, s state) *account {
	a := &account{
		tables: standintest.Moto(t), streams: standintest.Kinesalite(t), buckets: standintest.S3(t),
		t: t, policies: map[string][]permission{}, used: map[string]bool{},
	}
	for _, role := range roles {
		for _, region := range regions {
			a.policies[role+"@"+region] = plannedPermissions(t, s, eventualName, role, region)
		}
	}
	proxy := func(address string) http.Handler {
		target, err := url.Parse(address)
		rigtest.Check(t, err)
		p := httputil.NewSingleHostReverseProxy(target)
		p.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		return p
	}
	a.upstream = map[string]http.Handler{
		"dynamodb": proxy(a.tables.URL()), "kinesis": proxy(a.streams.URL()), "s3": proxy(a.buckets.URL()),
		"cloudfront": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }),
	}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

// as returns the variables of a process that has a role.
func (a *account) as(role, region string) []string {
	env := append(standin.Env(a.tables, a.streams), "AWS_ACCESS_KEY_ID="+role+"@"+region, "AWS_REGION="+region)
	for _, suffix := range []string{"", "_DYNAMODB", "_DYNAMODB_STREAMS", "_KINESIS"} {
		env = append(env, "AWS_ENDPOINT_URL"+suffix+"="+a.url)
	}
	return env
}

func (a *account) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signed := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	body, err := io.ReadAll(r.Body)
	if err != nil || signed == nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	key, region, service := signed[1], signed[2], signed[3]
	for _, need := range needs(r, body, region, service) {
		if !a.allows(key, need) {
			a.t.Errorf("%s was refused %s on %s", key, need.action, need.arn)
			w.WriteHeader(http.StatusForbidden)
			return
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set("Authorization", strings.Replace(r.Header.Get("Authorization"), "/"+region+"/", "/"+a.tables.Config().Region+"/", 1))
	a.upstream[service].ServeHTTP(w, r)
}

func (a *account) allows(key string, need permission) bool {
	for _, p := range a.policies[key] {
		start, star := strings.CutSuffix(p.arn, "*")
		if p.action == need.action && (p.arn == need.arn || star && strings.HasPrefix(need.arn, start)) {
			role, _, _ := strings.Cut(key, "@")
			a.mu.Lock()
			defer a.mu.Unlock()
			a.used[anyRegion(role, p)] = true
			return true
		}
	}
	return false
}

// unused returns what a role may do and has done in no region.
func (a *account) unused() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	left := map[string]bool{}
	for key, policy := range a.policies {
		role, _, _ := strings.Cut(key, "@")
		for _, p := range policy {
			if text := anyRegion(role, p); !a.used[text] {
				left[text] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(left))
}

// needs returns the permissions that IAM requires for a call. An unknown call needs a permission
// that no policy has. The names of tables and streams are not checked, because the stand-ins have
// no others.
func needs(r *http.Request, body []byte, region, service string) (all []permission) {
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	object, query := "arn:aws:s3:::"+strings.Trim(r.URL.Path, "/"), r.URL.Query()
	switch {
	case service == "dynamodb":
		for _, a := range iam.DynamoAccess(standin.Call{Operation: operation, Body: body}) {
			all = append(all, permission{a.Action, arnOf(eventualName, region, a.Resource)})
		}
	case service == "kinesis":
		all = append(all, permission{"kinesis:" + operation, arnOf(eventualName, region, "clicks")})
	case service == "s3" && r.Method == http.MethodPut:
		all = append(all, permission{"s3:PutObject", object})
	case service == "s3" && query.Has("list-type"):
		all = append(all, permission{"s3:ListBucket", object})
	case service == "s3" && query.Has("versions"):
		all = append(all, permission{"s3:ListBucketVersions", object})
	case service == "s3" && r.Method == http.MethodGet:
		all = append(all, permission{"s3:GetObject", object})
	case service == "s3" && r.Method == http.MethodDelete && query.Has("versionId"):
		all = append(all, permission{"s3:DeleteObjectVersion", object})
	case service == "s3" && query.Has("delete"):
		var request struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(body, &request) // With no keys it is refused below.
		for _, key := range request.Keys {
			all = append(all, permission{"s3:DeleteObject", object + "/" + key})
		}
	case service == "cloudfront" && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/invalidation"):
		all = append(all, permission{"cloudfront:CreateInvalidation", "arn:aws:cloudfront::" + accountID + ":distribution/" + strings.Split(r.URL.Path, "/")[3]})
	}
	if len(all) == 0 {
		return []permission{{service + " " + r.Method, r.URL.String()}}
	}
	return all
}
