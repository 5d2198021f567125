package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoregistry"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
)

// anyKeyIs accepts every key as the same caller.
type anyKeyIs auth.Caller

func (c anyKeyIs) Verify(context.Context, auth.Credential) (auth.Caller, error) {
	return auth.Caller(c), nil
}

func chainFor(caller auth.Caller, rates ratelimit.Rates, log *slog.Logger) *chain {
	c := newChain(newGuard(anyKeyIs(caller), ""), log)
	c.rates = ratelimit.New(rates, nil, log)
	return c
}

func memberWith(scopes ...auth.Scope) auth.Caller {
	return auth.Caller{KeyID: "k", Workspace: "w", Scopes: scopes}
}

// passThrough sends a request through c to a handler that runs inside.
func passThrough(t *testing.T, c *chain, info grpc.UnaryServerInfo, request any, inside ...func(context.Context)) *status.Status {
	t.Helper()
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(keyMetadata, "key"))
	_, err := c.unary(ctx, request, &info, func(ctx context.Context, _ any) (any, error) {
		for _, f := range inside {
			f(ctx)
		}
		return nil, nil
	})
	return status.Convert(err)
}

func TestEveryMethodAdmitsOnlyItsScope(t *testing.T) {
	needs := map[string]string{}
	for need, names := range map[string]string{
		"links:write": "CreateLink BatchCreateLinks BatchUpdateLinks BatchDeleteLinks UpdateLink DeleteLink RestoreLink HandOnLinks ImportLinks RevokeReport",
		"links:read":  "GetLink LookUpLink ListLinks ListTags GetLinkQr Resolve ExportLinks ListOwners",
		"stats:read":  "GetLinkStats GetWorkspaceStats ExportStats ListClicks ExportClicks ListMisses ExportMisses WatchClicks ListReports",
		"workspace:admin": "GetWorkspace UpdateWorkspace CreateKey ListKeys RevokeKey CreateDomain UpdateDomain CreateWebhook ListWebhooks DeleteWebhook ListWebhookDeliveries ListAuditEvents " +
			"CreateInvitation ListInvitations RevokeInvitation ListMembers UpdateMember RemoveMember PurgeLink",
		"admin key":              "BlockLink UnblockLink CreateWorkspace DeleteWorkspace RotateAdminKey ListWorkspaces RetireDomain CreateBackup ListUsers UpdateUser DeleteUser",
		"stats:read links:write": "CreateReport",
		"nothing":                "ListDomains GetCaller",
		"conversions:write":      "CreateConversion",
	} {
		for name := range strings.FieldsSeq(names) {
			needs[name] = need
		}
	}
	callers := []auth.Caller{{Admin: true}, memberWith(), memberWith(auth.AllScopes()...)}
	for _, scope := range auth.AllScopes() {
		callers = append(callers, memberWith(scope))
	}
	var methods []string
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := 0; file.Package() == "kurz.v1" && j < service.Methods().Len(); j++ {
				methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
	}
	if len(methods) != len(needs) {
		t.Errorf("the protos have %d methods, and this test knows %d", len(methods), len(needs))
	}
	for _, caller := range callers {
		c := chainFor(caller, ratelimit.Rates{}, slog.New(slog.DiscardHandler))
		for _, method := range methods {
			need := needs[method[strings.LastIndex(method, "/")+1:]]
			got := passThrough(t, c, grpc.UnaryServerInfo{FullMethod: method}, nil)
			if scopes := strings.Fields(need); strings.Count(need, ":") > 1 {
				// The refusal names the first scope that the caller lacks.
				need = scopes[max(0, slices.IndexFunc(scopes, func(s string) bool { return !caller.Has(auth.Scope(s)) }))]
			}
			if caller.Admin || need == "nothing" || slices.Contains(caller.Scopes, auth.Scope(need)) {
				if got.Code() != codes.OK {
					t.Errorf("%s by %+v: %v", method, caller, got)
				}
			} else if got.Code() != codes.PermissionDenied || !strings.Contains(got.Message(), need) {
				t.Errorf("%s by %+v: got %v, want a refusal that names %s", method, caller, got, need)
			}
		}
		if got := passThrough(t, c, grpc.UnaryServerInfo{FullMethod: "/kurz.v1.LinkService/New"}, nil); got.Code() != codes.PermissionDenied {
			t.Errorf("an unlisted method by %+v: %v", caller, got)
		}
	}
}

