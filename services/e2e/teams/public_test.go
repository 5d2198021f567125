package teams

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/testenv/certtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

const consoleHost = "admin." + ownHost

func freeAddr(t *testing.T) string {
	addr, hold, err := rig.ReserveAddr()
	rigtest.Check(t, err)
	t.Cleanup(func() { hold.Close() })
	return addr
}

// writeCertificate returns a certificate for hosts, and its two files.
func writeCertificate(t *testing.T, hosts ...string) (c certtest.Certificate, certFile, keyFile string) {
	c, certFile, keyFile = certtest.New(time.Hour, hosts...), filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	rigtest.Check(t, c.Write(certFile, keyFile))
	return c, certFile, keyFile
}

// httpsPort is a client that reaches one address under any name.
type httpsPort struct {
	addr  string
	roots *x509.CertPool
	// serverName, unless empty, is sent in the handshake instead of the URL's host.
	serverName string
	onlyHTTP1  bool
}

func (p httpsPort) open(t *testing.T, method, url, body string, headers ...string) (*http.Response, error) {
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: p.roots, ServerName: p.serverName}, ForceAttemptHTTP2: !p.onlyHTTP1,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, p.addr)
		},
	}
	ctx, cancel := context.WithTimeout(t.Context(), eventually.Timeout)
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	rigtest.Check(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return transport.RoundTrip(request)
}

func (p httpsPort) call(t *testing.T, method, url, body string, headers ...string) rigtest.Response {
	t.Helper()
	resp, err := p.open(t, method, url, body, headers...)
	rigtest.Check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	rigtest.Check(t, err)
	return rigtest.Response{Status: resp.StatusCode, Header: resp.Header, Body: string(text)}
}

func (p httpsPort) get(t *testing.T, url string, headers ...string) rigtest.Response {
	t.Helper()
	return p.call(t, http.MethodGet, url, "", headers...)
}

func (p httpsPort) dial(t *testing.T, name string) *grpc.ClientConn {
	conn, err := grpc.NewClient(p.addr, grpc.WithTransportCredentials(grpccredentials.NewTLS(&tls.Config{RootCAs: p.roots, ServerName: name})))
	rigtest.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func asAdmin(t *testing.T, k *kurz) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), eventually.Timeout)
	t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+k.AdminKey)
}

// awaitLine reads a live feed until a line has text.
func awaitLine(t *testing.T, feed *bufio.Scanner, text string) {
	t.Helper()
	for feed.Scan() {
		if strings.Contains(feed.Text(), text) {
			return
		}
	}
	t.Fatalf("the feed ended without %q: %v", text, feed.Err())
}

// servesGRPC checks calls, errors and a stream, which it returns still open.
func servesGRPC(t *testing.T, k *kurz, conn *grpc.ClientConn) grpc.ServerStreamingClient[kurzv1.Click] {
	t.Helper()
	links := kurzv1.NewLinkServiceClient(conn)
	l, err := links.CreateLink(asAdmin(t, k), &newLink{Url: newURL()})
	rigtest.Check(t, err)
	_, err = links.CreateLink(t.Context(), &newLink{Url: newURL()})
	equal(t, "a call without a key", status.Code(err), codes.Unauthenticated)
	_, err = links.CreateLink(asAdmin(t, k), &newLink{Url: "javascript:1"})
	equal(t, "details of an error", len(status.Convert(err).Details()), 1)
	_, err = links.CreateLink(asAdmin(t, k), &newLink{Url: strings.Repeat("a", 9<<20)})
	contains(t, "a large request", status.Convert(err).Message(), "over the limit of 8 MiB")

	clicks, err := kurzv1.NewClickServiceClient(conn).WatchClicks(asAdmin(t, k), &kurzv1.WatchClicksRequest{Code: l.GetCode()})
	rigtest.Check(t, err)
	// nginx holds a stream's headers back until its first message, so they can't say when to click.
	watched := make(chan string, 1)
	go func() {
		click, err := clicks.Recv()
		watched <- fmt.Sprintf("%s, %v", click.GetCode(), err)
	}()
	eventually.True(t, "a watched click", func() bool {
		k.edge.Get(t, l.GetCode())
		return len(watched) > 0
	})
	equal(t, "the watched click", <-watched, l.GetCode()+", <nil>")
	return clicks
}

