package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/process"
)

const (
	// keepAliveEvery is well within the 60 seconds that common proxies let a connection idle.
	keepAliveEvery = 15 * time.Second
	// readAhead is how many clicks are buffered, so that they can share a flush.
	readAhead = 256
)

// clickFeed serves WatchClicks as server-sent events.
type clickFeed struct {
	client kurzv1.ClickServiceClient
	errors *errorWriter
}

func (f clickFeed) register(mux *runtime.ServeMux) error {
	return errors.Join(
		mux.HandlePath(http.MethodGet, "/v1/clicks", f.serve),
		mux.HandlePath(http.MethodGet, "/v1/links/{code}/clicks", f.serve),
	)
}

func (f clickFeed) serve(w http.ResponseWriter, r *http.Request, params map[string]string) {
	ctx, cancel := process.CancelOnShutdown(r.Context())
	defer cancel()
	stream, err := f.open(ctx, r, params)
	if err != nil {
		f.errors.write(ctx, nil, nil, w, r, err)
		return
	}
	events, finish := newEventWriter(ctx, w)
	defer finish()

	var (
		clicks    = make(chan *kurzv1.Click, readAhead)
		receiving sync.WaitGroup
	)
	receiving.Go(func() {
		defer close(clicks)
		err = receive(ctx, stream, clicks)
	})
	if forwardClicks(events, clicks) && ctx.Err() == nil {
		events.fail(status.Convert(err).Proto())
	}
	cancel()
	receiving.Wait()
}

// parseQuery fills req from the query, for a route that is not generated.
func parseQuery(r *http.Request, req proto.Message) error {
	err := r.ParseForm()
	if err == nil {
		err = strictQuery{}.Parse(req, r.Form, utilities.NewDoubleArray(nil))
	}
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}

// open returns once the subscription is active.
func (f clickFeed) open(ctx context.Context, r *http.Request, params map[string]string) (kurzv1.ClickService_WatchClicksClient, error) {
	req := &kurzv1.WatchClicksRequest{}
	if err := parseQuery(r, req); err != nil {
		return nil, err
	}
	if code, inPath := params["code"]; inPath {
		req.Code = code
		if code == "" {
			return nil, rpc.NoSuchLink(code)
		}
	}
	stream, err := f.client.WatchClicks(metadata.NewOutgoingContext(ctx, headersOf(ctx).metadata), req)
	if err != nil {
		return nil, err
	}
	return stream, AwaitSubscription(stream)
}

// AwaitSubscription waits until a live feed's subscription is active, or returns the error that refused it.
func AwaitSubscription(stream kurzv1.ClickService_WatchClicksClient) error {
	// A refused stream has no headers, and Recv returns its error.
	header, err := stream.Header()
	if err == nil && header == nil {
		_, err = stream.Recv()
	}
	return err
}

func receive(ctx context.Context, stream kurzv1.ClickService_WatchClicksClient, clicks chan<- *kurzv1.Click) error {
	for {
		c, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case clicks <- c:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// forwardClicks writes clicks until the channel is closed, and then returns true. It returns false if a write
// fails.
func forwardClicks(events *eventWriter, clicks <-chan *kurzv1.Click) bool {
	keepAlive := time.NewTicker(keepAliveEvery)
	defer keepAlive.Stop()
	for err := events.comment("watching"); err == nil; {
		select {
		case <-keepAlive.C:
			err = events.comment("keep-alive")
		case c, more := <-clicks:
			if !more {
				return true
			}
			if err = events.add(c); err == nil && (len(clicks) == 0 || events.full()) {
				err = events.flush()
			}
		}
	}
	return false
}