func TestBatchIsChargedItsRowsAndAliases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := chainFor(memberWith(auth.LinksWrite), ratelimit.Rates{Key: 6, Alias: 2}, slog.New(slog.DiscardHandler))
		for i, step := range []struct {
			rows, aliases int
			want          codes.Code
			says          string
			retry         time.Duration
		}{
			{7, 0, codes.ResourceExhausted, "can never fit", 0},
			{3, 3, codes.ResourceExhausted, "can never fit", 0},
			{1001, 0, codes.InvalidArgument, "links", 0},
			{3, 2, codes.OK, "", 0},
			{1, 1, codes.ResourceExhausted, "--alias-rate", 30 * time.Second},
			{3, 0, codes.OK, "", 0},
			{2, 0, codes.ResourceExhausted, "--key-rate", 20 * time.Second},
		} {
			batch := &kurzv1.BatchCreateLinksRequest{}
			for row := range step.rows {
				batch.Links = append(batch.Links, &kurzv1.CreateLinkRequest{Url: "example.com"})
				if row < step.aliases {
					batch.Links[row].Alias = "a"
				}
			}
			got := passThrough(t, c, grpc.UnaryServerInfo{FullMethod: kurzv1.LinkService_BatchCreateLinks_FullMethodName}, batch)
			if retry := RetryDelay(got.Err()); got.Code() != step.want || !strings.Contains(got.Message(), step.says) || retry != step.retry {
				t.Errorf("step %d: got %v and a retry in %v, want %+v", i, got, retry, step)
			}
		}
	})
}

func TestDryRunIsLimitedApartFromTheImportThatFollowsIt(t *testing.T) {
	for _, rates := range []ratelimit.Rates{{Key: 2, Create: 2}, {Workspace: 2}, {Alias: 2}} {
		synctest.Test(t, func(t *testing.T) {
			chain := chainFor(memberWith(auth.LinksWrite), rates, slog.New(slog.DiscardHandler))
			for i, step := range []struct {
				dryRun bool
				want   codes.Code
			}{{true, codes.OK}, {true, codes.ResourceExhausted}, {false, codes.OK}, {false, codes.ResourceExhausted}} {
				request := &kurzv1.ImportLinksRequest{DryRun: step.dryRun, Links: slices.Repeat([]*kurzv1.PortableLink{{Url: "example.com", Code: "a"}}, 2)}
				got := passThrough(t, chain, grpc.UnaryServerInfo{FullMethod: kurzv1.TransferService_ImportLinks_FullMethodName}, request)
				if got.Code() != step.want {
					t.Errorf("%+v, step %d: got %v, want %v", rates, i, got, step.want)
				}
			}
		})
	}
}

