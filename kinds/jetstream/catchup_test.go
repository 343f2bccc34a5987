package jetstream

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
	"github.com/watcherctl/watcherctl/kinds/internal/feedtest"
	"github.com/watcherctl/watcherctl/kinds/jetstream/spec"
)

func TestLateJoinsUnderARunningPublisher(t *testing.T) {
	t.Parallel()
	const total, subjects = 3000, 24
	r := newFixture(t, "")
	var watches []*feedtest.Watch
	for i := range total {
		feedtest.Check(t, r.admin.Conn().Publish(fmt.Sprint("jobs.", i%subjects), []byte(strconv.Itoa(i))))
		if i%50 == 0 && len(watches) < 2*subjects {
			from := []spec.From{spec.FromStart, spec.FromLast}[len(watches)/subjects]
			watches = append(watches, r.watch(fmt.Sprint("jobs.", len(watches)%subjects), from, ""))
			r.publish("jobs.pace", "x")
		}
	}
	r.publish("jobs.pace", "x")
	for i, w := range watches {
		w.Drain()
		w.Expect("up")
		next := i
		if i >= subjects {
			next = feedtest.Must(strconv.Atoi(feedtest.Word(w.Next())))(t) + subjects
		}
		for ; next < total; next += subjects {
			w.Expect(strconv.Itoa(next))
		}
		w.Expect("drained")
	}
}

func TestStalledFeedsHoldUpNobodyAndLoseNothing(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	var stalled []*feedtest.Watch
	for range 40 { // more than there are workers
		w := r.watch("jobs.7", spec.FromNew, "")
		w.Expect("up")
		stalled = append(stalled, w)
	}
	r.publish("jobs.7", count(1, 700))
	r.publish("jobs.8", "a")
	quick := r.watch("jobs.8", spec.FromLast, "")
	quick.Expect("up a")
	quick.Quiet()
	for _, w := range stalled[:3] {
		w.Drain()
		w.Expect(count(1, 700) + "drained")
	}
	r.publish("jobs.7", "z")
	stalled[0].Expect("z")
}

func TestAPurgeOvertakesAStalledFeed(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	r.publish("jobs.7", count(1, 700))
	w := r.watch("jobs.7", spec.FromStart, "")
	w.Expect("up 1")
	feedtest.Check(t, r.jobs.Purge(t.Context(), js.WithPurgeSequence(699)))
	for next := 2; ; next++ {
		if word := feedtest.Word(w.Next()); word == "gap" {
			break
		} else if word != strconv.Itoa(next) {
			t.Fatalf("got %s, want %d or a gap", word, next)
		}
	}
	w.Expect("699 700")
}

func TestAPurgeOvertakesTheSharedConsumer(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	dialer := new(feedtest.FreezingDialer)
	r.driver = subscriberOn(t, r.server.Connect(t, nats.SetCustomDialer(dialer)))
	w, other := r.watch("jobs.7", spec.FromNew, ""), r.watch("jobs.8", spec.FromNew, "")
	w.Expect("up")
	other.Expect("up")
	other.Close()
	thaw := dialer.Freeze(t)
	for range 600 { // more than one pull
		feedtest.Check(t, r.admin.Conn().Publish("jobs.8", nil))
	}
	r.publish("jobs.7", "lost")
	feedtest.Check(t, r.jobs.Purge(t.Context()))
	r.publish("jobs.7", "a")
	thaw()
	w.Expect("gap a")
}

// A drain reads the stream by itself, and must not pass over what the shared
// consumer has yet to find missing.
func TestAPurgeIsReportedBeforeADrainIsAnswered(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	dialer := new(feedtest.FreezingDialer)
	r.driver = subscriberOn(t, r.server.Connect(t, nats.SetCustomDialer(dialer)))
	w, other := r.watch("jobs.7", spec.FromNew, ""), r.watch("jobs.8", spec.FromNew, "")
	w.Expect("up")
	other.Expect("up")
	other.Close()
	thaw := dialer.Freeze(t)
	r.flood("jobs.8", 600)
	r.publish("jobs.7", "lost")
	feedtest.Check(t, r.jobs.Purge(t.Context()))
	w.Drain()
	thaw()
	w.Expect("gap drained")
}

