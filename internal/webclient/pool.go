// Package webclient makes the HTTP requests of sources and sinks, within a set
// of rights. It keeps credentials with the origin that they were written for,
// and gives every failure its error class.
package webclient

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/watcherctl/watcherctl/internal/connect"
	"github.com/watcherctl/watcherctl/internal/fields"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
)

const maxHeaderBytes = 1 << 20

// Route is the settings that decide how connections are made. The zero Route
// is TCP with the system's roots of trust.
type Route struct {
	// UnixSocket, if set, carries every request, whatever host it names.
	UnixSocket string
	TLS        fields.TLS
	// Streaming probes quiet connections, so that a peer that has vanished is
	// noticed within 15 seconds.
	Streaming bool
}

// Pool shares one Client among all who use the same Route.
type Pool struct {
	env     *kind.Env
	mu      sync.Mutex
	clients map[Route]*Client
}

// NewPool makes an empty pool.
func NewPool(env *kind.Env) *Pool {
	return &Pool{env: env, clients: map[Route]*Client{}}
}

// Client keeps the connections of one Route. It is safe for concurrent use.
type Client struct {
	pool  *Pool
	route Route
	users int // guarded by pool.mu

	// life ends with the last Release, and every connection with it.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	current *transports

	counting sync.Mutex
	// addresses counts the connections and the requests under way, by host:port.
	addresses map[string]int
}

// transports is a client's connections for one version of its TLS files.
type transports struct {
	files connect.TLSFiles
	// sameOrigin serves the origin that the contract names, and crossOrigin all others.
	sameOrigin, crossOrigin *http.Transport
}

// Acquire gives the route's client. Each call needs one Release.
func (p *Pool) Acquire(route Route) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.clients[route]
	if c == nil {
		c = &Client{pool: p, route: route, addresses: map[string]int{}}
		c.life, c.end = context.WithCancel(context.Background())
		p.clients[route] = c
	}
	c.users++
	return c
}

// Route is what the client was acquired for.
func (c *Client) Route() Route { return c.route }

// Release gives the client back, once the caller's requests have ended. The
// last release closes its connections.
func (c *Client) Release() {
	c.pool.mu.Lock()
	c.users--
	last := c.users == 0
	if last {
		delete(c.pool.clients, c.route)
	}
	c.pool.mu.Unlock()
	if last {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.current.closeIdle()
		c.end()
	}
}

func (t *transports) closeIdle() {
	if t != nil {
		t.sameOrigin.CloseIdleConnections()
		t.crossOrigin.CloseIdleConnections()
	}
}

// transports gives the transports for the TLS files as they are now.
func (c *Client) transports() (*transports, error) {
	// The files are dated before they are read, so a change in between is
	// seen by the next request.
	files, err := connect.StatTLS(c.pool.env, c.route.TLS)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.files.Same(files) {
		return c.current, nil
	}
	sameOrigin, crossOrigin, err := loadTLS(c.pool.env, c.route.TLS)
	if err != nil {
		return nil, err
	}
	c.current.closeIdle()
	c.current = &transports{files: files, sameOrigin: c.newTransport(sameOrigin), crossOrigin: c.newTransport(crossOrigin)}
	return c.current, nil
}

// readBuffer is small for a stream, which holds a connection and is read past its buffer.
// Other answers need the usual size, which bounds their trailers.
func (c *Client) readBuffer() int {
	if c.route.Streaming {
		return 256
	}
	return 4 << 10
}

func (c *Client) newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		WriteBufferSize:        min(c.readBuffer(), 1<<10),
		ReadBufferSize:         c.readBuffer(),
		DialContext:            c.dialToKeep,
		Proxy:                  beforeAttempt,
		OnProxyConnectResponse: checkTunnel,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    time.Minute,
		MaxIdleConns:           4096,
		MaxIdleConnsPerHost:    512,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true, // decompress knows more codings
		ForceAttemptHTTP2:      true,
		// A request that times out leaves its HTTP/2 connection in use, so
		// only a ping finds a dead one.
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: 30 * time.Second, PingTimeout: 10 * time.Second,
			// This much of a body arrives even while its read waits for memory.
			MaxReceiveBufferPerStream: 512 << 10,
		},
	}
}

func (c *Client) dial(ctx context.Context, address string, try *attempt) (net.Conn, error) {
	network := "tcp"
	if c.route.UnixSocket != "" {
		network, address = "unix", c.route.UnixSocket
	}
	conn, err := try.dialing.Dial(ctx, c.pool.env, network, address)
	if tcp, ok := conn.(*net.TCPConn); ok && c.route.Streaming {
		// Where the system refuses, its own slower probes remain.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 3 * time.Second, Count: 3})
	}
	return conn, err
}

// dialToKeep makes a transport's connection, which may outlast its request.
func (c *Client) dialToKeep(ctx context.Context, _, address string) (net.Conn, error) {
	try := ctx.Value(attemptKey{}).(*attempt)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(try.failed, cancel)()
	conn, err := c.dial(ctx, address, try)
	if err != nil {
		return nil, err
	}
	uncount, _ := c.count(address)
	closeConn := sync.OnceValue(func() error { uncount(); return conn.Close() })
	if try.needsHandshake.Load() {
		try.dialing.Enter(connect.TLS)
		try.closeIfLeftInHandshake(closeConn)
	}
	return &ownedConn{Conn: conn, close: closeConn, stopClosing: context.AfterFunc(c.life, func() { _ = closeConn() })}, nil
}

// count holds a connection, or a request that may open one, against the bound on
// idle connections. That bound is the process's, where a transport's is its own.
// A stream's connection has a turn of its own.
func (c *Client) count(address string) (uncount func(), within bool) {
	if c.route.Streaming {
		return func() {}, true
	}
	limits := turn.Of(c.pool.env)
	add := func(change int) int64 {
		c.counting.Lock()
		defer c.counting.Unlock()
		if c.addresses[address] += change; c.addresses[address] == 0 {
			delete(c.addresses, address)
		}
		return limits.Open.Add(int64(change))
	}
	return func() { add(-1) }, add(1) <= limits.Idle
}

// ownedConn ends with its client even if net/http doesn't count it as idle:
// in a handshake, say, or with a cancelled HTTP/2 stream.
type ownedConn struct {
	net.Conn
	close       func() error
	stopClosing func() bool
}

func (c *ownedConn) Close() error {
	c.stopClosing()
	return c.close()
}

// surplusBody is that of a request past the bound on idle connections.
type surplusBody struct {
	io.ReadCloser
	transport *http.Transport
}

func (b surplusBody) Close() error {
	defer b.transport.CloseIdleConnections()
	return b.ReadCloser.Close()
}
