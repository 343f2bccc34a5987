package webclient

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/watcherctl/watcherctl/internal/connect"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

// shortestKeepAlive is a little under the least time for which servers keep an
// idle connection.
const shortestKeepAlive = 900 * time.Millisecond

// attempt follows one request through the transport, which sends it again,
// unasked, when a reused connection closes before the answer.
//
// Every read has to count against the budget, so that repeat is stopped, with
// one exception: on a connection that had been idle long enough to expire, the
// request was most likely sent as the server closed it, and never seen. That is
// common, since 5 s is both a usual keep-alive time and the default interval.
type attempt struct {
	proxy *url.URL
	// counted is false for redirects and further pages, which are not counted
	// by the request.
	counted     bool
	fresh, sent atomic.Bool
	trace       httptrace.ClientTrace

	// failed is done once the request has failed. The transport would carry on
	// connecting then, and a host that hangs would gather descriptors.
	failed context.Context
	fail   context.CancelFunc
	// needsHandshake is true for https, until the handshake has ended.
	needsHandshake atomic.Bool
	// dialing counts only until the request is connected, since it may then have another's connection.
	dialing   connect.Progress
	connected atomic.Bool
}

type attemptKey struct{}

var errHungUp = errors.New("the server closed the connection without an answer")

// roundTrip makes one request. counted is as in attempt. It never asks the server to close
// the connection: some then leave out the body's framing, and a cut body would pass for whole.
func (c *Client) roundTrip(ctx context.Context, transport *http.Transport, req *http.Request, counted bool) (resp *http.Response, err error) {
	try, address := &attempt{counted: counted}, addressOf(req.URL)
	try.needsHandshake.Store(req.URL.Scheme == "https")
	req = req.WithContext(try.attach(ctx))
	if c.route.UnixSocket == "" {
		// Asked here, because the transport skips its Proxy on an open HTTP/2 connection.
		if try.proxy, err = c.pool.env.Proxy(req); err != nil {
			return nil, Classify(err)
		}
	}
	once := try.proxy == nil && c.sendsOnce(req, address)
	uncount, mayStayOpen := c.count(address)
	defer uncount()
	if once {
		resp, err = c.sendOnce(req, address, try)
	} else {
		resp, err = transport.RoundTrip(req)
	}
	if err != nil {
		defer try.fail()
		return nil, try.failure(err)
	}
	switch {
	case once || mayStayOpen:
	case resp.Body == http.NoBody:
		transport.CloseIdleConnections()
	default:
		resp.Body = surplusBody{resp.Body, transport}
	}
	return resp, nil
}

func (a *attempt) attach(ctx context.Context) context.Context {
	a.failed, a.fail = context.WithCancel(context.Background())
	a.trace.TLSHandshakeDone = func(tls.ConnectionState, error) { a.needsHandshake.Store(false) }
	a.trace.GotConn = func(info httptrace.GotConnInfo) {
		a.connected.Store(true)
		a.fresh.Store(info.IdleTime < shortestKeepAlive)
	}
	turn.From(ctx).ShowStage(a.stage)
	if a.counted {
		a.trace.WroteHeaders = func() { a.sent.Store(a.fresh.Load()) }
	}
	return httptrace.WithClientTrace(context.WithValue(ctx, attemptKey{}, a), &a.trace)
}

func (a *attempt) stage() string {
	if a.connected.Load() {
		return "waiting for the server's answer"
	}
	return string(a.dialing.Stage())
}

// failure classes the error of a request that got no response.
func (a *attempt) failure(err error) *kind.Failure {
	if errors.Is(err, context.DeadlineExceeded) && !a.connected.Load() {
		return &kind.Failure{Class: record.Unreachable, Message: "timed out while " + a.stage()}
	}
	return Classify(err)
}

func (a *attempt) closeIfLeftInHandshake(closeConn func() error) {
	context.AfterFunc(a.failed, func() {
		if a.needsHandshake.Load() {
			_ = closeConn()
		}
	})
}

// beforeAttempt is the transport's Proxy, the one hook that runs before each
// try and can stop it.
func beforeAttempt(req *http.Request) (*url.URL, error) {
	a := req.Context().Value(attemptKey{}).(*attempt)
	if a.sent.Load() {
		return nil, errHungUp
	}
	return a.proxy, nil
}
