package follow

import (
	"context"
	"time"
)

// dispatch hands a message of the shared consumer to those who want it.
func (h *hub) dispatch(msg *Message) {
	h.index.Match(msg.Subject, func(m *member) {
		if !m.lagging {
			m.checkExpired(msg, h.info.Config.MaxAge)
		}
		if m.lagging || !m.offer(msg) {
			m.behind, m.passed = max(m.behind, msg.Sequence), msg.Sequence
			if !m.lagging {
				h.lag(m)
			}
		}
	})
}

// sharedConsumer feeds a hub's live members, until it is lost or replaced.
type sharedConsumer struct {
	consumer *consumer
	cancel   context.CancelFunc
	began    time.Time
	lost     bool
}

// replace starts a shared consumer where the last one stands, and then stops that.
func (h *hub) replace(filters []string) error {
	var t *consumer
	var now *info
	var first *Message
	after := h.reached
	err := h.unlocked(func() (err error) {
		if t, err = h.openConsumer(h.ctx, filters, after, false, pageMessages); err != nil {
			return err
		}
		// A first pull shows that we may pull, before anyone is told Up.
		if _, err = t.pull(h.ctx, request{count: 1}, func(m *Message) error { first = m; return nil }); err != nil {
			return err
		}
		now, err = h.freshInfo(h.ctx)
		return err
	})
	if err != nil {
		if t != nil {
			h.spawn(t.close)
		}
		return err
	}
	reached := t.reached
	if h.shared != nil {
		if h.overrun = max(h.overrun, h.missed(now, h.shared.idle())); h.overrun <= h.reached {
			reached = max(reached, now.dropped()) // none of it was for our members
		}
		h.shared.cancel()
	}
	ctx, cancel := context.WithCancel(h.ctx)
	p := &sharedConsumer{consumer: t, cancel: cancel, began: time.Now()}
	h.shared, h.covered = p, filters
	h.advance(first, reached)
	h.spawn(func() { h.runShared(ctx, p) })
	return nil
}

// advance takes a message, or nil, from the shared consumer.
func (h *hub) advance(msg *Message, reached uint64) {
	if msg == nil {
		h.reportSkipped(min(h.overrun, reached))
	} else if msg.Sequence > h.reached {
		h.reportSkipped(min(h.overrun, msg.Sequence-1))
		h.dispatch(msg)
	}
	h.reached = max(h.reached, reached)
}

// missed gives the sequence up to which the shared consumer may have missed
// what the stream dropped. An idle consumer keeps ahead of a stream's limits,
// but a purge can overtake any.
func (h *hub) missed(now *info, idle bool) uint64 {
	if now.dropped() > h.reached && (!idle || !now.dropsQuickly()) {
		return now.dropped()
	}
	return min(now.dropped(), h.overrun)
}

func (p *sharedConsumer) idle() bool { return !p.lost && p.consumer.idle() }

// reportSkipped reports that the shared consumer skipped messages up to a sequence.
func (h *hub) reportSkipped(to uint64) {
	if to <= h.reached {
		return
	}
	for m := range h.index.All() {
		if m.lagging {
			m.behind = max(m.behind, to)
		} else {
			m.seq = max(m.seq, h.reached)
			m.skip(to)
		}
	}
}

// runShared runs the shared consumer. The server skips dropped messages in silence,
// as it does other subjects. So the stream is looked at once each pull is sent,
// and whenever sequences were skipped. A bucket skips them all the time, and
// is looked at only if the consumer was behind.
func (h *hub) runShared(ctx context.Context, p *sharedConsumer) {
	t := p.consumer
	defer t.close()
	var (
		now    *info
		looked int64 // now accounts for so many arrivals
	)
	look := func(idle bool) (err error) {
		if taken, arrived := t.counts(); taken > looked || now == nil {
			if now, err = h.freshInfo(ctx); err != nil {
				return err
			}
			looked = arrived
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if ctx.Err() == nil {
			h.overrun = max(h.overrun, h.missed(now, idle))
		}
		return nil
	}
	r := request{count: pageMessages, heartbeat: heartbeat, expires: longPull, sent: func() error { now = nil; return look(false) }}
	var err error
	pending, reached := t.pending, t.reached
	for err == nil {
		_, err = t.pull(ctx, r, func(msg *Message) error {
			skipped := t.reached - reached
			if msg != nil {
				skipped--
			}
			// A backlog that shrinks by more than was delivered has lost messages.
			shrunk := pending > t.pending+1 || msg == nil && pending > 0
			if skipped > 0 && (shrunk || now.Config.MaxMsgsPerSubject <= 0) {
				if err := look(!shrunk); err != nil {
					return err
				}
			}
			pending, reached = t.pending, t.reached
			h.mu.Lock()
			defer h.mu.Unlock()
			if ctx.Err() == nil {
				h.advance(msg, t.reached)
			}
			return nil
		})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case h.flapping(p):
		h.end(err)
	default:
		p.lost = true
		h.startAdmitting()
	}
}

// flapping reports whether consumers are being lost as fast as they are made.
func (h *hub) flapping(p *sharedConsumer) bool {
	if time.Since(p.began) > time.Second {
		h.losses = 0
	}
	h.losses++
	return h.losses > 3
}
