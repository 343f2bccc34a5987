// Package follow reads JetStream streams for the jetstream, kv, receipts and signal
// sources, without acknowledging or changing anything.
//
// All watches on a stream share one ephemeral pull consumer, which is filtered
// to their subjects while there are at most 16 and to their common prefix from
// then on. It is deleted when the last of them is closed. A watch that starts
// further back, or whose feed is full, catches up by itself and holds up no
// other. An idle watch has no goroutine and no timer.
//
// A lost consumer is replaced without a signal. A lost connection or a deleted
// stream is a Down at once, and a frozen server within ten seconds. Attempts
// follow after 1, 2 and 4 seconds, then every 5, and as soon as the connection
// is back.
//
// Only streams with limits retention are read: on any other, a consumer changes
// what is kept. A Gap is reported when the stream was made again, and when it
// has dropped its oldest messages up to a point that a watch had not reached,
// even if none of them was for that watch. A message removed from the middle of
// a stream (by a limit per subject, or a purge of one subject) is a Gap only if
// the watch had already been told that it exists. In a stream whose limits drop
// messages within seconds, such as a bucket, there is a Gap only if the watch or
// the shared consumer was behind.
//
// The manual lists the NATS permissions that it needs.
package follow

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/watcherctl/watcherctl/internal/link"
	"github.com/watcherctl/watcherctl/internal/turn"
	"github.com/watcherctl/watcherctl/kind"
)

// Start says where a watch with no cursor begins.
type Start uint8

const (
	// Next takes only what is stored from now on.
	Next Start = iota
	// First takes all that the stream holds.
	First
	// Last begins with the last message that matches.
	Last
	// Current begins with the last message of each subject that matches.
	Current
	// Snapshot begins with one event made of the last message of each filter,
	// even if there are none.
	Snapshot
)

// Spec says what a watch follows.
type Spec struct {
	// Stream is empty to look it up by the first filter.
	Stream string
	// Filters must not overlap. Last and Current take only one.
	Filters []string
	Start   Start
	// AsOf, if set, has Next and Last begin as they would have when this was the
	// stream's last sequence. Last takes it only if it may fetch single messages.
	AsOf *uint64
	// Keyed is true for a KV bucket, with one filter. A drain then reports each
	// value that has gone with no marker, as a message that is Deleted.
	Keyed bool
	// NoEventNote is the note of a drain that finds that there has been no event.
	NoEventNote string
}

// Kind is what is particular to one kind of source.
type Kind interface {
	// Spec is tried again until it works. Its error is a *kind.Failure.
	Spec(source *kind.Source) (Spec, error)
	// Answer makes an event of one message, or of all in a Snapshot. It
	// must not block, and is called again for an event that found no room.
	// It gives nil for one message that is no event.
	Answer(messages []Message) *kind.Answer
}

// Message is a stored message.
type Message struct {
	Stream   string
	Sequence uint64
	Stored   time.Time
	Subject  string
	Header   nats.Header
	Data     []byte
}

// Deleted reports whether the message says that a key of a bucket has no value.
func (m *Message) Deleted() bool {
	operation := m.Header.Get("KV-Operation")
	return operation == "DEL" || operation == "PURGE" || m.Header.Get(markerHeader) != ""
}

// Answer fills in what every kind has.
func (m *Message) Answer() *kind.Answer {
	ref := m.Stream + ":" + strconv.FormatUint(m.Sequence, 10)
	return &kind.Answer{Ref: ref, Body: m.Data, At: m.Stored}
}

// Headers keeps names as they were sent, and joins a repeated header's values.
func Headers(header nats.Header) kind.TextMap {
	if len(header) == 0 {
		return nil
	}
	joined := make(map[string]string, len(header))
	for name, values := range header {
		joined[name] = strings.Join(values, ", ")
	}
	return joined
}

// Streams follows the streams of one connection.
type Streams struct {
	api api
	// loading is the process's turn.Limits.Loading.
	loading *atomic.Int64

	// mu guards the session and all its hubs and members. Feeds are offered
	// signals under it, which keeps them in order; no request is made under it.
	mu      sync.Mutex
	session *session // nil while there is no subscription
}

// Subscribe does the work of [kind.Subscriber] for a kind. The feed's Offer
// must not wait for a call of Drain or Close.
func (s *Streams) Subscribe(driver Kind, source *kind.Source, cursor string, feed kind.Feed) kind.Subscription {
	m := &member{driver: driver, source: source, feed: feed, position: parseCursor(cursor), since: time.Now()}
	m.hadEvent = m.positioned()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil {
		s.session = newSession(s)
	}
	m.session = s.session
	m.session.members++
	m.session.route(m)
	return m
}

// Shared gives the one [Streams] of a process.
func Shared(env *kind.Env) *Streams {
	return kind.Shared(env, func() *Streams {
		return &Streams{api: api{link: kind.Shared[link.Bus](env, nil).Link}, loading: turn.Of(env).Loading}
	})
}