func TestAPurgeRightBehindAMessage(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	w := r.watch("jobs.7", spec.FromNew, "")
	w.Expect("up")
	for range 30 {
		r.publish("jobs.7", "failed")
		feedtest.Check(t, r.jobs.Purge(t.Context()))
		r.publish("jobs.7", "done")
		if word := feedtest.Word(w.Next()); word != "failed" && word != "gap" {
			t.Fatalf("got %s, want failed or a gap", word)
		}
		w.Expect("done")
	}
}

func TestLimitsThatDropOnlyANeighboursMessagesAreNoGap(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	r.remove()
	r.create(js.StreamConfig{MaxMsgs: 2})
	w := r.watch("jobs.7", spec.FromNew, "")
	w.Expect("up")
	r.publish("jobs.7", "a")
	w.Expect("a")
	r.publish("jobs.8", count(1, 10))
	w.Quiet()
	r.publish("jobs.8", count(1, 10))
	r.publish("jobs.7", "b")
	w.Expect("b")
}

// flood stores empty messages.
func (r *fixture) flood(subject string, messages int) {
	for i := range messages {
		if i%2000 == 0 || i == messages-1 {
			feedtest.Must(r.admin.Publish(r.Context(), subject, nil))(r)
		} else {
			feedtest.Check(r, r.admin.Conn().Publish(subject, nil))
		}
	}
}

func TestADrainBehindABacklog(t *testing.T) {
	t.Parallel()
	const backlog = 5000
	r := newFixture(t, "")
	own, neighbour := r.watch("jobs.7", spec.FromNew, ""), r.watch("jobs.8", spec.FromNew, "")
	own.Expect("up")
	neighbour.Expect("up")
	r.flood("jobs.7", backlog)
	r.publish("jobs.7", "a")
	r.publish("jobs.8", "b")
	starting := r.watch("jobs.7", spec.FromStart, "")
	for _, w := range []*feedtest.Watch{own, neighbour, starting} {
		w.Drain()
	}
	neighbour.Expect("b drained")
	starting.Expect("up")
	for _, w := range []*feedtest.Watch{own, starting} {
		for range backlog {
			if signal := w.Next(); signal.Kind != kind.Event {
				t.Fatalf("got %s", feedtest.Word(signal))
			}
		}
		w.Expect("a drained")
	}
}

func TestADrainIsAnsweredWhenTheServerGoes(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	dialer := new(feedtest.FreezingDialer)
	w := feedtest.Start(t, subscriberOn(t, r.server.Connect(t, nats.SetCustomDialer(dialer))), spec.Settings{Subject: "jobs.7"}, "")
	w.Drain()
	if note := w.Expect("up drained").Note; note != "No message was stored on jobs.7." {
		t.Errorf("the note is %q", note)
	}
	dialer.Freeze(t)
	w.Drain()
	w.Expect("down:unreachable drained")
}

func TestLargeMessages(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	live := r.watch("jobs.7", spec.FromNew, "")
	live.Expect("up")
	bodies := strings.Repeat(strings.Repeat("x", 1e6)+" ", 12) + "z"
	r.publish("jobs.7", bodies)
	live.Expect(bodies)
	r.watch("jobs.7", spec.FromStart, "").Expect("up " + bodies)
}

func TestAStreamThatAllowsOneConsumer(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	r.remove()
	r.create(js.StreamConfig{MaxConsumers: 1})
	r.publish("jobs.7", count(1, 30))
	r.watch("jobs.7", spec.FromStart, "").Expect("up " + count(1, 30))
}

func TestTheServersLimitsAreShortages(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	r.remove()
	r.create(js.StreamConfig{MaxConsumers: 1})
	feedtest.Must(r.admin.CreateConsumer(t.Context(), "JOBS", js.ConsumerConfig{Durable: "other"}))(t)
	r.publish("jobs.7", "a")
	w := r.watch("jobs.7", spec.FromStart, "")
	w.Expect("down:shortage")
	feedtest.Check(t, r.admin.DeleteConsumer(t.Context(), "JOBS", "other"))
	w.Recovers()
	w.Expect("a")

	r = newFixture(t, "max_subscriptions: 1")
	r.watch("jobs.7", spec.FromStart, "").Expect("down:shortage")
}