func TestImportIsChargedItsRowsAndItsCodesUnlessByAnAdmin(t *testing.T) {
	for _, c := range []struct {
		scope auth.Scope
		rows  int
		says  string
	}{{auth.LinksRead, 2, ""}, {auth.LinksRead, 3, "--alias-rate"}, {auth.WorkspaceAdmin, 6, ""}, {auth.WorkspaceAdmin, 7, "--key-rate"}} {
		chain := chainFor(memberWith(auth.LinksWrite, c.scope), ratelimit.Rates{Key: 6, Alias: 2}, slog.New(slog.DiscardHandler))
		request := &kurzv1.ImportLinksRequest{Links: slices.Repeat([]*kurzv1.PortableLink{{Url: "example.com", Code: "a"}}, c.rows)}
		got := passThrough(t, chain, grpc.UnaryServerInfo{FullMethod: kurzv1.TransferService_ImportLinks_FullMethodName}, request)
		if (got.Code() == codes.OK) != (c.says == "") || !strings.Contains(got.Message(), c.says) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestForwardedCallIsChargedOnlyWhereItIsAnswered(t *testing.T) {
	c := chainFor(memberWith(auth.StatsRead), ratelimit.Rates{Key: 1}, slog.New(slog.DiscardHandler))
	forwarder := &struct{ Forwarding }{}
	for i, step := range []struct {
		server any
		want   codes.Code
	}{{forwarder, codes.OK}, {nil, codes.OK}, {forwarder, codes.OK}, {nil, codes.ResourceExhausted}} {
		info := grpc.UnaryServerInfo{Server: step.server, FullMethod: kurzv1.AnalyticsService_GetLinkStats_FullMethodName}
		if got := passThrough(t, c, info, nil); got.Code() != step.want {
			t.Errorf("step %d: got %v, want %v", i, got, step.want)
		}
	}
}

func TestClientsWaitLongerThanServersAllow(t *testing.T) {
	conn, err := grpc.NewClient("passthrough:///unused", append(dialOptions(insecure.NewCredentials(), ""),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported }))...)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// A connection applies its configuration with its first call.
	_, _ = kurzv1.NewLinkServiceClient(conn).GetLink(t.Context(), &kurzv1.GetLinkRequest{})

	for method := range policies {
		if method == kurzv1.ClickService_WatchClicks_FullMethodName || method == kurzv1.BackupService_CreateBackup_FullMethodName {
			if waits := conn.GetMethodConfig(method).Timeout; waits != nil {
				t.Errorf("a client ends the stream %s after %v", method, *waits)
			}
			continue
		}
		want := 8 * time.Second
		const long = "BatchCreateLinks BatchUpdateLinks BatchDeleteLinks PurgeLink HandOnLinks ImportLinks ExportLinks UpdateWorkspace DeleteWorkspace DeleteUser"
		if slices.Contains(strings.Fields(long), path.Base(method)) {
			want = time.Minute
		}
		synctest.Test(t, func(t *testing.T) {
			var allowed time.Duration
			c := chainFor(auth.Caller{Admin: true}, ratelimit.Rates{}, slog.New(slog.DiscardHandler))
			passThrough(t, c, grpc.UnaryServerInfo{FullMethod: method}, nil, func(ctx context.Context) {
				deadline, _ := ctx.Deadline()
				allowed = time.Until(deadline)
			})
			if allowed != want {
				t.Errorf("the server allows %s %v, want %v", method, allowed, want)
			}
		})
		// No service calls Resolve.
		if waits := conn.GetMethodConfig(method).Timeout; !strings.HasSuffix(method, "/Resolve") && (waits == nil || *waits <= want) {
			t.Errorf("a client does not wait over %v for %s", want, method)
		}
	}
}

func TestFailedPartsHideTheirCauseAndLogItOnce(t *testing.T) {
	var log strings.Builder
	c := chainFor(auth.Caller{Admin: true}, ratelimit.Rates{}, slog.New(slog.NewTextHandler(&log, nil)))
	passThrough(t, c, grpc.UnaryServerInfo{FullMethod: kurzv1.LinkService_BatchCreateLinks_FullMethodName}, nil, func(ctx context.Context) {
		if got := Status(ctx, Invalid("url", "is bad")); got.Code() != codes.InvalidArgument {
			t.Errorf("a refusal became %v", got)
		}
		for range 3 {
			if got := Status(ctx, errors.New("table on fire")); got.Code() != codes.Internal || strings.Contains(got.Message(), "fire") {
				t.Errorf("a failure became %v", got)
			}
		}
	})
	if strings.Count(log.String(), "table on fire") != 1 {
		t.Errorf("want the cause once in:\n%s", &log)
	}
}
