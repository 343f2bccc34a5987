package follow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/internal/link"
	"github.com/watcherctl/watcherctl/internal/turn"
)

const (
	pageMessages = 512
	// drainPageMessages is the page of a drain, for which a verdict waits.
	drainPageMessages = 8 * pageMessages
	pageBytes         = 4 << 20
	// statuses is the room in a consumer's queue beyond its page.
	statuses = 64
	// heartbeat is how often an idle shared consumer shows that it lives, and
	// maxSilence how long any consumer may say nothing.
	heartbeat  = 2 * time.Second
	maxSilence = 5 * time.Second
	// inactiveThreshold is when the server drops a consumer that we could not delete.
	inactiveThreshold = 30 * time.Second
	// longPull is how long a pull of the shared consumer stays open. Between two
	// pulls the stream can drop a message unseen, so there are few such breaks.
	longPull = 24 * time.Hour
)

var (
	errSkipped = errors.New("the consumer skipped a delivery")
	errAtLimit = turn.Shortage("the NATS server allows this connection no more subscriptions")
)

// consumer is an ephemeral pull consumer, for one goroutine. It gives messages in order
// or fails: it never resets itself.
type consumer struct {
	api          *api
	stream, name string
	inbox        string
	sub          *nats.Subscription
	// queue has what has arrived on sub, and taken counts what has left it.
	queue chan *nats.Msg
	taken atomic.Int64
	// pageSize is the most messages that a pull asks for.
	pageSize, pulls int
	// refused is the link's count from before sub was made.
	refused int64
	// delivered counts messages, to be compared with the server's count.
	delivered uint64
	// reached: every matching message up to this sequence was given.
	reached uint64
	// pending is how many more the server had when it sent the last message.
	pending uint64
	// settled is how much had been taken from sub when the consumer last began to
	// wait on an open pull with nothing pending.
	settled atomic.Int64
}

// request says what one pull asks for.
type request struct {
	count int
	// With a heartbeat the pull waits until it expires. With none it takes only what
	// is there.
	heartbeat, expires time.Duration
	// sent, if set, is called before the first message is taken.
	sent func() error
}

// openConsumer makes a consumer that starts after a sequence, or, with last, at the
// last message that matches. It is called without the lock.
func (h *hub) openConsumer(ctx context.Context, filters []string, after uint64, last bool, pageSize int) (*consumer, error) {
	h.mu.Lock()
	a, stream, timeout := &h.api, h.stream, requestTimeout+link.CountingTime(&h.info.StreamInfo)
	h.mu.Unlock()
	t := &consumer{api: a, stream: stream, name: "watcherctl-" + rand.Text(), inbox: a.link.Conn.NewInbox(), reached: after, refused: a.link.Refused()}
	t.pageSize, t.queue = pageSize, make(chan *nats.Msg, pageSize+statuses)
	t.settled.Store(-1)
	config := &jetstream.ConsumerConfig{
		Name: t.name, AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: inactiveThreshold,
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	}
	if last {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverLastPolicy, 0
	}
	verb := "CONSUMER.CREATE." + stream + "." + t.name
	if len(filters) > 1 {
		config.FilterSubjects = filters
	} else if filters[0] != ">" {
		// The filter is in the subject for the sake of permissions.
		config.FilterSubject, verb = filters[0], verb+"."+filters[0]
	}
	var err error
	if t.sub, err = a.link.Conn.ChanSubscribe(t.inbox+".*", t.queue); err != nil {
		return nil, err
	}
	// Not cut short by ctx at once, or the consumer could be made after we
	// had asked to delete it.
	graceCtx, cancel := withGrace(ctx)
	_, err = a.requestWithin(graceCtx, timeout, verb, query{Stream: stream, Consumer: config})
	cancel()
	if err != nil {
		_ = t.sub.Unsubscribe()
		return nil, fmt.Errorf("making a consumer: %w", err)
	}
	if t.mayBeRefused() {
		t.close()
		return nil, errAtLimit
	}
	return t, nil
}

// mayBeRefused reports whether the server has refused a subscription since the
// consumer's was made, and nothing has come on that.
func (t *consumer) mayBeRefused() bool {
	_, arrived := t.counts()
	return arrived == 0 && t.api.link.Refused() != t.refused
}

// grace is how long a Close waits for a server that does not answer.
const grace = 500 * time.Millisecond

// withGrace gives a context that ends a little after ctx does.
func withGrace(ctx context.Context) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}

// close deletes the consumer. If that fails, the server does it later.
func (t *consumer) close() {
	_ = t.sub.Unsubscribe()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_, _ = t.api.request(ctx, "CONSUMER.DELETE."+t.stream+"."+t.name, query{})
}

