// Package sse is the sse source: a stream of server-sent events, resumed by
// its last event id.
package sse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/secret"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/internal/webclient"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

const (
	// cursorPrefix comes before the last event id. Alone, it says that the
	// stream has been read but can't be resumed.
	cursorPrefix = "id:"
	maxID        = 1 << 10

	defaultRetry = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A connection that brings an event or lasts for stableAfter resets the backoff.
	stableAfter = 5 * time.Second
)

type subscriber struct {
	pool   *webclient.Pool
	limits *turn.Limits
}

func newSubscriber(env *kind.Env) kind.Subscriber {
	return &subscriber{pool: webclient.NewPool(env), limits: turn.Of(env)}
}

type subscription struct {
	*subscriber
	source *kind.Source
	feed   kind.Feed
	stop   context.CancelFunc
	done   chan struct{}
	drains drains

	// The rest belongs to run.
	client *webclient.Client
	cursor string
	retry  time.Duration
	// caveat tells where redirects led the open stream.
	caveat string
	// hidden is the secrets that have been sent.
	hidden secret.Set
}

func (s *subscriber) Subscribe(source *kind.Source, cursor string, feed kind.Feed) kind.Subscription {
	ctx, stop := context.WithCancel(context.Background())
	sub := &subscription{subscriber: s, source: source, feed: feed, stop: stop, done: make(chan struct{}), cursor: cursor, retry: defaultRetry}
	sub.drains = drains{feed: feed, asked: make(chan struct{}, 1)}
	go sub.run(ctx)
	return sub
}

// Drain covers what has been received: a server doesn't say which events it still holds.
func (s *subscription) Drain() { s.drains.ask() }

func (s *subscription) Close() {
	s.stop()
	<-s.done
}

func (s *subscription) run(ctx context.Context) {
	defer close(s.done)
	defer s.release()
	for failures := 1; ; failures++ {
		healthy, err := s.listen(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errNoMore) {
			s.feed.Offer(kind.Signal{Kind: kind.Down, Final: true, Note: "The server ended the event stream for good (HTTP 204)."})
			return
		}
		failure := kind.AsFailure(err)
		s.down(failure)
		if healthy {
			failures = 1
		}
		delay := backoff.Policy{First: s.retry, Most: maxBackoff, Jitter: 0.25}.Delay(failures)
		if !backoff.Sleep(ctx, max(delay, failure.RetryAfter)) {
			return
		}
	}
}

func (s *subscription) down(failure *kind.Failure) {
	if failure.Shortage && s.cursor == "" {
		s.cursor = cursorPrefix // the server may be sending events already
	}
	s.feed.Offer(kind.Signal{Kind: kind.Down, Failure: failure})
}

// listen makes one connection, and reports its events until it ends.
func (s *subscription) listen(ctx context.Context) (healthy bool, err error) {
	release, err := s.limits.TakeStream(ctx, s.source.Shown.Needs(), s.down)
	if err != nil {
		return false, err
	}
	defer release()
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	body, err := s.connect(ctx, disconnect)
	if err != nil {
		return false, err
	}
	defer body.Close()
	s.drains.take(true)
	defer func() { s.drains.answer(s.drains.take(false)) }()

	lost := s.cursor == cursorPrefix
	s.cursor = cursorPrefix + s.lastID()
	s.feed.Offer(kind.Signal{Kind: kind.Up, Cursor: s.storable()})
	if lost {
		s.feed.Offer(kind.Signal{Kind: kind.Gap, Message: "the stream has no event id to resume from: events sent while it was not connected are lost"})
	}

	connected := time.Now()
	p := parser{open: block{id: s.lastID()}}
	ref := s.source.Shown.Ref()
	report := func(b block) bool {
		healthy = healthy || b.data != nil
		return s.report(ctx, ref, b)
	}
	chunks := make(chan chunk)
	go readChunks(ctx, body, chunks)
	err = s.drains.serve(chunks, func(c chunk) error {
		if !p.parse(c.data, report) {
			return ctx.Err()
		}
		return c.err
	})
	disconnect()
	for range chunks { // until readChunks has ended
	}
	if p.retry > 0 {
		s.retry = p.retry
	}
	healthy = healthy || time.Since(connected) >= stableAfter
	if failure := kind.AsFailure(err); failure.Class == record.Broken {
		return healthy, failure
	}
	if errors.Is(err, io.EOF) {
		return healthy, kind.Fail(record.Unreachable, errors.New("the server ended the event stream"))
	}
	return healthy, kind.Fail(record.Unreachable, fmt.Errorf("reading the event stream: %w", err))
}

func (s *subscription) lastID() string { return strings.TrimPrefix(s.cursor, cursorPrefix) }

// storable is the cursor for the ledger, where an id that echoes a secret must not go.
func (s *subscription) storable() string {
	if id := s.lastID(); s.hidden.ScrubString(id) != id {
		return cursorPrefix
	}
	return s.cursor
}

// report hands a block over, waiting for room. It is false once ctx is done.
func (s *subscription) report(ctx context.Context, ref string, b block) bool {
	signal := kind.Signal{Cursor: cursorPrefix}
	if len(b.id) <= maxID && httpguts.ValidHeaderFieldValue(b.id) {
		signal.Cursor += b.id
	}
	switch {
	case b.tooLarge:
		signal.Kind, signal.Message = kind.Gap, "an event past the limit of 1 MiB was dropped"
	case b.data != nil:
		signal.Kind, signal.Answer = kind.Event, &kind.Answer{Ref: ref, Body: b.data, Values: kind.Map{"event": kind.Text(b.name), "id": kind.Text(b.id)}, Caveat: s.caveat}
	case signal.Cursor != s.cursor:
		signal.Kind = kind.Advanced
	default:
		return true
	}
	s.cursor = signal.Cursor
	signal.Cursor = s.storable()
	return s.feed.Send(ctx, signal) == nil
}
