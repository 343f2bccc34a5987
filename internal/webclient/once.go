package webclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"sync"
	"unicode"
)

// maxKeptAddresses is how many servers a client keeps plain connections to for occasional requests.
const maxKeptAddresses = 128

var errLongHeaders = fmt.Errorf("the server's response headers exceeded %d bytes", maxHeaderBytes)

// sendsOnce reports whether a request gets a plain connection that is not kept. The
// transport spends 20 KiB on a connection, which repays only TLS or frequent use.
func (c *Client) sendsOnce(req *http.Request, address string) bool {
	needsIDNA := strings.ContainsFunc(address, func(r rune) bool { return r > unicode.MaxASCII })
	if req.URL.Scheme != "http" || req.Body != nil || needsIDNA {
		return false
	}
	c.counting.Lock()
	defer c.counting.Unlock()
	return c.route.Streaming || len(c.addresses) >= maxKeptAddresses && c.addresses[address] == 0
}

// sendOnce is a round trip on a new connection, which holds no goroutine but the caller's.
func (c *Client) sendOnce(req *http.Request, address string, try *attempt) (resp *http.Response, err error) {
	ctx := req.Context()
	body := &onceBody{ctx: ctx}
	// Dialling would double the caller's stack for as long as it waits for the answer.
	var sending sync.WaitGroup
	sending.Go(func() {
		if body.conn, err = c.dial(ctx, address, try); err == nil {
			try.connected.Store(true)
			body.stop = context.AfterFunc(ctx, func() { _ = body.conn.Close() })
			err, req.Header = req.Write(body.conn), nil
		}
	})
	if sending.Wait(); err == nil {
		resp, err = readResponse(body.conn, req, c.readBuffer())
	}
	if err == nil && resp.Body != http.NoBody {
		body.Reader, resp.Body = resp.Body, body
		return resp, nil
	} else if body.conn != nil {
		_ = body.Close()
	}
	return resp, causeOr(ctx, err)
}

// readResponse passes over interim answers, such as 103.
func readResponse(conn io.Reader, req *http.Request, bufferSize int) (*http.Response, error) {
	first := make([]byte, 1) // a server that hangs costs no buffer
	if _, err := io.ReadFull(conn, first); err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: io.MultiReader(bytes.NewReader(first), conn), N: maxHeaderBytes}
	for in := bufio.NewReaderSize(limited, bufferSize); ; {
		resp, err := http.ReadResponse(in, req)
		if err != nil && limited.N == 0 {
			return nil, errLongHeaders
		} else if err != nil {
			return nil, fmt.Errorf("reading the answer's headers: %w", err)
		} else if resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			// The body keeps resp for its trailers, and a stream would so keep all headers.
			whole := *resp
			limited.N, *resp = math.MaxInt64, http.Response{}
			return &whole, nil
		}
	}
}

// onceBody closes its connection without reading the rest.
type onceBody struct {
	io.Reader
	ctx  context.Context
	conn net.Conn
	// stop keeps the end of ctx from closing conn.
	stop func() bool
}

func (b *onceBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = causeOr(b.ctx, err)
	}
	return n, err
}

func (b *onceBody) Close() error {
	b.stop()
	return b.conn.Close()
}

// causeOr replaces an error with the cause of ctx, whose end closes the connection.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