func TestOnePortServesTheConsoleAndRedirectsWithACME(t *testing.T) {
	t.Parallel()
	// The CA can reach only the port for plain HTTP, where everything else on the console's name is redirected.
	plain, secure := freeAddr(t), freeAddr(t)
	ca, err := standin.StartACME(t.Context(), plain, freeAddr(t))
	standintest.Check(t, err)
	t.Cleanup(func() { rigtest.Check(t, ca.Close()) })
	const console = "https://" + consoleHost
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{BaseURL: baseURL, Addrs: rig.Addrs{Edge: plain}, Args: []string{
		"--console-url", console, "--edge-tls-addr", secure, "--acme", "--acme-directory", ca.Directory, "--acme-ca", ca.CAFile,
		"--service-key", "between-services",
	}}))
	p, port, key := k.Creates[0], httpsPort{addr: secure, roots: ca.Roots}, "Authorization: Bearer "+k.AdminKey
	eventually.True(t, "both certificates", func() bool { return rigtest.Metric(t, p, "kurz_edge_certificates_missing") == 0 })
	contains(t, "the welcome", p.Log(), "Console      "+console+"/\n", consoleHost+":443 with --tls", console+"/sign-in/once?token=")

	l := linkIn(t, port.call(t, http.MethodPost, console+"/v1/links", toURL(newURL()), key))
	feed, err := port.open(t, http.MethodGet, console+"/v1/clicks", "", key)
	rigtest.Check(t, err)
	defer feed.Body.Close()
	equal(t, "the console's protocol", feed.Proto, "HTTP/2.0")
	equal(t, "a short link", port.get(t, l.GetShortUrl()).Location(), l.GetUrl())
	events := bufio.NewScanner(feed.Body)
	awaitLine(t, events, l.GetCode())

	contains(t, "a shared report", port.get(t, k.admin.share(t, &newReport{Code: l.GetCode()}).GetUrl()).Body, l.GetShortUrl())

	old := httpsPort{addr: secure, roots: ca.Roots, onlyHTTP1: true}
	contains(t, "the console over HTTP/1", old.get(t, console+"/").Body, "Sign in")
	equal(t, "the Bitly API", port.call(t, http.MethodPost, console+"/v4/shorten", `{"long_url": "`+newURL()+`"}`, key).Status/100, 2)
	for _, url := range []string{console + "/" + l.GetCode(), console + "/metrics", console + "/debug/pprof/", baseURL + "/v1/links", baseURL + "/sign-in"} {
		equal(t, url, port.get(t, url, key).Status, http.StatusNotFound)
	}
	for _, host := range []string{consoleHost, "ADMIN." + ownHost + ".:80"} {
		moved := httpsPort{addr: plain}.get(t, "http://"+host+"/"+l.GetCode()+"?a=%2F")
		equal(t, "plain HTTP", moved.Location(), console+"/"+l.GetCode()+"?a=%2F")
	}
	equal(t, "a longer name", httpsPort{addr: plain}.get(t, "http://"+consoleHost+".org/"+l.GetCode()).Location(), l.GetUrl())
	refused(t, k.admin.rest.Call(t, http.MethodPost, "/v1/domains", `{"host": "Admin.sho.example:8443"}`), http.StatusBadRequest, "console")

	conn := port.dial(t, consoleHost)
	clicks := servesGRPC(t, k, conn)
	asService := metadata.AppendToOutgoingContext(t.Context(), "kurz-service-key-bin", "between-services")
	peerMethod := "/" + peerv1.PeerService_ServiceDesc.ServiceName + "/" + peerv1.PeerService_ServiceDesc.Methods[0].MethodName
	equal(t, "a call between services", status.Code(conn.Invoke(asService, peerMethod, &emptypb.Empty{}, &emptypb.Empty{})), codes.Unimplemented)
	reflection, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(asAdmin(t, k))
	rigtest.Check(t, err)
	rigtest.Check(t, reflection.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	services, err := reflection.Recv()
	rigtest.Check(t, err)
	contains(t, "the services", services.String(), "kurz.v1.LinkService")
	lacks(t, "the services", services.String(), "kurz.peer")

	// A quiet feed outlasts the deadline of its last write, and a stop ends every stream with a reason.
	awaitLine(t, events, ": keep-alive")
	rigtest.Stop(t, p)
	for err == nil {
		_, err = clicks.Recv()
	}
	contains(t, "the end of a stream", status.Convert(err).Message(), "stopping")
	_, err = reflection.Recv()
	contains(t, "the end of a stream that the client has not closed", status.Convert(err).Message(), "stopping")
}