func TestManyWatchesResumeInOnePass(t *testing.T) {
	t.Parallel()
	const many = 1000
	r := newFixture(t, "")
	first := r.watch("jobs.0", spec.FromNew, "")
	first.Expect("up")
	for i := range 100 {
		r.publish(fmt.Sprint("jobs.", i), "a")
	}
	r.publish("jobs.1", count(1, 20)) // more than its feed holds

	gets := feedtest.Must(r.admin.Conn().SubscribeSync("$JS.API.STREAM.MSG.GET.>"))(t)
	feedtest.Check(t, r.admin.Conn().Flush())
	watches := make([]*feedtest.Watch, many)
	for i := range watches {
		watches[i] = r.watch(fmt.Sprint("jobs.", i), spec.FromNew, first.Cursor)
	}
	r.publish("jobs.999", "z")
	for i, w := range watches {
		if w.Expect("up"); i < 100 {
			w.Expect("a")
		}
	}
	watches[1].Expect(count(1, 20))
	watches[999].Expect("z")
	feedtest.Check(t, r.admin.Conn().Flush())
	if n, _, _ := gets.Pending(); n > many/2 {
		t.Errorf("%d requests for %d watches", n, many)
	}
	for _, w := range watches {
		w.Quiet()
	}
}

// resumeFarBehind resumes 300 watches from a cursor that is too far back for a shared pass.
// Only watch 7 has missed an event.
func (r *fixture) resumeFarBehind() (watches []*feedtest.Watch, cursor string) {
	first := r.watch("jobs.first", spec.FromNew, "")
	first.Expect("up")
	r.flood("jobs.other", 24_000)
	r.publish("jobs.7", "a")
	watches = make([]*feedtest.Watch, 300)
	for i := range watches {
		watches[i] = r.watch(fmt.Sprint("jobs.", i), spec.FromNew, first.Cursor)
	}
	return watches, first.Cursor
}

func TestManyWatchesFarBehindStopWaitingForMore(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	env := feedtest.Env(feedtest.Link(t, r.server.Connect(t)))
	turn.Of(env).Loading.Add(1) // a load that never ends
	r.driver = newSubscriber(env)
	watches, _ := r.resumeFarBehind()
	watches[7].Expect("up a")
	r.publish("jobs.299", "z")
	watches[299].Expect("up z")
}

func TestATrickleOfResumesHoldsUpNoWatchThatIsFarBehind(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	watches, cursor := r.resumeFarBehind()
	var trickle sync.WaitGroup
	defer trickle.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	trickle.Go(func() {
		for backoff.Sleep(ctx, 200*time.Millisecond) {
			r.watch("jobs.later", spec.FromNew, cursor)
		}
	})
	watches[7].Expect("up a")
}

func TestLaterBatchesOfARestartMissNothing(t *testing.T) {
	t.Parallel()
	const batches, each = 4, 100
	r := newFixture(t, "")
	first := r.watch("jobs.>", spec.FromNew, "")
	first.Expect("up")
	cursor := first.Cursor
	first.Close()
	name := func(i int) string { return fmt.Sprint("jobs.", i/each, ".", i%each) }
	for i := 0; i < batches*each; i += 10 {
		r.publish(name(i), "a")
	}
	for batch := range batches {
		r.publish(name(batch*each+1), "since") // after the earlier batches' passes
		watches := make([]*feedtest.Watch, each)
		for i := range watches {
			watches[i] = r.watch(name(batch*each+i), spec.FromNew, cursor)
		}
		children, deep := r.watch(fmt.Sprint("jobs.", batch, ".*"), spec.FromNew, cursor), r.watch("jobs.*.20", spec.FromNew, cursor)
		children.Expect("up a a a a a a a a a a since")
		deep.Expect("up a a a a")
		for i, w := range watches {
			if w.Expect("up"); i%10 == 0 {
				w.Expect("a")
			} else if i == 1 {
				w.Expect("since")
			}
			w.Quiet()
		}
	}
}

func TestManyWatchesStartFromTheirLastMessages(t *testing.T) {
	t.Parallel()
	r := newFixture(t, "")
	r.publish("jobs.50", "a b")
	watches := make([]*feedtest.Watch, 100)
	for i := range watches {
		watches[i] = r.watch(fmt.Sprint("jobs.", i), spec.FromLast, "")
	}
	r.watch("jobs.*", spec.FromLast, "").Expect("up b")
	for i, w := range watches {
		if w.Expect("up"); i == 50 {
			w.Expect("b")
		}
		w.Quiet()
	}
}
