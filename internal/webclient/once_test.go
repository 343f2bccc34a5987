package webclient_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/watcherctl/watcherctl/internal/access"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/internal/webclient"
	"github.com/watcherctl/watcherctl/internal/webclient/webtest"
	"github.com/watcherctl/watcherctl/kind"
)

// keptAddresses is how many servers a client keeps connections to.
const keptAddresses = 128

// rawServer answers the host "raw" with reply, and then hangs up or hangs. It answers other hosts properly.
func rawServer(t *testing.T, reply string, hangs bool) *access.Rights {
	rights := webtest.Serve(t, func(http.ResponseWriter, *http.Request) {})
	dial := rights.Dial
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait) // so the client has closed every connection
	rights.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != "raw:80" {
			return dial(ctx, network, address)
		}
		near, far := net.Pipe()
		serving.Go(func() {
			defer far.Close()
			_, _ = http.ReadRequest(bufio.NewReader(far))
			if _, _ = io.WriteString(far, reply); hangs {
				_, _ = io.Copy(io.Discard, far)
			}
		})
		return near, nil
	}
	return rights
}

func fillKeptAddresses(t *testing.T, c *webclient.Client) {
	for i := range keptAddresses {
		outcome(t, c, fmt.Sprintf("http://host%d/", i), webclient.Request{})
	}
}

// readRaw gives the status and body, or the failure's class and message.
func readRaw(t *testing.T, c *webclient.Client, method string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	u, _ := webclient.ParseURL("http://raw/")
	resp, err := c.Do(ctx, &webclient.Request{Method: method, URL: u})
	if err != nil {
		return fmt.Sprintf("%s: %s", kind.AsFailure(err).Class, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return fmt.Sprintf("body %s: %s", webclient.Classify(err).Class, webclient.Classify(err))
	}
	return fmt.Sprintf("%d %q", resp.StatusCode, body)
}

func TestAnAnswerMeansTheSameWhetherOrNotItsConnectionIsKept(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	const timedOut = "unreachable: timed out waiting for the server"
	for _, c := range []struct {
		name, method, reply string
		hangs               bool
		want                string
	}{
		{name: "length", reply: ok + "Content-Length: 2\r\n\r\nhi and more", hangs: true, want: `200 "hi"`},
		{name: "until closed", reply: "HTTP/1.0 200 OK\n\nhi", want: `200 "hi"`},
		{name: "trailers", reply: chunked + "2\r\nhi\r\n0\r\nSum: " + strings.Repeat("x", 3000) + "\r\n\r\n", hangs: true, want: `200 "hi"`},
		{name: "interim", reply: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n", hangs: true, want: `503 ""`},
		{name: "head", method: http.MethodHead, reply: ok + "Content-Length: 9\r\n\r\n", hangs: true, want: `200 ""`},
		{name: "upgrade", reply: "HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: Upgrade\r\n\r\n", hangs: true, want: "broken: HTTP 101"},
		{name: "nothing", want: "unreachable: the server closed the connection without an answer"},
		{name: "only interim", reply: "HTTP/1.1 100 Continue\r\n\r\n", want: "unreachable: "},
		{name: "cut in headers", reply: ok + "Content-Le", want: "unreachable: "},
		{name: "not HTTP", reply: "SSH-2.0-OpenSSH_9.6\r\n", hangs: true, want: "unreachable: "},
		{name: "long headers", reply: ok + strings.Repeat("A: b\r\n", 200_000) + "\r\n", want: "unreachable: "},
		{name: "cut in body", reply: ok + "Content-Length: 9\r\n\r\nhi", want: "body unreachable: unexpected EOF"},
		{name: "cut in chunks", reply: chunked + "2\r\nhi\r\n", want: "body unreachable: unexpected EOF"},
		{name: "silent", hangs: true, want: timedOut},
		{name: "silent in headers", reply: ok, hangs: true, want: timedOut},
		{name: "silent in body", reply: "HTTP/1.0 200 OK\r\n\r\nhi", hangs: true, want: "body " + timedOut},
	} {
		for _, kept := range []bool{true, false} {
			t.Run(fmt.Sprint(c.name, " kept ", kept), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					client := acquire(t, rawServer(t, c.reply, c.hangs), webclient.Route{})
					if !kept {
						fillKeptAddresses(t, client)
					}
					wantPrefix(t, readRaw(t, client, c.method), c.want)
				})
			})
		}
	}
}

// dialCounter gives rights under which every host is a server that takes a moment to answer.
// A request that asks it to close the connection fails the test.
func dialCounter(t *testing.T) (*access.Rights, *atomic.Int64) {
	rights := webtest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if time.Sleep(time.Millisecond); r.Close {
			t.Error("the server was asked to close the connection, so it may leave out the body's framing")
		}
		fmt.Fprint(w, r.URL.RawQuery)
	})
	dial, dials := rights.Dial, new(atomic.Int64)
	rights.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return dial(ctx, network, address)
	}
	return rights, dials
}

func wantDials(t *testing.T, c *webclient.Client, dials *atomic.Int64, address string, want int64) {
	t.Helper()
	before := dials.Load()
	if outcome(t, c, address, webclient.Request{}); dials.Load()-before != want {
		t.Errorf("%s took %d new connections, want %d", address, dials.Load()-before, want)
	}
}

func TestPastManyServersOnlyABusyOneKeepsAPlainConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rights, dials := dialCounter(t)
		c := acquire(t, rights, webclient.Route{})
		fillKeptAddresses(t, c)
		wantDials(t, c, dials, "http://host0/", 0)
		wantDials(t, c, dials, "http://late/", 1)
		wantDials(t, c, dials, "http://late/", 1)

		var overlapping sync.WaitGroup
		overlapping.Go(func() { outcome(t, c, "http://late/", webclient.Request{}) })
		synctest.Wait()
		wantDials(t, c, dials, "http://late/", 1)
		overlapping.Wait()
		wantDials(t, c, dials, "http://late/", 0)
	})
}

func TestPastTheIdleBoundAConnectionIsClosedAfterItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rights, dials := dialCounter(t)
		env := &kind.Env{World: rights.World}
		c, limits := webclient.NewPool(env).Acquire(webclient.Route{}), turn.Of(env)
		defer c.Release()
		limits.Open.Add(limits.Idle)
		for _, address := range []string{"http://host/?body", "http://host/", "http://host/?body"} {
			wantDials(t, c, dials, address, 1)
			if synctest.Wait(); limits.Open.Load() != limits.Idle {
				t.Errorf("after %s, %d connections are open", address, limits.Open.Load()-limits.Idle)
			}
		}
	})
}
