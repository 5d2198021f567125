package e2e_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// flood is many clients that send the same batch at once.
type flood struct {
	name string
	body string
	// keys is how many right keys the clients share. With none they show a wrong one.
	keys             int
	grpc, unfinished bool
}

// BenchmarkFlood reports the server's peak memory and CPU time, and how many calls and redirects
// succeeded. Run it with -benchtime 1x.
func BenchmarkFlood(b *testing.B) {
	longRows := `{"links":` + jsonList(`{"url":"https://example.com/`+strings.Repeat("x", 8300)+`"}`, 1000) + "}"
	fullRows := `{"links":` + jsonList(`{"url":"https://example.com/","tags":`+jsonList(`"a"`, 100)+
		`,"rules":`+jsonList(`{"url":"a.bc","country":"DE"}`, 250)+`,"variants":`+jsonList(`{"url":"a.bc"}`, 45)+"}", 950) + "}"
	wireRows := strings.Repeat("\x0a\x00", maxBody/2)
	for _, f := range []flood{
		{name: "empty-rows/wrong-key", body: emptyRows()},
		{name: "empty-rows/right-keys", body: emptyRows(), keys: 4},
		{name: "unfinished/wrong-key", body: emptyRows(), unfinished: true},
		{name: "unfinished/right-keys", body: emptyRows(), keys: 4, unfinished: true},
		{name: "grpc-empty-rows/wrong-key", body: wireRows, grpc: true},
		{name: "grpc-empty-rows/right-keys", body: wireRows, keys: 4, grpc: true},
		{name: "grpc-unfinished/wrong-key", body: wireRows, grpc: true, unfinished: true},
		{name: "grpc-unfinished/right-keys", body: wireRows, keys: 4, grpc: true, unfinished: true},
		{name: "long-rows/right-keys", body: longRows, keys: 4},
		{name: "full-rows/right-keys", body: fullRows, keys: 4},
	} {
		for _, clients := range []int{1, 64} {
			b.Run(fmt.Sprintf("%s/%d", f.name, clients), func(b *testing.B) { f.run(b, clients) })
		}
	}
}

func (f flood) run(b *testing.B, clients int) {
	d := rigtest.Single(b, rig.SingleOptions{})
	k, p := clientsOf(d), d.Creates[0]
	l, keys := k.api.Create(b, rigtest.NewLink{URL: newURL()}), []string{"wrong"}
	for i := range f.keys {
		created := k.api.Call(b, http.MethodPost, "/v1/keys", `{"scopes":["links:write"]}`)
		keys = append(keys[:i], rigtest.Decode[issuedKey](b, created, http.StatusCreated).Secret)
	}
	limit := time.Minute
	if f.unfinished {
		limit = 5 * time.Second
	}
	ctx, cancel := context.WithTimeout(b.Context(), limit)
	defer cancel()
	var (
		sending  sync.WaitGroup
		accepted atomic.Int64
	)
	_, cpuBefore := usage(b, p.PID())
	for i := range clients {
		sending.Go(func() {
			if f.post(ctx, p.Addrs, keys[i%len(keys)]) {
				accepted.Add(1)
			}
		})
	}
	go func() {
		sending.Wait()
		cancel()
	}()
	var slowest time.Duration
	for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
		began := time.Now()
		if resp := k.edge.Get(b, l.Code); resp.Status != http.StatusFound {
			b.Errorf("the edge answered %s", resp)
		}
		slowest = max(slowest, time.Since(began))
	}
	sending.Wait()
	peak, cpu := usage(b, p.PID())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(cpu-cpuBefore, "cpu-s")
	b.ReportMetric(float64(accepted.Load()), "accepted")
	b.ReportMetric(float64(slowest.Milliseconds()), "slowest-redirect-ms")
}

// post reports whether the batch was accepted. An unfinished one lacks its last byte.
func (f flood) post(ctx context.Context, addrs rig.Addrs, key string) bool {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	defer transport.CloseIdleConnections()
	transport.Protocols.SetHTTP1(!f.grpc)
	transport.Protocols.SetUnencryptedHTTP2(f.grpc)
	target, kind, prefix := addrs.API+"/v1/links:batchCreate", "application/json", []byte(nil)
	if f.grpc {
		target, kind = addrs.GRPC+"/kurz.v1.LinkService/BatchCreateLinks", "application/grpc"
		prefix = binary.BigEndian.AppendUint32([]byte{0}, uint32(len(f.body)))
	}
	body := io.MultiReader(bytes.NewReader(prefix), strings.NewReader(f.body))
	if f.unfinished {
		never, end := io.Pipe()
		defer end.Close()
		defer context.AfterFunc(ctx, func() { end.CloseWithError(ctx.Err()) })()
		body = io.MultiReader(io.LimitReader(body, int64(len(prefix)+len(f.body)-1)), never)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+target, body)
	if err != nil {
		return false
	}
	request.ContentLength = int64(len(prefix) + len(f.body))
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {kind}}
	resp, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK && (!f.grpc || resp.Trailer.Get("Grpc-Status") == "0")
}

// usage returns a process's peak resident MiB, and its CPU seconds so far.
func usage(b *testing.B, pid int) (peak, cpu float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rigtest.Check(b, err)
	_, highWater, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(highWater, &peak)
	rigtest.Check(b, err)

	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	rigtest.Check(b, err)
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	rigtest.Check(b, err)
	return peak / 1024, (user + system) / 100
}
