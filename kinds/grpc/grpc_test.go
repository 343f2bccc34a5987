package grpc

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	healthserver "google.golang.org/grpc/health"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/watcherctl/watcherctl/internal/connect"
	"github.com/watcherctl/watcherctl/internal/connect/tlstest"
	"github.com/watcherctl/watcherctl/internal/eventually"
	"github.com/watcherctl/watcherctl/internal/fields"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/grpc/spec"
	"github.com/watcherctl/watcherctl/kinds/internal/localtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type server struct {
	*grpc.Server
	net.Listener
	accepted atomic.Int32
}

func (s *server) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err == nil {
		s.accepted.Add(1)
	}
	return conn, err
}

func (s *server) settings() spec.Settings { return spec.Settings{Address: s.Addr().String()} }

// serve listens at the address, or at a new one. service may be nil.
func serve(t *testing.T, address string, service health.HealthServer, options ...grpc.ServerOption) *server {
	s := &server{Server: grpc.NewServer(options...)}
	eventually.Works(t, func() (err error) {
		s.Listener, err = net.Listen("tcp", cmp.Or(address, "127.0.0.1:0"))
		return err
	})
	if service != nil {
		health.RegisterHealthServer(s, service)
	}
	go func() { _ = s.Serve(s) }()
	t.Cleanup(s.Stop)
	return s
}

// checkOnly is a health service without Watch.
type checkOnly struct {
	health.UnimplementedHealthServer
	check func(context.Context) (servingStatus, error)
}

func (c checkOnly) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	got, err := c.check(ctx)
	return &health.HealthCheckResponse{Status: got}, err
}

func open(t *testing.T, p kind.Poller, settings spec.Settings) (kind.Reader, localtest.Wakes) {
	wakes := make(localtest.Wakes, 1)
	r := p.Open(localtest.Source(settings), wakes.Wake)
	t.Cleanup(r.Close)
	return r, wakes
}

// outcome gives a read's status, or its error's class and message.
func outcome(ctx context.Context, r kind.Reader) string {
	answer, err := r.Read(ctx, time.Now())
	if err != nil {
		return fmt.Sprint(kind.AsFailure(err).Class, ": ", err)
	}
	return fmt.Sprint(answer.Values["status"])
}

func expect(t *testing.T, r kind.Reader, want string) {
	t.Helper()
	if got := outcome(t.Context(), r); !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReadersShareAConnectionAndAreWoken(t *testing.T) {
	service := healthserver.NewServer()
	s, p := serve(t, "", service), newPoller(localtest.Env())
	settings := s.settings()
	settings.Service = "shop"
	first, firstWakes := open(t, p, settings)
	second, secondWakes := open(t, p, settings)
	expect(t, first, "absent: NotFound")
	expect(t, second, "absent: NotFound")
	for _, next := range []servingStatus{health.HealthCheckResponse_NOT_SERVING, health.HealthCheckResponse_SERVING} {
		service.SetServingStatus("shop", next)
		firstWakes.Await(t)
		secondWakes.Await(t)
		expect(t, first, next.String())
	}
	if n := s.accepted.Load(); n != 1 {
		t.Errorf("%d connections", n)
	}
}

func TestAServerWithoutWatchIsPolled(t *testing.T) {
	var calls atomic.Int32
	s := serve(t, "", checkOnly{check: func(context.Context) (servingStatus, error) { return servingStatus(calls.Add(1)), nil }})
	r, _ := open(t, newPoller(localtest.Env()), s.settings())
	for _, want := range []string{"SERVING", "NOT_SERVING", "absent"} {
		expect(t, r, want)
	}
}

func TestAGracefulStopIsNotHeldUpAndARestartIsFound(t *testing.T) {
	watching := make(chan struct{}, 1)
	s := serve(t, "", healthserver.NewServer(), grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		watching <- struct{}{}
		return next(srv, stream)
	}))
	r, wakes := open(t, newPoller(localtest.Env()), s.settings())
	expect(t, r, "SERVING")
	<-watching
	s.GracefulStop()
	expect(t, r, "unreachable: failed while making the connection")

	service := healthserver.NewServer()
	serve(t, s.Addr().String(), service)
	expect(t, r, "SERVING")
	select {
	case <-wakes: // for the lost connection
	default:
	}
	service.Shutdown()
	wakes.Await(t)
	expect(t, r, "NOT_SERVING")
}