func TestOnePortServesTheConsoleWithASharedCertificateAndASettingsFile(t *testing.T) {
	t.Parallel()
	// The CLI must be able to resolve the console's name.
	cert, certFile, keyFile := writeCertificate(t, ownHost, "localhost")
	secure, config := freeAddr(t), filepath.Join(t.TempDir(), "kurz.yaml")
	server := strings.Replace(secure, "127.0.0.1", "localhost", 1)
	configure := func(console string) {
		lines := []string{"console-url: " + console, "edge-tls-addr: " + secure, "edge-tls-cert: " + certFile, "edge-tls-key: " + keyFile}
		rigtest.Check(t, os.WriteFile(config, []byte(strings.Join(lines, "\n")), 0o600))
	}
	configure("https://" + server)
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{BaseURL: baseURL, Args: []string{"--config", config}}))
	l := k.admin.plainLink(t)

	for name, url := range map[string]string{"localhost": l.GetShortUrl(), ownHost: "https://" + server + "/" + l.GetCode()} {
		reused := httpsPort{addr: secure, roots: cert.Roots(), serverName: name}.get(t, url)
		equal(t, url+" on a connection for "+name, reused.Status, http.StatusMisdirectedRequest)
	}
	port := httpsPort{addr: secure, roots: cert.Roots()}
	equal(t, "a short link", port.get(t, l.GetShortUrl()).Location(), l.GetUrl())
	large := `{"url": "` + newURL() + `"` + strings.Repeat(" ", 7<<20) + "}"
	equal(t, "a large body", port.call(t, http.MethodPost, "https://"+server+"/v1/links", large, "Authorization: Bearer "+k.AdminKey).Status, http.StatusCreated)

	for _, args := range [][]string{{"shorten", newURL()}, {"export"}, {"backup", filepath.Join(t.TempDir(), "all.kurz")}} {
		// A client command does not read the servers' file.
		env := []string{"KURZ_SERVER=" + server, "KURZ_TLS_CA=" + certFile, "KURZ_KEY=" + k.AdminKey, "KURZ_CONFIG=missing.yaml"}
		result, err := rig.Command{Program: k.Binaries.Kurz, Args: args, Env: env}.Run(t.Context())
		rigtest.Check(t, err)
		equal(t, "the exit code of "+args[0]+", which said "+result.Stderr, result.ExitCode, 0)
	}

	configure("https://" + k.admin.newDomain(t))
	rigtest.Stop(t, k.Creates[0])
	if k.Creates[0].Start(t.Context()) == nil {
		t.Fatal("the console took over a short domain")
	}
	contains(t, "the log", k.Creates[0].Log(), "is a short domain of this server")
}

func TestEveryServerCommandReadsTheSettingsFile(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		config := filepath.Join(t.TempDir(), "kurz.yaml")
		run := func(text, program string, args ...string) rig.Result {
			rigtest.Check(t, os.WriteFile(config, []byte(text), 0o600))
			result, err := rig.Command{Program: program, Args: args, Env: []string{"KURZ_CONFIG=" + config}, Dir: t.TempDir()}.Run(t.Context())
			rigtest.Check(t, err)
			return result
		}
		for _, p := range []*rig.Process{k.Creates[0], k.Redirects[0], k.Analytics[0]} {
			contains(t, p.Name, run("\nbackup-keep: 0", p.Program, p.Args...).Stderr, config+", line 2: backup-keep: must be at least 1")
		}
		text := "store: embedded\nstream: local\nops-addr: " + k.Creates[0].Addrs.Ops
		contains(t, "provision", run(text, k.Binaries.Kurz, "provision").Stdout, "need no provisioning")
		equal(t, "health", run(text, k.Binaries.Kurz, "health").Stdout, "ready\n")
	})
}
