package follow

import (
	"context"
	"fmt"
	"time"

	"github.com/watcherctl/watcherctl/kind"
)

// member is one subscription. At any time it is with the router, waiting to retry,
// waiting for a hub, or in a hub's index. There it is either live, and gets its
// messages from the shared consumer, or lagging, and gets them from workers.
type member struct {
	session *session
	driver  Kind
	source  *kind.Source
	feed    kind.Feed
	spec    Spec

	// position.seq is not moved past other subjects' messages while the member is
	// live: it has then come as far as its hub, too.
	position
	// behind: while lagging, no message after this sequence has gone by.
	behind uint64
	// refused is a message that went by because the feed was full.
	refused uint64
	// passed is the last message that went by for any reason.
	passed uint64
	// hadEvent is set once there has been an event, or may have been before a resume.
	hadEvent bool

	// Events up to earlySeq and earlyTime, by the server's clock, are Early.
	since     time.Time
	earlySeq  uint64
	earlyTime int64

	hub *hub
	job *job // set while a worker has the member

	// drains counts the calls of Drain that are not answered. The first
	// measured of them are due once the member has reached drainAt.
	drainAt          uint64
	drains, measured int32
	// unchecked: before they are answered, the values have to be looked for.
	unchecked bool

	batch                    batchState
	failures                 uint8
	health                   kind.SignalKind // Up or Down, as last reported
	indexed, lagging, closed bool
}

// job is a worker's hold on a member. Until it is done, only that worker
// signals to the feed or moves the member.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (m *member) Drain() {
	m.session.mu.Lock()
	defer m.session.mu.Unlock()
	if m.closed {
		return
	}
	m.drains++
	if m.health == kind.Down {
		m.drained(m.drains)
	} else if m.indexed && !m.lagging {
		m.seq = max(m.seq, m.hub.reached)
		m.hub.lag(m)
	} else if m.batch == inBatch && time.Since(m.since) > drainPatience {
		m.batch = leftBatch
		m.hub.lag(m)
	}
}

func (m *member) Close() {
	s := m.session
	s.mu.Lock()
	if m.closed {
		s.mu.Unlock()
		return
	}
	m.closed = true
	h, job := m.hub, m.job
	if job != nil {
		job.cancel()
	}
	lastOfHub := h != nil && h.release(m)
	s.members--
	last := s.members == 0
	if last {
		s.stop()
		s.session = nil
	}
	s.mu.Unlock()

	if job != nil {
		<-job.done
	}
	if lastOfHub {
		h.running.Wait()
	}
	if last {
		s.running.Wait()
	}
}

// due reports whether all that some drains wait for has been delivered.
func (m *member) due() bool { return m.measured > 0 && m.seq >= m.drainAt }

func (m *member) drained(count int32) {
	signal := kind.Signal{Kind: kind.Drained}
	if !m.hadEvent && m.health == kind.Up {
		signal.Note = m.spec.NoEventNote
	}
	for range count {
		m.feed.Offer(signal)
	}
	m.drains, m.measured = m.drains-count, 0
}

func (m *member) up() {
	if m.health != kind.Up { // else it has only moved to another hub
		m.feed.Offer(kind.Signal{Kind: kind.Up, Cursor: m.cursor(m.seq)})
	}
	m.health, m.failures = kind.Up, 0
}

// event makes the signal for one message.
func (m *member) event(msg *Message) kind.Signal {
	answer := m.driver.Answer([]Message{*msg})
	if answer == nil {
		return kind.Signal{Kind: kind.Advanced, Cursor: m.cursorAfter(msg, msg.Sequence)}
	}
	return kind.Signal{
		Kind:   kind.Event,
		Cursor: m.cursorAfter(msg, msg.Sequence),
		Answer: answer,
		Early:  msg.Sequence <= m.earlySeq && msg.Stored.UnixNano() <= m.earlyTime,
	}
}

// offer delivers a message if the member still needs it, and reports false if
// there was no room. All before it must have been delivered.
func (m *member) offer(msg *Message) bool {
	if msg.Sequence <= m.seq {
		return true
	}
	if !m.feed.Offer(m.event(msg)) {
		m.seq, m.refused = msg.Sequence-1, msg.Sequence
		return false
	}
	m.markDelivered(msg)
	return true
}

// markDelivered moves the member past a message that its feed has taken.
func (m *member) markDelivered(msg *Message) {
	m.seq, m.seen, m.hadEvent = msg.Sequence, max(m.seen, msg.Stored.UnixNano()), true
	if m.spec.Keyed {
		m.values.set(m.keyOf(msg.Subject), valueOf(msg))
	}
}

// cursorAfter is the cursor at seq, once a message has been taken.
func (m *member) cursorAfter(msg *Message, seq uint64) string {
	p := m.position
	p.seen = max(p.seen, msg.Stored.UnixNano())
	if m.spec.Keyed {
		p.values = p.values.preview(m.keyOf(msg.Subject), valueOf(msg))
	}
	return p.cursor(seq)
}

func (m *member) gap(message string) {
	m.feed.Offer(kind.Signal{Kind: kind.Gap, Cursor: m.cursor(m.seq), Message: message})
}

// skip moves the member past messages that the stream no longer has. Values
// that were superseded before its first read are no loss. It reports
// whether there was a gap.
func (m *member) skip(to uint64) bool {
	from := max(m.seq, m.current) + 1
	m.seq = max(m.seq, to)
	if from <= to {
		m.gap(fmt.Sprintf("the stream %s dropped messages between %d and %d before they were read", m.stream, from, to))
	}
	return from <= to
}

// enter positions a member in the stream as it is now, and reports Up unless its
// first message has to be found before that. empty is true if the stream is
// known to hold none for it.
func (m *member) enter(now *info, empty bool) {
	name, last := now.Config.Name, now.State.LastSeq
	if m.earlyTime == 0 {
		m.earlySeq, m.earlyTime = last, now.clock(m.since)
	}
	m.behind, m.refused, m.passed = 0, 0, 0
	was, start := m.position, now.position(now.dropped())
	m.values.partial = m.values.partial && m.spec.Keyed
	same := was.positioned() && was.within(now)
	if same {
		m.stream, m.created, m.seen = name, start.created, max(m.seen, start.seen)
	}
	switch {
	case was.positioned() && !same:
		start.values, start.values.partial = was.values, false
		m.position, m.earlySeq = start, last
		m.up()
		m.gap(fmt.Sprintf("the stream was replaced: what it held after message %d is lost, and %s is read from its start", was.seq, name))
	case was.positioned() && was.seq > last:
		m.seq, m.current, m.earlySeq = last, 0, 0
		m.up()
		m.gap(fmt.Sprintf("the stream %s lost messages: it went back from %d to %d", name, was.seq, last))
	case was.positioned():
		m.up()
		m.skip(now.dropped())
	case m.spec.Start == Snapshot:
	case was.awaited || m.spec.Start == First:
		m.position = start
		m.up()
	case m.spec.Start == Next && m.spec.AsOf != nil && !empty:
		m.position, m.seq = start, min(*m.spec.AsOf, last)
		m.up()
		m.skip(now.dropped())
	case m.spec.Start == Next || empty:
		m.position, m.seq = start, last
		m.up()
	case m.spec.Start == Current:
		m.position, m.current = start, last
		m.up()
	}
}
