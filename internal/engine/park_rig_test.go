package engine_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/watcherctl/watcherctl/contract"
	"github.com/watcherctl/watcherctl/internal/engine"
	"github.com/watcherctl/watcherctl/internal/terms"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/record"
)

// streamed is a watch named w of a stream, for ten minutes.
func streamed(t *testing.T, settings string) *contract.Contract {
	t.Helper()
	c, diagnostics := contract.Parse("test.hcl", []byte(`watch "w" {
source "jetstream" "events" {
  subject = "jobs"
  state   = { s = json.s }
}
success = state.s == "ok"
failure = state.s == "bad"
timeout = "10m"
`+settings+"\n}\n"))
	if c == nil {
		t.Fatal(diagnostics)
	}
	return c
}

// stream is a source that replays from a cursor. It has any number of subscribers.
type stream struct {
	mu     sync.Mutex
	events []*kind.Answer
	down   bool
	feeds  map[*streamFeed]bool
	// latest and hide are of the latest subscription.
	latest kind.Feed
	hide   func(string)
}

type streamFeed struct {
	*stream
	kind.Feed
	next int
	up   bool
}

func (s *stream) Subscribe(source *terms.Source, cursor string, feed kind.Feed) kind.Subscription {
	f := &streamFeed{stream: s, Feed: feed}
	f.next, _ = strconv.Atoi(cursor)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.feeds[f], s.latest, s.hide = true, feed, source.Hidden.Add; s.down {
		f.Offer(lost())
	}
	f.flow()
	return f
}

func lost() kind.Signal {
	return kind.Signal{Kind: kind.Down, Failure: &kind.Failure{Class: record.Unreachable, Message: "it is down"}}
}

func (f *streamFeed) flow() {
	if !f.down && !f.up {
		f.Offer(kind.Signal{Kind: kind.Up, Cursor: strconv.Itoa(f.next)})
	}
	f.up = !f.down
	for f.up && f.next < len(f.events) && f.Offer(kind.Signal{Kind: kind.Event, Cursor: strconv.Itoa(f.next + 1), Answer: f.events[f.next]}) {
		f.next++
	}
}

func (f *streamFeed) Drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flow()
	f.Offer(kind.Signal{Kind: kind.Drained})
}

func (f *streamFeed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.feeds, f)
}

func (s *stream) each(change func(), do func(*streamFeed)) {
	s.mu.Lock()
	change()
	for f := range s.feeds {
		do(f)
		f.flow()
	}
	s.mu.Unlock()
	synctest.Wait()
}

func (s *stream) publish(state string) {
	answer := &kind.Answer{Body: fmt.Appendf(nil, `{"s":%q}`, state), At: time.Now()}
	s.each(func() { s.events = append(s.events, answer) }, func(*streamFeed) {})
}

func (s *stream) setDown(down bool) {
	s.each(func() { s.down = down }, func(f *streamFeed) {
		if down {
			f.Offer(lost())
		}
	})
}

// keeper is a process that keeps watches of one stream, in virtual time.
type keeper struct {
	*outside
	stream *stream
	t      *testing.T
	engine *engine.Engine
	// up is the meter's count of subscriptions.
	up atomic.Int64
	// gate, if not nil, blocks every write until it is closed.
	gate atomic.Pointer[chan struct{}]
	kept []*keptWatch
}

func withKeeper(t *testing.T, secret func(string) (string, error), test func(k *keeper)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		k := &keeper{t: t, stream: &stream{feeds: map[*streamFeed]bool{}}}
		k.outside = &outside{ledgers: map[string]*ledger{}, delivered: map[string][]string{}, stuck: map[string]bool{}}
		k.engine = engine.New(engine.Config{Sinks: k.outside, Sources: engine.Sources{Secret: secret, Subscribers: map[terms.Kind]engine.Subscriber{"jetstream": k.stream}}})
		test(k)
		for _, w := range k.kept {
			w.Drop()
		}
		if pass(time.Second); len(k.stream.feeds) != 0 || k.up.Load() != 0 || k.engine.Parked() != 0 {
			t.Errorf("%d subscriptions are left, the meter has %d, and %d watches are parked", len(k.stream.feeds), k.up.Load(), k.engine.Parked())
		}
	})
}

func (k *keeper) Read(string, time.Duration, time.Duration, record.ErrorClass) {}
func (k *keeper) Subscriptions(_ string, up, _ int)                            { k.up.Add(int64(up)) }
func (k *keeper) Appended(time.Duration)                                       {}
func (k *keeper) Delayed(error) func()                                         { return func() {} }

func (k *keeper) permit(ctx context.Context) error {
	if gate := k.gate.Load(); gate != nil {
		select {
		case <-*gate:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (k *keeper) wantParked(count int) {
	if k.t.Helper(); k.engine.Parked() != count {
		k.t.Fatalf("%d watches are parked, not %d", k.engine.Parked(), count)
	}
}

// keptWatch is the engine.Origin of a watch.
type keptWatch struct {
	engine.Kept
	keeper   *keeper
	contract *contract.Contract
	key      string
	done     chan error
	rebinds  atomic.Int64
	// rebindTime is how long each Rebind takes.
	rebindTime time.Duration
}

func (w *keptWatch) Rebind() (*contract.Bound, error) {
	w.rebinds.Add(1)
	if w.rebindTime > 0 {
		time.Sleep(w.rebindTime)
	}
	bound, _ := w.contract.Bind(contract.Vars{})
	return bound, nil
}

func (w *keptWatch) Hosting() engine.Hosting {
	return engine.Hosting{Key: w.key, Meter: w.keeper, Permit: w.keeper.permit, OnDone: func(err error) { w.done <- err }}
}

// keep starts a watch on whatever is stored under its key.
func (k *keeper) keep(c *contract.Contract, key string, parks, clean bool) *keptWatch {
	w := &keptWatch{keeper: k, contract: c, key: key, done: make(chan error, 1)}
	bound, _ := c.Bind(contract.Vars{})
	hosting := w.Hosting()
	if hosting.Past, hosting.Clean = map[string]engine.Past{"w": k.pastOf(key)}, clean; parks {
		w.Kept = k.engine.Keep(bound, hosting, w)
	} else {
		w.Kept = k.engine.Start(bound, hosting)
	}
	k.kept = append(k.kept, w)
	synctest.Wait()
	return w
}

// order stores an order and hands it over.
func (w *keptWatch) order(order terms.Order) {
	w.keeper.change(func() {
		past := &w.keeper.ledgers[w.key].past
		order.Seq = int64(len(past.Orders) + 1)
		past.Orders = append(past.Orders, order)
	})
	w.Steer("w", order)
	synctest.Wait()
}

func (w *keptWatch) wantEnd(verdict string) *record.Receipt {
	t := w.keeper.t
	t.Helper()
	err, receipt := <-w.done, w.keeper.receiptOf(w.key)
	if err != nil || string(receipt.Outcome)+"/"+string(receipt.Reason) != verdict {
		t.Fatalf("want %s, got %v and %+v", verdict, err, receipt)
	}
	return receipt
}
