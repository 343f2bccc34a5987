package follow

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/watcherctl/watcherctl/kind"
)

// maxWorkers bounds a hub's requests in flight. A worker that waits for room in
// a feed does not count.
const maxWorkers = 32

// lag hands a member to the workers.
func (h *hub) lag(m *member) {
	m.endBatch()
	m.lagging = true
	h.lagQueue = append(h.lagQueue, m)
	h.startWorker()
}

func (h *hub) startWorker() {
	if h.workers < maxWorkers && len(h.lagQueue) > 0 && !h.ended {
		h.workers++
		h.spawn(h.work)
	}
}

// work gives each lagging member in turn one step, so that one far behind delays no other.
func (h *hub) work() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.lagQueue) > 0 && h.workers <= maxWorkers {
		m := h.lagQueue[0]
		h.lagQueue[0] = nil
		if h.lagQueue = h.lagQueue[1:]; len(h.lagQueue) == 0 {
			h.lagQueue = nil
		}
		if m.hub != h {
			continue
		}
		ctx, cancel := context.WithCancel(h.ctx)
		job := &job{cancel: cancel, done: make(chan struct{})}
		m.job = job
		err := h.step(ctx, m)
		m.job = nil
		cancel()
		close(job.done)
		switch {
		case m.closed:
		case h.ended:
			h.evict(m, h.cause)
		case denied(err) || errors.Is(err, jetstream.ErrMaximumConsumersLimit) || errors.Is(err, errAtLimit):
			h.evict(m, err)
		case err != nil:
			h.end(err)
		case !h.settle(m):
			h.lagQueue = append(h.lagQueue, m)
		}
	}
	h.workers--
}

// settle answers the drains that are due, and makes the member live if it has
// caught up.
func (h *hub) settle(m *member) bool {
	m.endBatch()
	if m.due() && !m.unchecked {
		m.drained(m.measured)
	}
	m.lagging = m.seq < m.behind || m.drains > 0 || m.values.partial
	return !m.lagging
}

// step brings a member nearer to its hub. It is called under the lock, and
// leaves it for requests and to wait for the feed.
func (h *hub) step(ctx context.Context, m *member) error {
	if !m.positioned() {
		return h.begin(ctx, m)
	}
	if m.values.partial {
		return h.reloadValues(ctx, m)
	}
	if m.due() && m.unchecked {
		return h.checkValues(ctx, m)
	}
	// With nothing to catch up on but a drain, seq may be behind only because
	// the shared consumer is filtered. Then only what that missed is lost.
	current := m.seq >= m.behind
	if m.measured == 0 && m.drains > 0 {
		count := m.drains
		var now *info
		if err := h.unlocked(func() (err error) { now, err = h.freshInfo(ctx); return err }); err != nil {
			return err
		}
		m.measured, m.drainAt, m.unchecked = count, now.State.LastSeq, m.spec.Keyed
		if m.seq >= m.behind {
			m.seq = max(m.seq, h.reached)
		}
		m.behind = max(m.behind, m.drainAt)
	}
	if m.seq >= m.behind {
		return nil
	}

	var p page
	var now *info
	r, from, to := h.reader(m), m.position, m.behind
	err := h.unlocked(func() (err error) {
		if p, err = r.next(ctx, from, to); err == nil {
			now, err = h.freshInfo(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	lost := max(now.dropped(), m.refused)
	if current {
		lost = max(h.missed(now, h.shared.idle()), min(now.dropped(), m.passed))
	}
	m.refused = 0
	return h.deliver(ctx, m, p, lost)
}

// deliver sends a page. What it lacks up to the sequence lost may have been
// dropped while it was read, so the first and the last such stretch are gaps.
func (h *hub) deliver(ctx context.Context, m *member, p page, lost uint64) error {
	reported := false
	for i := range p.messages {
		msg := &p.messages[i]
		if !reported || msg.Sequence > lost {
			reported = m.skip(min(lost, msg.Sequence-1)) || reported
		}
		m.checkExpired(msg, h.info.Config.MaxAge)
		if err := h.send(ctx, m, m.event(msg)); err != nil {
			return err
		}
		m.markDelivered(msg)
	}
	m.skip(min(lost, p.reached))
	m.seq = max(m.seq, p.reached)
	return nil
}

// begin positions a member that starts from the last message, or from a snapshot.
func (h *hub) begin(ctx context.Context, m *member) error {
	var found []Message
	r, known, asOf, now := h.reader(m), m.behind, m.spec.AsOf, h.info
	err := h.unlocked(func() (err error) {
		found, err = r.last(ctx, known)
		if err == nil && r.gets && asOf != nil && len(found) > 0 && found[0].Sequence > *asOf {
			known = min(known, *asOf) // the member then catches up on the rest
			found, err = r.lastUpTo(ctx, known)
		}
		// With no first event, a stream that was made again meanwhile is a gap like any later one.
		if err == nil && (len(found) > 0 || m.spec.Start == Snapshot) {
			now, err = h.freshInfo(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	m.position = now.position(known)
	var first kind.Signal
	switch {
	case m.spec.Start == Snapshot:
		// What came while the snapshot was read follows in its order.
		found = slices.DeleteFunc(found, func(msg Message) bool { return msg.Sequence > known })
		first = kind.Signal{Kind: kind.Event, Cursor: m.cursor(known), Answer: m.driver.Answer(found), Early: true}
	case len(found) > 0:
		m.seq, known = found[0].Sequence-1, max(known, found[0].Sequence)
		first = m.event(&found[0])
		first.Cursor = m.cursorAfter(&found[0], known)
	}
	m.up()
	if first.Kind == kind.Event {
		if err := h.send(ctx, m, first); err != nil {
			if m.spec.Start == Snapshot {
				m.position = position{}
			}
			return err
		}
	}
	for i := range found {
		m.markDelivered(&found[i])
	}
	m.seq = known
	return nil
}

// send delivers an event, and lets another worker start while it waits for room.
func (h *hub) send(ctx context.Context, m *member, event kind.Signal) error {
	if err := ctx.Err(); err != nil || m.feed.Offer(event) {
		return err
	}
	h.workers--
	h.startWorker()
	h.mu.Unlock()
	err := m.feed.Send(ctx, event)
	h.mu.Lock()
	h.workers++
	return err
}