// counts gives how much has been taken from the subscription, and how much has
// arrived there.
func (t *consumer) counts() (taken, arrived int64) {
	taken = t.taken.Load()
	arrived, _ = t.sub.Delivered()
	return taken, arrived
}

// idle reports whether the consumer has dealt with all that arrived, and the server
// may send more. Any goroutine may call it.
func (t *consumer) idle() bool {
	_, arrived := t.counts()
	return t.sub.IsValid() && arrived == t.settled.Load()
}

// pull calls each with the messages as they come, or with nil when only reached
// has moved. It reports whether there were no more.
func (t *consumer) pull(ctx context.Context, r request, each func(*Message) error) (exhausted bool, err error) {
	nc, count := t.api.link.Conn, r.count
	room := max(pageBytes, 2*int(nc.MaxPayload()))
	body := fmt.Sprintf(`{"batch":%d,"max_bytes":%d,"no_wait":%t,"idle_heartbeat":%d,"expires":%d}`, count, room, r.heartbeat == 0, r.heartbeat, r.expires)
	t.pulls++
	verb, reply := "CONSUMER.MSG.NEXT."+t.stream+"."+t.name, t.inbox+"."+strconv.Itoa(t.pulls)
	err = t.api.link.Do(ctx, verb, func(ctx context.Context) error {
		if err := nc.PublishRequest(t.api.subject(verb), reply, []byte(body)); err != nil {
			return err
		}
		if r.sent != nil {
			if err := r.sent(); err != nil {
				return err
			}
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		watchdog := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server has said nothing for %v", maxSilence)) })
		defer watchdog.Stop()
		for over := false; !over && count > 0 && room > 0; watchdog.Reset(maxSilence) {
			if r.heartbeat > 0 && t.pending == 0 {
				t.settled.Store(t.taken.Load())
			}
			var msg *nats.Msg
			select {
			case msg = <-t.queue:
				t.taken.Add(1)
			case <-ctx.Done():
			}
			var err error
			switch {
			case ctx.Err() != nil && t.mayBeRefused():
				return errAtLimit
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case msg.Reply == "" && msg.Header.Get("Status") == "503": // no responders
				return jetstream.ErrConsumerNotFound
			case msg.Reply != "":
				count, room = count-1, room-msg.Size()
				err = t.take(msg, each)
			case msg.Subject == reply: // else it closes an earlier pull
				over, exhausted, err = t.status(msg.Header, each)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return exhausted, err
}

func (t *consumer) take(msg *nats.Msg, each func(*Message) error) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	if t.delivered++; meta.Sequence.Consumer != t.delivered {
		return errSkipped
	}
	t.pending = meta.NumPending
	if seq := meta.Sequence.Stream; seq > t.reached {
		t.reached = seq
		return each(&Message{Stream: t.stream, Sequence: seq, Stored: meta.Timestamp.UTC(), Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
	}
	return nil
}

// status takes what the server says about the pull that is open.
func (t *consumer) status(header nats.Header, each func(*Message) error) (over, exhausted bool, err error) {
	code, text := header.Get("Status"), header.Get("Description")
	switch {
	case code == "100":
		if header.Get("Nats-Last-Consumer") != strconv.FormatUint(t.delivered, 10) {
			return false, false, errSkipped
		}
		reached, _ := strconv.ParseUint(header.Get("Nats-Last-Stream"), 10, 64)
		t.reached, t.pending = max(t.reached, reached), 0
		return false, false, each(nil)
	case code == "404" || code == "408":
		return true, true, nil
	case slices.Contains([]string{"Message Size Exceeds MaxBytes", "Batch Completed"}, text):
		return true, false, nil
	}
	return true, false, fmt.Errorf("the consumer stopped: %s %s", code, text)
}

// page makes one pull on the way to a sequence that the stream is known to
// have had. A replica can run out of messages before it, and is then asked how far it is.
func (t *consumer) page(ctx context.Context, to uint64, replicated bool, each func(*Message)) error {
	found := func(m *Message) error {
		if m != nil {
			each(m)
		}
		return nil
	}
	exhausted, err := t.pull(ctx, request{count: t.pageSize}, found)
	switch {
	case err != nil || !exhausted || t.reached >= to:
	case replicated:
		_, err = t.pull(ctx, request{count: t.pageSize, heartbeat: 25 * time.Millisecond, expires: 100 * time.Millisecond}, found)
	default:
		t.reached = to
	}
	return err
}

func denied(err error) bool { return errors.Is(err, fs.ErrPermission) }