func TestAConnectionIsKeptThatIsNotYetReportedReady(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{Server: grpc.NewServer(), Listener: listener}
	health.RegisterHealthServer(s, healthserver.NewServer())
	t.Cleanup(s.Stop)
	opened, wakes := open(t, newPoller(localtest.Env()), s.settings())
	r := opened.(*reader)
	r.join(s.settings())
	c, err := dial(t.Context(), r.env, s.settings(), connect.TLSFiles{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.release()
	c.channel.Connect()
	c.channel.WaitForStateChange(t.Context(), connectivity.Idle)
	r.group.keep(c, health.HealthCheckResponse_NOT_SERVING)
	go func() { _ = s.Serve(s) }()
	wakes.Await(t)
}

func TestWithNoRoomNoConnectionIsKept(t *testing.T) {
	env, s := localtest.Env(), serve(t, "", healthserver.NewServer())
	limits := kind.Shared(env, func() *turn.Limits { return turn.NewLimits(turn.System{Descriptors: 8}) })
	for n := 0; limits.Streams.TryTake(fmt.Sprint(n), 1) != nil; n++ {
	}
	r, _ := open(t, newPoller(env), s.settings())
	expect(t, r, "SERVING")
	expect(t, r, "SERVING")
	if n := s.accepted.Load(); n != 2 {
		t.Errorf("%d connections for 2 reads", n)
	}
}

func TestClasses(t *testing.T) {
	p := newPoller(localtest.Env())
	for code, want := range map[codes.Code]string{
		codes.Unauthenticated: "denied", codes.PermissionDenied: "denied", codes.ResourceExhausted: "throttled",
		codes.Unavailable: "unreachable", codes.Internal: "unreachable", codes.InvalidArgument: "broken",
	} {
		s := serve(t, "", checkOnly{check: func(context.Context) (servingStatus, error) { return 0, status.Error(code, "why") }})
		r, _ := open(t, p, s.settings())
		expect(t, r, fmt.Sprint(want, ": ", code, ": why"))
	}
	r, _ := open(t, p, serve(t, "", nil).settings())
	expect(t, r, "broken: the server lacks the health service")

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	r, _ = open(t, p, spec.Settings{Address: web.Listener.Addr().String()})
	expect(t, r, "broken: the server speaks HTTP/1")
}

func TestATimeOutNamesTheStage(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	s := serve(t, "", checkOnly{check: func(call context.Context) (servingStatus, error) {
		cancel(context.DeadlineExceeded)
		<-call.Done()
		return 0, call.Err()
	}})
	r, _ := open(t, newPoller(localtest.Env()), s.settings())
	if got, want := outcome(ctx, r), "unreachable: timed out while waiting for the answer to the query"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTLS(t *testing.T) {
	ca := tlstest.NewCA(t)
	config, client := ca.Issue(t).Server(), ca.Issue(t)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, ca.Pool()
	s := serve(t, "", healthserver.NewServer(), grpc.Creds(credentials.NewTLS(config)))
	p := newPoller(localtest.Env())
	for settings, want := range map[fields.TLS]string{
		{CAFile: ca.CertFile, CertFile: client.CertFile, KeyFile: client.KeyFile}: "SERVING",
		{Insecure: true, CertFile: client.CertFile, KeyFile: client.KeyFile}:      "SERVING",
		{CAFile: tlstest.NewCA(t).CertFile}:                                       "broken: failed while in the TLS handshake",
		{CAFile: ca.CertFile}:                                                     "broken: failed while in the TLS handshake: remote error: tls: certificate required",
		{}:                                                                        "unreachable: failed while waiting for the server to begin HTTP/2: the server hung up; if it needs TLS",
	} {
		r, _ := open(t, p, spec.Settings{Address: s.Addr().String(), TLS: settings})
		// The server's reset can overtake its alert.
		eventually.Works(t, func() error {
			if got := outcome(t.Context(), r); !strings.HasPrefix(got, want) {
				return fmt.Errorf("%+v: got %s, want %s", settings, got, want)
			}
			return nil
		})
	}
}
