package grpc

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/connect"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kinds/grpc/spec"
)

// settled is how long a connection must have lasted for its loss to wake the
// readers. A server that hangs up after each call would wake them without end.
const settled = time.Second

// group is the readers whose settings and credentials are equal.
type group struct {
	*poller
	key      digest
	settings spec.Settings

	readers map[*reader]bool
	// current is the connection that is kept between reads, or nil.
	current *connection
}

// check calls Check, on the kept connection if that still works.
func (g *group) check(ctx context.Context, files connect.TLSFiles) (string, error) {
	if c := g.borrow(); c != nil {
		defer c.release()
		if c.files.Same(files) {
			got, err := c.check(ctx)
			if ctx.Err() != nil { // The peer may have vanished.
				g.retire(c)
			}
			if err == nil || ctx.Err() != nil || !c.socket.lost.Load() {
				return got.String(), c.failure(ctx, err)
			}
		}
		g.retire(c)
	}
	c, err := dial(ctx, g.env, g.settings, files)
	if err != nil {
		return "", err
	}
	defer c.release()
	got, err := c.check(ctx)
	if code := status.Code(err); code == codes.OK || code == codes.NotFound {
		g.keep(c, got)
	}
	return got.String(), c.failure(ctx, err)
}

func (g *group) borrow() *connection {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil {
		g.current.users.Add(1)
	}
	return g.current
}

// keep makes c the group's connection, if there is none and the process has
// room for it. Without room, reads connect each time and nothing wakes them.
func (g *group) keep(c *connection, last servingStatus) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil {
		return
	}
	giveBack := turn.Of(g.env).Streams.TryTake(g.settings.Address, 1)
	if giveBack == nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	g.current, c.stopWatching = c, stop
	c.users.Add(1)
	go func() {
		defer giveBack()
		defer c.release()
		began := time.Now()
		go g.watch(ctx, c, last)
		// The library lets a call through before it reports Ready.
		c.channel.WaitForStateChange(ctx, connectivity.Connecting)
		// A server that stops gracefully waits for Watch to end, so it ends when told to go away.
		if c.channel.WaitForStateChange(ctx, connectivity.Ready) {
			if g.retire(c); time.Since(began) > settled {
				g.wakeAll()
			}
		}
	}()
}

// retire stops keeping c, which may be nil. It closes once its reads have ended.
func (g *group) retire(c *connection) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c != nil && g.current == c {
		g.current = nil
		c.stopWatching()
	}
}

func (g *group) wakeAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for r := range g.readers {
		r.wake()
	}
}

// watch wakes the readers for each status that differs from the last, until ctx
// is done or the server turns out to have no Watch.
func (g *group) watch(ctx context.Context, c *connection, last servingStatus) {
	retry := backoff.Policy{First: 250 * time.Millisecond, Most: 30 * time.Second, Jitter: 0.5}
	for failures := 1; ; failures++ {
		began := time.Now()
		stream, err := c.client.Watch(c.withHeaders(ctx), c.request)
		for err == nil {
			var update *health.HealthCheckResponse
			if update, err = stream.Recv(); err == nil && update.GetStatus() != last {
				last = update.GetStatus()
				g.wakeAll()
			}
		}
		if time.Since(began) > retry.Most {
			failures = 1
		}
		if status.Code(err) == codes.Unimplemented || !backoff.Sleep(ctx, retry.Delay(failures)) {
			return
		}
	}
}
