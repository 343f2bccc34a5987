package follow

import (
	"cmp"
	"slices"
	"time"

	"github.com/watcherctl/watcherctl/internal/backoff"
	"github.com/watcherctl/watcherctl/kinds/internal/subject"
)

const (
	// scanRatio is how many messages cost about as much to read past as one
	// member costs to fetch for.
	scanRatio = 32
	// minScanned is the fewest members that are worth a consumer.
	minScanned = 16
	// A batch is complete when nobody has joined it for batchQuiet, or after batchWait.
	// While watches are being loaded, it may take maxBatchWait.
	batchQuiet, batchWait, maxBatchWait = 50 * time.Millisecond, 200 * time.Millisecond, 2 * time.Second
	// manyFar members wait for more like them while watches are being loaded, for maxFarWait at most.
	// To fetch for each from far back in a large stream can keep the server from answering at all.
	manyFar, maxFarWait = 250, time.Minute
	// A watch that has just subscribed allows a drain ten seconds, and later a quarter of one.
	// So a drain that comes after drainPatience takes its member out of the batch.
	drainPatience = 5 * time.Second
)

type batchState uint8

const (
	noBatch batchState = iota
	// inBatch: the member waits for a pass, or is in one.
	inBatch
	// leftBatch: a drain took it out. It joins no other, since the pass that it left may still be running.
	leftBatch
)

// hasInBatch reports whether a member that joined a batch is still in it.
func (h *hub) hasInBatch(m *member) bool { return m.hub == h && m.batch == inBatch }

func (m *member) endBatch() {
	if m.batch == inBatch {
		m.batch = noBatch
	}
}

// batchResume has a member that carries on from a cursor wait for others like it. In
// a restart they come over seconds, and one pass can serve them all.
func (h *hub) batchResume(m *member) {
	m.lagging, m.batch = true, inBatch
	if h.resuming = append(h.resuming, m); !h.batching {
		h.batching = true
		h.spawn(h.resumeBatches)
	}
}

// resumeBatches serves one batch after another, until none has come for maxBatchWait.
// A pass leaves a survey, so later batches don't read the same messages again.
func (h *hub) resumeBatches() {
	h.mu.Lock()
	defer h.mu.Unlock()
	var known survey
	for began, grew, carried := time.Now(), time.Now(), 0; h.awaitBatch(); {
		far, near := h.byDistance(h.takeBatch(&known))
		if len(far) > carried {
			grew = time.Now()
		}
		moreAreComing := h.loading.Load() > 0 && time.Since(grew) < maxBatchWait
		if len(far) >= manyFar && moreAreComing && time.Since(began) < maxFarWait {
			// With those, a pass may be worth while.
			h.resuming, far = splitDraining(far)
		}
		carried = len(h.resuming)
		for _, m := range far {
			h.lag(m)
		}
		if len(near) > 0 {
			pass := h.newPass(near, &known)
			h.mu.Unlock()
			pass()
			h.mu.Lock()
		}
	}
	h.batching = false
}

// takeBatch gives the resuming members that have something left to read.
func (h *hub) takeBatch(known *survey) (late []*member) {
	for _, m := range h.resuming {
		if !h.hasInBatch(m) {
			continue
		}
		if m.seq = known.skip(m, h.covered); m.seq < h.reached {
			late = append(late, m)
		} else if !h.settle(m) {
			h.lag(m)
		}
	}
	h.resuming = nil
	return late
}

// splitDraining sets apart the members whose watches wait for a drain, as at a deadline.
func splitDraining(members []*member) (others, draining []*member) {
	for _, m := range members {
		if m.drains > 0 {
			draining = append(draining, m)
		} else {
			others = append(others, m)
		}
	}
	return others, draining
}

// awaitBatch is called under the lock, and leaves it to wait.
func (h *hub) awaitBatch() (came bool) {
	began := time.Now()
	for size := 0; !h.ended && (size == 0 || len(h.resuming) > size || h.admitting || h.routing) && time.Since(began) < maxBatchWait; {
		if size = len(h.resuming); size > 0 && h.loading.Load() == 0 && time.Since(began) > batchWait {
			break
		}
		h.mu.Unlock()
		backoff.Sleep(h.ctx, batchQuiet)
		h.mu.Lock()
	}
	return !h.ended && len(h.resuming) > 0
}

// catchUp serves members that join behind the shared consumer: in one pass
// those who are many and near enough, and the rest one by one.
func (h *hub) catchUp(late []*member) {
	far, near := h.byDistance(late)
	for _, m := range far {
		h.lag(m)
	}
	if len(near) > 0 {
		h.spawn(h.newPass(near, nil))
	}
}

// byDistance divides members into those that are worth a pass and those that are not, each furthest behind first.
func (h *hub) byDistance(late []*member) (far, near []*member) {
	slices.SortFunc(late, func(a, b *member) int { return cmp.Compare(a.seq, b.seq) })
	near = late
	for len(near) > 0 && (len(near) < minScanned || h.reached-near[0].seq > scanRatio*uint64(len(near))) {
		near = near[1:]
	}
	return late[:len(late)-len(near)], near
}

// newPass is called under the lock, and what it gives without. The survey may be nil.
func (h *hub) newPass(late []*member, known *survey) func() {
	var members subject.Index[*member]
	for _, m := range late {
		m.lagging, m.batch = true, inBatch
		for _, filter := range m.spec.Filters {
			members.Add(filter, m)
		}
	}
	r, after, to := reader{hub: h, filters: h.covered, replicated: h.info.Config.Replicas > 1}, late[0].seq, h.reached
	return func() {
		known.begin(r.filters, after)
		// If the pass fails, the workers carry on and find the cause.
		reached := h.scan(r, &members, known, after, to)
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, m := range late {
			if !h.hasInBatch(m) {
				continue
			}
			if m.refused == 0 {
				m.seq = max(m.seq, reached)
			}
			if !h.settle(m) {
				h.lag(m)
			}
		}
	}
}

// scan offers members the messages after a sequence, and reports how far it
// came. A member whose feed is full drops out. It stops where the stream may
// have lost messages.
func (h *hub) scan(r reader, members *subject.Index[*member], known *survey, after, to uint64) uint64 {
	t, err := h.openConsumer(h.ctx, r.filters, after, false, pageMessages)
	if err != nil {
		return after
	}
	defer t.close()
	for after < to {
		p, err := r.page(h.ctx, t, to)
		if err != nil {
			break
		}
		if now, err := h.freshInfo(h.ctx); err != nil || now.dropped() > after {
			break
		}
		h.mu.Lock()
		for i := range p.messages {
			members.Match(p.messages[i].Subject, func(m *member) {
				if h.hasInBatch(m) && m.refused == 0 {
					m.checkExpired(&p.messages[i], h.info.Config.MaxAge)
					m.offer(&p.messages[i])
				}
			})
		}
		h.mu.Unlock()
		known.add(p)
		after = p.reached
	}
	return after
}
