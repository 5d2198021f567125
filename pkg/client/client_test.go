package client_test

import (
	"context"
	"crypto/rand"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, address, key string) *client.Client {
	kurz, err := client.New(address, client.Options{Key: key})
	check(t, err)
	t.Cleanup(func() { _ = kurz.Close() })
	return kurz
}

// connectLosing returns a client whose first calls reach the server, and lose their replies.
func connectLosing(t *testing.T, lost int64) *client.Client {
	server, err := grpc.NewClient(serverAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	var calls atomic.Int64
	proxy := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		// An empty message carries any other as unknown fields.
		var request, reply emptypb.Empty
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(stream)
		md, _ := metadata.FromIncomingContext(stream.Context())
		if err := server.Invoke(metadata.NewOutgoingContext(stream.Context(), md), method, &request, &reply); err != nil {
			return err
		}
		if calls.Add(1) <= lost {
			return status.Error(codes.Unavailable, "the reply was lost")
		}
		return stream.SendMsg(&reply)
	}))
	return connect(t, listen(t, proxy), apiKey)
}

func listen(t *testing.T, server *grpc.Server) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func TestRetriedCreateMakesOneLink(t *testing.T) {
	for name, ctx := range map[string]context.Context{"no key": t.Context(), "an empty key": client.WithIdempotencyKey(t.Context(), "")} {
		kurz, url := connectLosing(t, 2), "https://example.com/"+rand.Text()
		_, err := kurz.Shorten(ctx, url)
		check(t, err)
		made := 0
		for link, err := range kurz.Links(t.Context(), nil) {
			if check(t, err); link.GetUrl() == url {
				made++
			}
		}
		if made != 1 {
			t.Errorf("with %s, %d links were made", name, made)
		}
	}
}

func TestUpdateIsNotRetried(t *testing.T) {
	link, err := connect(t, serverAddress, apiKey).Shorten(t.Context(), "https://example.com/")
	check(t, err)
	_, err = connectLosing(t, 1).UpdateLink(t.Context(), &kurzv1.UpdateLinkRequest{Code: link.GetCode(), Link: &kurzv1.LinkChanges{Disabled: true}})
	if status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestBatchDeleteIsRetriedAndBatchUpdateIsNot(t *testing.T) {
	_, err := connectLosing(t, 1).BatchDeleteLinks(t.Context(), &kurzv1.BatchDeleteLinksRequest{Links: []*kurzv1.LinkName{{Code: "none"}}})
	check(t, err)
	_, err = connectLosing(t, 1).BatchUpdateLinks(t.Context(), &kurzv1.BatchUpdateLinksRequest{Links: []*kurzv1.LinkUpdate{{Code: "none"}}})
	if status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestCreateWithoutAKeyIsNotRetried(t *testing.T) {
	_, err := connectLosing(t, 1).LinkServiceClient.CreateLink(t.Context(), &kurzv1.CreateLinkRequest{Url: "https://example.com/"})
	if status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestReadIsRetried(t *testing.T) {
	_, err := connectLosing(t, 1).GetCaller(t.Context(), &kurzv1.GetCallerRequest{})
	check(t, err)
}

// deadlines is a server that replies with the time left until its call's deadline.
type deadlines struct {
	kurzv1.UnimplementedControlServiceServer
}

func (deadlines) UpdateWorkspace(ctx context.Context, _ *kurzv1.UpdateWorkspaceRequest) (*kurzv1.Workspace, error) {
	deadline, _ := ctx.Deadline()
	return &kurzv1.Workspace{DefaultExpiry: durationpb.New(time.Until(deadline))}, nil
}

func TestSettingAQuotaHasTheMinuteThatTheServerAllows(t *testing.T) {
	server := grpc.NewServer()
	kurzv1.RegisterControlServiceServer(server, deadlines{})
	w, err := connect(t, listen(t, server), apiKey).UpdateWorkspace(t.Context(), &kurzv1.UpdateWorkspaceRequest{})
	if left := w.GetDefaultExpiry().AsDuration(); err != nil || left < time.Minute {
		t.Errorf("the call had %v, and got %v", left, err)
	}
}

func TestInnerIdempotencyKeyReplacesTheOuter(t *testing.T) {
	kurz, key := connect(t, serverAddress, apiKey), rand.Text()
	first, err := kurz.Shorten(client.WithIdempotencyKey(client.WithIdempotencyKey(t.Context(), "outer"), key), "https://example.com/")
	check(t, err)
	again, err := kurz.Shorten(client.WithIdempotencyKey(t.Context(), key), "https://example.com/")
	check(t, err)
	if first.GetCode() != again.GetCode() {
		t.Error("one key made two links")
	}
}

func TestLinksStopsAfterAnError(t *testing.T) {
	var errs []error
	for _, err := range connect(t, serverAddress, "wrong").Links(t.Context(), nil) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || status.Code(errs[0]) != codes.Unauthenticated {
		t.Errorf("got %v", errs)
	}
}
